"""Split turns into the encoder's tokens, with their offsets in the text."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from operator import itemgetter
from typing import NamedTuple

from tokenizers import Tokenizer

from turnsense.errors import InputError
from turnsense.text.transcript import blank_markers

WINDOW_TOKEN_COUNT = 128  # tokens that the encoder reads at once, with its two special tokens
MAX_TURN_LENGTH = 300_000  # characters: some five hours of speech
_MARGIN_TOKEN_COUNT = 16  # tokens at a window's inner edge that only give context to the others

LOWER, UPPER, DIGIT, SIGN, UNSPACED, SPACE = range(6)
_CLASS_COUNT = 6
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR")
# A shape is 0 for a special token. Otherwise it gives the class of the first character, and whether the
# token follows a space, touches the token before it, or continues its word.
CONTINUES = 1 + 2 * _CLASS_COUNT
SHAPE_COUNT = 1 + 3 * _CLASS_COUNT


class Tokens(NamedTuple):
    """One turn's tokens, between a start token and an end token. Offsets are code points."""

    ids: list[int]
    offsets: list[tuple[int, int]]
    shapes: list[int]


@cache
def classify_character(character: str) -> int:
    if character.isspace():
        return SPACE
    if character.isdigit():
        return DIGIT
    if unicodedata.category(character)[0] not in "LM":
        return SIGN
    if unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS):
        return UNSPACED
    return UPPER if character.isupper() else LOWER


def is_inside_word(text: str, position: int) -> bool:
    """Return whether `position` lies between two characters of one word, in a script that has spaces."""
    return (
        0 < position < len(text)
        and classify_character(text[position - 1]) < SIGN
        and classify_character(text[position]) < SIGN
    )


def validate_text(text: str) -> None:
    """Raise `InputError` unless `text` can be tokenised."""
    if len(text) > MAX_TURN_LENGTH:
        raise InputError(
            f"A turn has {len(text):,} characters, and the limit is {MAX_TURN_LENGTH:,}. Split it."
        )
    try:
        str.encode(text)
    except (TypeError, UnicodeError):
        raise InputError("A turn's text must be a string of valid Unicode, with no lone surrogate.") from None


def tokenise_texts(tokenizer: Tokenizer, texts: Sequence[str]) -> list[Tokens]:
    return [tokenise_text(tokenizer, text) for text in texts]


def tokenise_text(tokenizer: Tokenizer, text: str) -> Tokens:
    validate_text(text)
    text = blank_markers(text)
    encoding = tokenizer.encode(text)
    offsets, shapes = encoding.offsets, [0]
    for index, (start, end) in enumerate(offsets[1:-1], 1):
        while start < end - 1 and text[start].isspace():  # some tokenizers count the space before a word
            start += 1
            offsets[index] = start, end
        first_class = classify_character(text[start]) if start < end else SPACE
        previous_class = classify_character(text[start - 1]) if start else SPACE
        link = 0 if previous_class == SPACE else 2 if previous_class < SIGN and first_class < SIGN else 1
        shapes.append(1 + link * _CLASS_COUNT + first_class)
    shapes.append(0)
    return Tokens(encoding.ids, offsets, shapes)


def tokenise_prefix(tokenizer: Tokenizer, prefix: str) -> list[int]:
    """Return the ids of `prefix`, without special tokens."""
    return tokenizer.encode(prefix, add_special_tokens=False).ids if prefix else []


def insert_prefix(ids: list[int], prefix_ids: list[int]) -> list[int]:
    """Return `ids` with `prefix_ids` after the start token."""
    return [ids[0], *prefix_ids, *ids[1:]] if prefix_ids else ids


def split_into_windows(ids: list[int]) -> Iterator[tuple[list[int], slice]]:
    """Yield overlapping encoder inputs, each with a slice of its output. The slices cover `ids` once."""
    if len(ids) <= WINDOW_TOKEN_COUNT:
        yield ids, slice(0, len(ids))
        return
    word_ids, size, covered_count = ids[1:-1], WINDOW_TOKEN_COUNT - 2, 0
    while covered_count < len(word_ids):
        start = min(max(covered_count - _MARGIN_TOKEN_COUNT, 0), len(word_ids) - size)
        is_last = start + size == len(word_ids)
        output_slice = slice(
            covered_count - start + 1 if covered_count else 0,
            WINDOW_TOKEN_COUNT if is_last else WINDOW_TOKEN_COUNT - 1 - _MARGIN_TOKEN_COUNT,
        )
        yield [ids[0], *word_ids[start : start + size], ids[-1]], output_slice
        covered_count = len(word_ids) if is_last else start + size - _MARGIN_TOKEN_COUNT


def get_text_span(text: str, tokens: Tokens, first: int, stop: int) -> tuple[int, int]:
    """Return the offsets of tokens `first` to `stop`, with combining marks and without outer spaces."""
    start, end = tokens.offsets[first][0], tokens.offsets[stop - 1][1]
    while end < len(text) and unicodedata.category(text[end])[0] == "M":
        end += 1
    while start < end and text[start].isspace():
        start += 1
    while start < end and text[end - 1].isspace():
        end -= 1
    return start, end


def get_token_span(tokens: Tokens, start: int, end: int) -> tuple[int, int]:
    """Return the first and stop index of the tokens that overlap `start` to `end`, or (0, 0)."""
    last = len(tokens.offsets) - 1
    first = bisect_right(tokens.offsets, start, 1, last, key=itemgetter(1))
    stop = bisect_left(tokens.offsets, end, 1, last, key=itemgetter(0))
    return (first, stop) if first < stop else (0, 0)
