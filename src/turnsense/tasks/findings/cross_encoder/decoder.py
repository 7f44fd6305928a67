"""Decode each turn's findings from the cross-encoder's graphs."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from turnsense.backend.graph import Array, OnnxGraph
from turnsense.backend.text_encoder import load_tokenizer
from turnsense.cpu import get_cpu_count
from turnsense.dialogue import STATUSES, Evidence, Finding, Status
from turnsense.tasks.chunk import TurnChunk
from turnsense.tasks.findings.cross_encoder.evidence import find_deciding_span, find_naming_span
from turnsense.tasks.findings.cross_encoder.windows import (
    MAX_CONTEXT_TURN_COUNT,
    SpeakerType,
    TokenisedTurn,
    Window,
    WindowBuilder,
    count_mentions,
)
from turnsense.tasks.findings.schema import CrossEncoderSettings, FindingsSchema
from turnsense.tasks.protocols import Decoder

GRAPH_FILE = "cross_encoder.onnx"
GATE_FILE = "cross_encoder_gate.onnx"
_MAX_CONTEXT_LENGTH = 600  # characters kept of an earlier turn; more than a window can hold
_MAX_THREAD_COUNT = 8
_MIN_THREADED_WINDOW_COUNT = 4
_MIN_STATUS_ODDS = 2.0  # of present against absent, or the reverse; below it, half of the statuses are wrong
_CONFLICTING_RECAP_FACTOR = 0.5
_MAX_BACKCHANNEL_TOKEN_COUNT = 8  # with the start and end markers
_ANSWERED_TURN_COUNT = 3  # an answer can come this many turns after its question


class ContextTurn(Struct):
    """The end of an earlier turn: `text` starts at the character `offset` of that turn."""

    turn_index: int
    speaker_type: SpeakerType
    offset: int
    text: str


class CrossEncoderMemory(Struct):
    context: list[ContextTurn] = []
    mention_counts: dict[int, int] = {}  # concept index -> the number of turns that match a synonym
    statuses: dict[str, list[Status]] = {}  # concept name -> each status that was found so far


class _TurnInput(NamedTuple):
    turns: list[TokenisedTurn]  # `context`, then the turn to label
    context: list[ContextTurn]
    windows: list[Window]  # empty if the turn is skipped


class CrossEncoderDecoder(Decoder[CrossEncoderMemory]):
    """A recurrent gate scores each window. The encoder, 15 times as slow, rescores the uncertain ones."""

    memory_type = CrossEncoderMemory
    uses_network = False

    def __init__(self, schema: FindingsSchema, settings: CrossEncoderSettings, model_directory: Path) -> None:
        self._concepts, self._settings = schema.concepts, settings
        self._odds_scale = schema.odds_scale
        self._builder = WindowBuilder(load_tokenizer(model_directory / "tokenizer.json"), schema.concepts)
        self._gate = OnnxGraph(model_directory / GATE_FILE)
        self._thread_count = min(get_cpu_count(), _MAX_THREAD_COUNT)
        self._graph: OnnxGraph | None = None
        if settings.min_gate_certainty is not None:
            self._graph = OnnxGraph(model_directory / GRAPH_FILE)

    def annotate_turns(self, chunk: TurnChunk, memory: CrossEncoderMemory) -> None:
        """A clinician's turn gets only new findings: a recap, or an answer under the wrong speaker tag."""
        inputs = list(self._build_inputs(chunk, memory))
        outputs = iter(self._score_windows([window for item in inputs for window in item.windows]))
        for turn, role, item in zip(chunk.turns, chunk.roles, inputs, strict=True):
            findings = self._decode_findings(item, list(islice(outputs, len(item.windows))))
            new = [one for one in findings if one.status not in memory.statuses.get(one.concept, ())]
            is_patient = "findings" in role.tasks
            turn.findings = findings if is_patient else [_discount_recap(one, memory) for one in new] or None
            for finding in new:
                memory.statuses.setdefault(finding.concept, []).append(finding.status)

    def _build_inputs(self, chunk: TurnChunk, memory: CrossEncoderMemory) -> Iterator[_TurnInput]:
        """Yield the input of each turn, and add the turn to `memory`. No input depends on a finding."""
        context = [self._tokenise_context(turn) for turn in memory.context]
        for row, turn in enumerate(chunk.turns):
            is_patient = "findings" in chunk.roles[row].tasks
            speaker_type = SpeakerType.PATIENT if is_patient else SpeakerType.CLINICIAN
            current = self._builder.tokenise_turn(
                chunk.first_index + row,
                chunk.texts[row],
                speaker_type if turn.speaker else SpeakerType.UNKNOWN,
            )
            turns = self._builder.resolve_terms([*context, current])
            is_skipped = not current.text.strip() or (not self._graph and _is_unlikely_turn(turns))
            windows = [] if is_skipped else list(self._builder.build_windows(turns, memory.mention_counts))
            yield _TurnInput(turns, memory.context, windows)
            count_mentions(memory.mention_counts, current.matches)
            tail = _truncate_turn(current)
            memory.context = [*memory.context, tail][-MAX_CONTEXT_TURN_COUNT:]
            context = [*context, self._tokenise_context(tail) if tail.offset else current]
            context = context[-MAX_CONTEXT_TURN_COUNT:]

    def _tokenise_context(self, turn: ContextTurn) -> TokenisedTurn:
        return self._builder.tokenise_turn(turn.turn_index, turn.text, turn.speaker_type)

    def _decode_findings(self, item: _TurnInput, outputs: Sequence[dict[str, Array]]) -> list[Finding]:
        """Return the findings in order of mention. `outputs` are those of `item.windows`."""
        if not outputs:
            return []
        probabilities = self._compute_probabilities(sum(output["odds"] for output in outputs))
        findings = []
        for concept in np.flatnonzero(probabilities.sum(axis=1) > self._settings.threshold).tolist():
            best_index = int(np.argmax([output["odds"][concept].sum() for output in outputs]))
            window, token_logits = item.windows[best_index], outputs[best_index]["token_logits"]
            evidence = _build_evidence(item, window, concept, token_logits[:, concept])
            finding = Finding(self._concepts[concept].name, *_select_status(probabilities[concept]), evidence)
            findings.append(((evidence[0].turn, evidence[0].start), finding))
        return [finding for _, finding in sorted(findings, key=lambda pair: pair[0])]

    def _score_windows(self, windows: Sequence[Window]) -> list[dict[str, Array]]:
        if self._thread_count == 1 or len(windows) < _MIN_THREADED_WINDOW_COUNT:
            return list(map(self._score_window, windows))
        with ThreadPoolExecutor(self._thread_count) as pool:
            return list(pool.map(self._score_window, windows))

    def _score_window(self, window: Window) -> dict[str, Array]:
        outputs = self._gate(inputs=window.inputs[None])
        if self._graph:
            probabilities = self._compute_probabilities(outputs["odds"])
            certainties = np.maximum(probabilities.max(axis=1), 1 - probabilities.sum(axis=1))
            if certainties.min() < self._settings.min_gate_certainty:
                return self._graph(inputs=window.inputs[None])
        return outputs

    def _compute_probabilities(self, odds: Any) -> Array:
        """Map `odds` [concepts, statuses] to calibrated probabilities. The remainder is no finding."""
        scaled: Array = self._odds_scale * odds ** (1 / self._settings.temperature)
        scaled /= 1 + scaled.sum(axis=1, keepdims=True)
        return scaled


