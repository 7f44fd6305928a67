"""Correct a turn's slot labels. A span's presence, boundaries and type are each tested apart."""

from collections.abc import Sequence
from math import log

import numpy as np
from numpy.typing import NDArray

from turnsense.dialogue import get_value_key
from turnsense.tasks.examples import Span
from turnsense.tasks.slots.spans import BEGIN, INSIDE, OUTSIDE, TaggerOutput, decode_scored_spans
from turnsense.text.tokens import Tokens, get_token_span

_MIN_ADDED_CONFIDENCE = 0.7  # of a predicted span that overlaps no label
_MIN_BOUNDARY_ODDS = 10.0  # of a predicted span's tags against those of the label that it overlaps
_MIN_TYPE_PROBABILITY = 0.01  # of a label's type, for it to be kept


def correct_spans(labelled: Sequence[Span], output: TaggerOutput, whole_words: bool) -> list[Span]:
    """Return `labelled`, in order, with the changes for which `output` is strong evidence."""
    spans = list(labelled)
    for start, end, label, confidence in decode_scored_spans(output, whole_words):
        predicted = Span(start, end, label, get_value_key(output.text[start:end]))
        overlapping = [span for span in spans if span.start < end and start < span.end]
        if not overlapping and confidence >= _MIN_ADDED_CONFIDENCE:
            spans.append(predicted)
        elif len(overlapping) == 1:
            (span,) = overlapping
            if _score_tags(output, predicted) - _score_tags(output, span) > log(_MIN_BOUNDARY_ODDS):
                spans[spans.index(span)] = predicted._replace(label=span.label)
    return sorted(_correct_type(span, output) for span in spans)


def encode_tags(tokens: Tokens, spans: Sequence[Span]) -> NDArray[np.int64]:
    """Return the tag of each of `tokens`."""
    tags = np.full(len(tokens.ids), OUTSIDE)
    for span in spans:
        first, stop = get_token_span(tokens, span.start, span.end)
        tags[first:stop] = INSIDE
        tags[first : min(first + 1, stop)] = BEGIN
    return tags


def _score_tags(output: TaggerOutput, span: Span) -> float:
    """Return the log probability that `span` is the turn's only span."""
    tags = encode_tags(output.tokens, [span])
    return float(np.log(output.tags[np.arange(len(tags)), tags] + 1e-9).sum())


def _correct_type(span: Span, output: TaggerOutput) -> Span:
    _, types = output.score_span(span.start, span.end)
    is_rejected = types[span.label] < _MIN_TYPE_PROBABILITY * types.sum()
    return span._replace(label=int(types.argmax())) if is_rejected else span
