"""Read each turn's findings from a window of the most recent tokens."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from turnsense.backend.graph import Array, OnnxGraph
from turnsense.concepts import Concept
from turnsense.dialogue import STATUSES, Evidence, Finding
from turnsense.schema import Schema
from turnsense.tasks.chunk import TurnChunk
from turnsense.tasks.findings.schema import FindingsSchema
from turnsense.tasks.protocols import Decoder
from turnsense.text.phrase_matcher import PhraseMatcher
from turnsense.text.tokens import CONTINUES, SIGN, Tokens, classify_character, get_text_span, get_token_span

CONTEXT_TURN_COUNT = 4  # how far back a question can be
CONTEXT_TOKEN_COUNT = 64
FEATURE_SIZE = 128  # of a token's vector; its match to each concept follows them
_MAX_REFERENCE_DISTANCE = 200  # turns for which a finding can be referred back to
_MAX_PIECE_TOKEN_COUNT = 160  # a longer turn is read in pieces, so that its cost grows only with its length
_POSITION_BOUNDARIES = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48])
POSITION_BUCKET_COUNT = len(_POSITION_BOUNDARIES) + 1
_FINDING_THRESHOLD = 0.4  # F1 is highest at about half of its own value
# By how many turns ago a concept is named. A question mostly follows a report up: "Does the pain spread?"
_DENIAL_THRESHOLDS = (1, 0.99), (0, 0.5)
_ABSENT = STATUSES.index("absent")


class CachedTurn(Struct):
    """A recent turn."""

    turn_index: int = field(name="number")
    text: str
    tokens: Tokens
    marks: np.ndarray
    vectors: np.ndarray  # of its last tokens: those that a window can still reach
    role: int


class PresentFinding(NamedTuple):
    """A finding that was present."""

    turn: int
    concept: int


class Window(NamedTuple):
    start: int
    stop: int


def build_concept_matcher(concepts: Sequence[Concept]) -> PhraseMatcher[int]:
    names = [(concept.name, index) for index, concept in enumerate(concepts)]
    others = [
        (surface_form, index) for index, concept in enumerate(concepts) for surface_form in concept.synonyms
    ]
    return PhraseMatcher(names + others, plurals=True)


def compute_token_marks(tokens: Tokens, listed: Sequence[tuple[int, int, int]]) -> Array:
    """Return [tokens, 3]: the matched concept from 1, and the distance buckets to the turn's two ends."""
    marks = np.zeros((len(tokens.ids), 3), np.int64)
    for start, end, concept in listed:
        first, stop = get_token_span(tokens, start, end)
        marks[first:stop, 0] = concept + 1
    marks[:, 1] = np.searchsorted(_POSITION_BOUNDARIES, np.arange(len(marks)), side="right")
    marks[:, 2] = marks[::-1, 1]
    return marks


def get_recent_concepts(present_findings: list[PresentFinding], turn_index: int) -> list[int]:
    """Delete the `present_findings` that are too old at `turn_index`, and return the others' concepts."""
    del present_findings[: bisect_left(present_findings, (turn_index - _MAX_REFERENCE_DISTANCE,))]
    return [finding.concept for finding in present_findings]


def encode_recent_concepts(recent_concepts: Sequence[int], concept_count: int) -> Array:
    """Return the logarithm of each concept's count in `recent_concepts`, from 0 to 3."""
    counts = np.bincount(np.array(recent_concepts, np.int64), minlength=concept_count)
    scaled: Array = np.log2(1 + np.minimum(counts, 7), dtype=np.float32)
    return scaled


def iterate_windows(context_count: int, token_count: int) -> Iterator[Window]:
    """Yield windows over a turn of `token_count` tokens that follows `context_count` tokens."""
    for start in range(context_count, context_count + token_count, _MAX_PIECE_TOKEN_COUNT):
        yield Window(
            max(start - CONTEXT_TOKEN_COUNT, 0),
            min(start + _MAX_PIECE_TOKEN_COUNT, context_count + token_count),
        )


class FindingsMemory(Struct):
    recent: list[CachedTurn] = []
    present_findings: list[PresentFinding] = field(name="reports", default_factory=list)