def _select_status(probabilities: Array) -> tuple[Status, float]:
    """Return the likeliest status and its probability, but "uncertain" if present and absent are close."""
    by_status = dict(zip(STATUSES, probabilities.tolist(), strict=True))
    lower, higher = sorted((by_status["present"], by_status["absent"]))
    status = max(STATUSES, key=by_status.__getitem__)
    return "uncertain" if higher < _MIN_STATUS_ODDS * lower else status, round(by_status[status], 4)


def _discount_recap(finding: Finding, memory: CrossEncoderMemory) -> Finding:
    """Lower the confidence of a clinician's new status for a concept that already has another."""
    if finding.confidence and finding.concept in memory.statuses:
        finding.confidence = round(_CONFLICTING_RECAP_FACTOR * finding.confidence, 4)
    return finding


def _is_unlikely_turn(turns: Sequence[TokenisedTurn]) -> bool:
    """Return whether the last of `turns` is a clinician's or a backchannel, with no synonym near it."""
    current = turns[-1]
    if current.speaker_type == SpeakerType.CLINICIAN:
        return not any(turn.matches for turn in turns[-2:])
    is_short = len(current.tokens.ids) <= _MAX_BACKCHANNEL_TOKEN_COUNT
    return is_short and not any(turn.matches for turn in turns[-1 - _ANSWERED_TURN_COUNT :])


def _truncate_turn(turn: TokenisedTurn) -> ContextTurn:
    offset = max(len(turn.text) - _MAX_CONTEXT_LENGTH, 0)
    if offset and (space := re.compile(r"\s").search(turn.text, offset)):
        offset = space.start()
    return ContextTurn(turn.turn_index, turn.speaker_type, offset, turn.text[offset:])


def _build_evidence(item: _TurnInput, window: Window, concept: int, logits: Array) -> list[Evidence]:
    """Return the span that names `concept`, then the deciding span unless it is the same."""
    turns = item.turns
    index, (start, end) = find_naming_span(turns, window, concept, logits)
    current, is_current = turns[-1], index == len(turns) - 1
    offset = 0 if is_current else item.context[index].offset
    evidence = [Evidence(turns[index].turn_index, offset + start, offset + end, turns[index].text[start:end])]
    piece_start = current.tokens.offsets[window.sources[-window.piece_size, 1]][0]
    deciding_span = find_deciding_span(current.text, (start, end) if is_current else None, piece_start)
    if not is_current or deciding_span != (start, end):
        evidence.append(Evidence(current.turn_index, *deciding_span, current.text[slice(*deciding_span)]))
    return evidence
