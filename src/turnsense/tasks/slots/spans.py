"""Viterbi decoding of spans from each token's tag and slot type probabilities."""

from collections.abc import Iterator
from math import sqrt
from operator import itemgetter
from typing import NamedTuple, TypeAlias

import numpy as np

from turnsense.backend.graph import Array
from turnsense.text.tokens import CONTINUES, Tokens, get_text_span, get_token_span

OUTSIDE, BEGIN, INSIDE = range(3)
_PREFIX_SIGNS = ("@", "#")  # never a value by themselves
OUTSIDE_THRESHOLD = 0.99  # a word that is outside with this probability is in no span
_get_odds = itemgetter(0)
_Path: TypeAlias = tuple[int, "_Path"] | None  # a word's tag, and the path before it


class ScoredSpan(NamedTuple):
    """`start` and `end` are offsets in the text, and `label` an index of the slot types."""

    start: int
    end: int
    label: int
    confidence: float


class TaggerOutput(NamedTuple):
    """The probabilities of one turn: `tags` is [tokens, 3] and `types` is [tokens, slot types]."""

    text: str
    tokens: Tokens
    tags: Array
    types: Array

    def score_span(self, start: int, end: int) -> tuple[float, Array]:
        return self.score_tokens(*get_token_span(self.tokens, start, end))

    def score_tokens(self, first: int, stop: int) -> tuple[float, Array]:
        """Return the mean probability that the tokens are in a slot, and that of each slot type."""
        types = self.types[first] if stop - first == 1 else np.add.reduce(self.types[first:stop])
        if stop - first > 1:
            types /= stop - first
        return self.compute_presence(first, stop), types + 1e-9

    def compute_presence(self, first: int, stop: int) -> float:
        """Return the mean probability that the tokens are in a slot."""
        outside: list[float] = self.tags[first:stop, OUTSIDE].tolist()
        return (stop - first - sum(outside)) / max(stop - first, 1)

    def compute_max_presence(self, start: int, end: int) -> float:
        """Return the highest probability that a token between the offsets is in a slot."""
        first, stop = get_token_span(self.tokens, start, end)
        outside: list[float] = self.tags[first:stop, OUTSIDE].tolist()
        return 1 - min(outside, default=1.0)


def decode_scored_spans(output: TaggerOutput, whole_words: bool) -> list[ScoredSpan]:
    """Return the spans in order. With `whole_words`, a word's first token decides for all of it."""
    spans: list[ScoredSpan] = []
    for first, stop in decode_spans(output.tokens.shapes, output.tags, output.types, whole_words):
        start, end = get_text_span(output.text, output.tokens, first, stop)
        start = max(start, spans[-1].end) if spans else start
        if start < end:
            presence, types = output.score_tokens(first, stop)
            label = int(types.argmax())
            if spans and spans[-1].end == start and output.text[spans[-1].start : start] in _PREFIX_SIGNS:
                start = spans.pop().start
            spans.append(ScoredSpan(start, end, label, presence * types.item(label)))
    return spans


def decode_spans(
    shapes: list[int], tags: Array, types: Array, whole_words: bool
) -> Iterator[tuple[int, int]]:
    """Yield first and stop token indices."""
    probabilities = tags.tolist()
    word_starts = [
        index for index, shape in enumerate(shapes) if index and (shape < CONTINUES or not whole_words)
    ]
    run: list[int] = []  # the first tokens of consecutive candidate words
    for token in word_starts:
        if probabilities[token][OUTSIDE] < OUTSIDE_THRESHOLD and token != word_starts[-1]:
            run.append(token)
        elif run:
            first = 0
            path = _run_viterbi([probabilities[index] for index in run], types.take(run, axis=0))
            for start, stop, tag, next_tag in zip(
                run, [*run[1:], token], path, [*path[1:], OUTSIDE], strict=True
            ):
                first = start if tag == BEGIN else first
                if tag != OUTSIDE and next_tag != INSIDE:
                    yield first, stop
            run = []


def _run_viterbi(tags: list[list[float]], types: Array) -> list[int]:
    """Return the best tags. A span starts with BEGIN and keeps one type, so a change of type splits it."""
    type_probabilities = types.take(sorted(set(types.argmax(axis=1).tolist())), axis=1).tolist()
    best: _Path = None
    open_spans: list[tuple[float, _Path]] = [(0.0, None)] * len(
        type_probabilities[0]
    )  # odds against the best path
    for (outside, begin, inside), probabilities in zip(tags, type_probabilities, strict=True):
        open_spans = [
            (odds * inside * sqrt(probability), (INSIDE, path))
            if odds * inside > begin
            else (begin * sqrt(probability), (BEGIN, best))
            for (odds, path), probability in zip(open_spans, probabilities, strict=True)
        ]
        best_odds, best = max((outside + 1e-30, (OUTSIDE, best)), *open_spans, key=_get_odds)
        open_spans = [(odds / best_odds, path) for odds, path in open_spans]
    best_tags = []
    while best:
        tag, best = best
        best_tags.append(tag)
    return best_tags[::-1]