class FindingDecoder(Decoder[FindingsMemory]):
    memory_type = FindingsMemory

    def __init__(self, schema: Schema, model_directory: Path) -> None:
        task_schema: FindingsSchema = schema.tasks["findings"]
        self._concepts = task_schema.concepts
        self._odds_scale = task_schema.odds_scale
        self._match_threshold = (
            -np.inf if task_schema.match_threshold is None else task_schema.match_threshold
        )
        self._graph = OnnxGraph(model_directory / "findings.onnx")
        self._matcher = build_concept_matcher(self._concepts)

    def annotate_turns(self, chunk: TurnChunk, memory: FindingsMemory) -> None:
        for row, turn in enumerate(chunk.turns):
            vectors = chunk.outputs["finding_tokens"][chunk.token_slices[row]]
            role, tokens = chunk.role_indices[row], chunk.tokens[row]
            self._cache_turn(memory.recent, chunk.first_index + row, role, chunk.texts[row], tokens, vectors)
            if "findings" in chunk.roles[row].tasks:
                turn.findings = self._decode_findings(
                    memory.recent, memory.present_findings, chunk.outputs["contexts"][row]
                )

    def _cache_turn(
        self, recent: list[CachedTurn], turn_index: int, role: int, text: str, tokens: Tokens, vectors: Array
    ) -> None:
        marks = compute_token_marks(tokens, self._matcher.find(text))
        del recent[:-CONTEXT_TURN_COUNT]
        remaining_token_count = CONTEXT_TOKEN_COUNT
        for turn in reversed(recent):
            turn.vectors = turn.vectors[max(len(turn.vectors) - remaining_token_count, 0) :]
            remaining_token_count -= len(turn.vectors)
        recent.append(CachedTurn(turn_index, text, tokens, marks, vectors, role))

    def _decode_findings(
        self, recent: list[CachedTurn], present_findings: list[PresentFinding], context: Array
    ) -> list[Finding]:
        """Return the findings of the last of the `recent` turns, in order of mention."""
        if not recent[-1].text.strip():
            return []
        sizes = [len(turn.marks) for turn in recent]
        turn_distances = np.repeat(np.arange(len(recent))[::-1], sizes)
        marks = np.concatenate([turn.marks for turn in recent])
        vectors = np.concatenate([turn.vectors for turn in recent])
        dropped_count = len(turn_distances) - len(vectors)
        others = np.array([turn.role != recent[-1].role for turn in reversed(recent)], np.int64)
        recent_concepts = get_recent_concepts(present_findings, recent[-1].turn_index)
        best: dict[int, tuple[float, int, Array, Array]] = {}
        for start, stop in iterate_windows(len(turn_distances) - sizes[-1], sizes[-1]):
            window = vectors[start - dropped_count : stop - dropped_count]
            if not marks[start:stop, 0].any() and window[:, FEATURE_SIZE:].max() < self._match_threshold:
                continue
            statuses, mention_logits = self._score_window(
                encode_recent_concepts(recent_concepts, len(self._concepts)),
                vectors=window,
                marks=marks[start:stop],
                turn_distances=turn_distances[start:stop],
                others=others[turn_distances[start:stop]],
                context=context,
            )
            probabilities = statuses.sum(axis=1)
            for concept in np.flatnonzero(probabilities > _FINDING_THRESHOLD).tolist():
                if concept not in best or probabilities[concept] > best[concept][0]:
                    best[concept] = (
                        probabilities[concept],
                        start,
                        statuses[concept],
                        mention_logits[:, concept],
                    )
        findings = []
        for concept, (_, start, statuses, mention_logits) in best.items():
            token_index = start + int(mention_logits.argmax())
            turn = len(recent) - 1 - int(turn_distances[token_index])
            scores = np.full(len(turn_distances), -np.inf)
            scores[start : start + len(mention_logits)] = mention_logits
            evidence = [
                _find_mention(recent[turn], concept, scores[turn_distances == turn_distances[token_index]])
            ]
            if turn_distances[token_index]:
                evidence.append(Evidence(recent[-1].turn_index))
            status, confidence = STATUSES[statuses.argmax()], round(float(statuses.max()), 4)
            if status == "present":
                present_findings.append(PresentFinding(recent[-1].turn_index, concept))
            findings.append(
                (token_index, Finding(self._concepts[concept].name, status, confidence, evidence))
            )
        return [finding for _, finding in sorted(findings, key=lambda item: item[0])]

    def _score_window(self, recent_counts: Array, **window: Array) -> tuple[Array, Array]:
        """Return status probabilities [concepts, statuses] and mention logits [tokens, concepts].

        Retractions are rare in training, so the network ignores them. A concept that was present and is
        mentioned again is therefore also scored as if it were new, and a confident denial then holds.
        """
        statuses, mention_logits = self._run_graph(recent_counts, window)
        thresholds = {
            mark - 1: threshold
            for distance, threshold in _DENIAL_THRESHOLDS
            for mark in window["marks"][window["turn_distances"] == distance, 0].tolist()
            if mark and recent_counts[mark - 1]
        }
        if thresholds:
            recent_counts[list(thresholds)] = 0
            fresh_statuses, fresh_logits = self._run_graph(recent_counts, window)
            denied = [
                concept
                for concept, threshold in thresholds.items()
                if fresh_statuses[concept, _ABSENT] > threshold
            ]
            statuses[denied], mention_logits[:, denied] = fresh_statuses[denied], fresh_logits[:, denied]
        return statuses, mention_logits

    def _run_graph(self, recent_counts: Array, window: dict[str, Array]) -> tuple[Array, Array]:
        outputs = self._graph(**{"history": recent_counts, "ago": window["turn_distances"]}, **window)
        odds = self._odds_scale * outputs["odds"]
        return odds / (1 + odds.sum(axis=1, keepdims=True)), outputs["naming"]


def _find_mention(turn: CachedTurn, concept: int, scores: Array) -> Evidence:
    """Return a listed surface form that scores near the best token, or else the words around that token."""
    peak, last = int(scores.argmax()), len(scores) - 1
    listed = turn.marks[:, 0] == concept + 1
    is_near = scores > scores[peak] - 2.5
    if (listed & is_near).any():
        peak, is_near = int(np.where(listed, scores, -np.inf).argmax()), listed
    first = min(max(peak, 1), last - 1)
    stop = first + 1
    while first > 1 and (is_near[first - 1] or turn.tokens.shapes[first] >= CONTINUES):
        first -= 1
    while stop < last and (is_near[stop] or turn.tokens.shapes[stop] >= CONTINUES):
        stop += 1
    while stop - first > 1 and classify_character(turn.text[turn.tokens.offsets[stop - 1][1] - 1]) == SIGN:
        stop -= 1
    start, end = get_text_span(turn.text, turn.tokens, first, stop)
    return Evidence(turn.turn_index, start, end, turn.text[start:end])
