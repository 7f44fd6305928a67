"""Convert labelled turns to padded batches of windows."""

from collections.abc import Collection, Iterator, Sequence
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from turnsense.backend.graph import Array
from turnsense.dialogue import STATUSES
from turnsense.tasks.findings.cross_encoder.windows import (
    MAX_CONTEXT_TURN_COUNT,
    TokenisedTurn,
    WindowBuilder,
    count_mentions,
)
from turnsense.text.tokens import get_token_span
from turnsense.training.cross_encoder.augmenter import NO_FINDING, LabelledTurn

_ANY_OUTCOME = 2 ** (1 + len(STATUSES)) - 1
_MATCH_DROPOUT_PROBABILITIES = (0, 0, 0, 0.3, 1)  # teaches the wordings that no synonym matches
_SHORT_CONTEXT_PROBABILITY = 0.6  # a window of two turns is half as expensive, and mostly teaches the same
_NEGATIVE_KEEP_PROBABILITIES = (0.15, 0.45)  # without and with a synonym in the turn or the one before


class Sample(NamedTuple):
    """One turn. Each window is [tokens, 4]: `Window.inputs`, then 1 + the concept that a token names."""

    windows: list[Array]
    targets: dict[int, int]
    weight: float = 1.0  # of its loss


class Batch(NamedTuple):
    inputs: Tensor  # [windows, tokens, 3]
    mask: Tensor  # [windows, tokens], false on padding
    named_concepts: Tensor  # [windows, tokens]
    sample_indices: Tensor  # [windows]
    targets: Tensor  # [samples, concepts], as bit sets
    weights: Tensor  # [samples]

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(part.to(device, non_blocking=True) for part in self))


def create_samples(
    turns: Sequence[LabelledTurn],
    builder: WindowBuilder,
    random: Random | None = None,
    unlabelled_concepts: Collection[int] = (),
) -> Iterator[Sample]:
    """Yield a sample for each labelled turn. With `random`, drop some negative turns and synonym matches.

    The labels say nothing about `unlabelled_concepts`, so any outcome is correct where one is matched.
    """
    match_dropout = random.choice(_MATCH_DROPOUT_PROBABILITIES) if random else 0
    recent: list[TokenisedTurn] = []
    recent_names: list[Array] = []
    recent_concepts: list[set[int]] = []
    mention_counts: dict[int, int] = {}
    for turn_index, turn in enumerate(turns):
        text = " ".join(word.text for word in turn.words)
        tokenised = builder.tokenise_turn(turn_index, text, turn.speaker_type)
        matches = tokenised.matches
        if random and match_dropout:
            tokenised = tokenised._replace(
                matches=[one for one in matches if random.random() > match_dropout],
                terms=[one for one in tokenised.terms if random.random() > match_dropout],
            )
        recent = [*recent[-MAX_CONTEXT_TURN_COUNT:], tokenised]
        recent_names = [*recent_names[-MAX_CONTEXT_TURN_COUNT:], _mark_names(turn, tokenised)]
        resolved = builder.resolve_terms(recent)
        recent_concepts = [*recent_concepts[-2:], {concept for *_, concept in matches + resolved[-1].matches}]
        required = {concept for concept, target in (turn.targets or {}).items() if not target & NO_FINDING}
        keep_probability = _NEGATIVE_KEEP_PROBABILITIES[any(recent_concepts[-2:])]
        is_kept = required or not random or random.random() < keep_probability
        if turn.targets is not None and is_kept:
            is_shortened = random and random.random() < _SHORT_CONTEXT_PROBABILITY
            # Only if the last two turns name every finding, so that the label still follows from the window.
            named = {*recent_concepts[-1], *recent_concepts[-2:][0], *np.concatenate(recent_names[-2:]) - 1}
            first = -2 if is_shortened and required <= named else 0
            windows = _build_windows(builder, resolved[first:], recent_names[first:], mention_counts)
            unknown = [concept for concept in set().union(*recent_concepts) if concept in unlabelled_concepts]
            yield Sample(windows, dict.fromkeys(unknown, _ANY_OUTCOME) | turn.targets)
        count_mentions(mention_counts, matches)


def collate_samples(samples: Sequence[Sample], concept_count: int) -> Batch:
    windows = [window for sample in samples for window in sample.windows]
    lengths = np.array([len(window) for window in windows])
    padded = np.zeros((len(windows), lengths.max(), 4), np.int64)
    for row, window in zip(padded, windows, strict=True):
        row[: len(window)] = window
    targets = np.full((len(samples), concept_count), NO_FINDING, np.uint8)
    for row, sample in zip(targets, samples, strict=True):
        row[list(sample.targets)] = list(sample.targets.values())
    return Batch(
        torch.from_numpy(padded[..., :3].copy()),
        torch.from_numpy(np.arange(padded.shape[1]) < lengths[:, None]),
        torch.from_numpy(padded[..., 3].copy()),
        torch.from_numpy(np.repeat(np.arange(len(samples)), [len(sample.windows) for sample in samples])),
        torch.from_numpy(targets),
        torch.tensor([sample.weight for sample in samples]),
    )


def _build_windows(
    builder: WindowBuilder,
    turns: Sequence[TokenisedTurn],
    names: Sequence[Array],
    mention_counts: dict[int, int],
) -> list[Array]:
    all_names, offsets = np.concatenate(names), np.cumsum([0, *map(len, names)])
    return [
        np.column_stack([inputs, all_names[offsets[sources[:, 0].clip(0)] + sources[:, 1]]])
        for inputs, sources, _ in builder.build_windows(turns, mention_counts)
    ]


def _mark_names(turn: LabelledTurn, tokenised: TokenisedTurn) -> Array:
    names = np.zeros(len(tokenised.tokens.ids), np.int64)
    start = 0
    for text, concept in turn.words:
        if concept is not None:
            names[slice(*get_token_span(tokenised.tokens, start, start + len(text)))] = concept + 1
        start += len(text) + 1
    return names
