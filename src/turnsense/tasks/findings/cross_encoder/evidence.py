"""Locate the words that name a finding's concept, and the words that decide its status."""

import re
from collections.abc import Sequence

import numpy as np

from turnsense.backend.graph import Array
from turnsense.tasks.findings.cross_encoder.windows import TokenisedTurn, Window
from turnsense.text.phrase_matcher import find_words
from turnsense.text.tokens import CONTINUES, get_text_span, get_token_span

Span = tuple[int, int]
_MAX_LOGIT_GAP = 2.5  # a token this near to the highest logit is part of the name
_SENTENCE = re.compile(r"[^\s.?!][^.?!]*(?:[.](?=\d)[^.?!]*)*[.?!]*")
_MIN_ANSWER_WORD_COUNT = 8  # "No. Only on the stairs." is decided by its second sentence
_MAX_MARGIN_WORD_COUNT = 14  # limits a span in text without punctuation


def find_naming_span(
    turns: Sequence[TokenisedTurn], window: Window, concept: int, token_logits: Array
) -> tuple[int, Span]:
    """Return the index in `turns` and the span that name `concept`, preferring a matched synonym."""
    logits = np.where(window.sources[:, 0] >= 0, token_logits, -np.inf)
    is_near = logits > logits.max() - _MAX_LOGIT_GAP
    is_match = is_near & (window.inputs[:, 2] == concept + 1)
    peak = int(np.where(is_match, logits, -np.inf).argmax() if is_match.any() else logits.argmax())
    index, token = window.sources[peak].tolist()
    turn = turns[index]
    for start, end, matched_concept in turn.matches:
        if matched_concept == concept and token in range(*get_token_span(turn.tokens, start, end)):
            return index, (start, end)
    near_tokens = set(window.sources[is_near & (window.sources[:, 0] == index), 1].tolist())
    shapes, last = turn.tokens.shapes, len(turn.tokens.ids) - 1
    first = min(token, last - 1)
    stop = first + 1
    while first > 1 and (first - 1 in near_tokens or shapes[first] >= CONTINUES):
        first -= 1
    while stop < last and (stop in near_tokens or shapes[stop] >= CONTINUES):
        stop += 1
    start, end = get_text_span(turn.text, turn.tokens, first, stop)
    return index, (start, start + (len(turn.text[start:end].rstrip(" .,;:?!")) or end - start))


def find_deciding_span(text: str, name: Span | None, piece_start: int = 0) -> Span:
    """Return the words of the answering turn's `text` that decide the status.

    If the concept is named in this turn, at `name`, they are that sentence, and the next if it is a question.
    Otherwise they are the first sentences from the character `piece_start`.
    """
    start, end = name or (piece_start, piece_start)
    sentences = [match.span() for match in _SENTENCE.finditer(text) if match.end() > start]
    if not sentences:
        return 0, len(text)
    first, last = sentences[0]
    for next_start, next_end in sentences[1:]:
        if name:
            is_complete = next_start >= end and not text[first:last].endswith("?")
        else:
            is_complete = len(find_words(text[start:last])) >= _MIN_ANSWER_WORD_COUNT
        if is_complete:
            break
        last = next_end
    earlier_words, later_words = find_words(text[first:start]), find_words(text[end:last])
    if len(later_words) > 2 * _MAX_MARGIN_WORD_COUNT:
        last = end + later_words[2 * _MAX_MARGIN_WORD_COUNT - 1].end()
    if len(earlier_words) > _MAX_MARGIN_WORD_COUNT:
        first += earlier_words[-_MAX_MARGIN_WORD_COUNT].start()
    return first, first + len(text[first:last].rstrip())
