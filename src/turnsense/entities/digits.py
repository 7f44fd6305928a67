"""Sequences of digits that are read out one at a time, such as "seven one five double three"."""

from collections.abc import Iterator
from typing import NamedTuple

from turnsense.entities.lexer import Lexemes
from turnsense.entities.numbers import DIGIT_WORDS, TEEN_WORDS, TENS_WORDS

_DIGITS = DIGIT_WORDS | {digit: digit for digit in "0123456789"}
_REPEAT_COUNTS = {"double": 2, "triple": 3, "treble": 3}
_PAIRS = {word: str(value) for value, word in enumerate(TEEN_WORDS, 10)} | {
    word: f"{tens}0" for tens, word in enumerate(TENS_WORDS, 2)
}
_START_WORDS = frozenset((*_DIGITS, *_REPEAT_COUNTS, *_PAIRS))


class DigitSequence(NamedTuple):
    start: int
    end: int
    digits: str


def scan_digit_sequences(lexemes: Lexemes, min_digit_count: int = 3) -> Iterator[DigitSequence]:
    """Yield the sequences with at least `min_digit_count` digits that are spoken singly.

    Fillers may interrupt a sequence, and it may contain pairs, as in "five five five twelve thirty four".
    """
    words, end = lexemes.words, 0
    for start in [index for index, word in enumerate(words) if word in _START_WORDS]:
        if start >= end:
            end, digits, single_count = _read_sequence(words, start)
            if single_count >= min_digit_count and digits.strip("0"):
                yield DigitSequence(lexemes.spans[start][0], lexemes.spans[end - 1][1], digits)


def _read_sequence(words: list[str], start: int) -> tuple[int, str, int]:
    """Return the end index of the sequence at `start`, its digits, and how many were spoken singly."""
    groups: list[str] = []
    index = end = start
    single_count = group_length = 0
    while index < len(words):
        word, following = words[index], words[index + 1] if index + 1 < len(words) else ""
        if word in _DIGITS:
            is_hundreds = (
                following == "hundred" and single_count > 0 and "and" not in words[index + 2 : index + 3]
            )
            if following in ("thousand", "million") or (following == "hundred" and not is_hundreds):
                break
            digits, size = (_DIGITS[word] + "00", 2) if is_hundreds else (_DIGITS[word], 1)
            single_count += 1
        elif word in _REPEAT_COUNTS and following in _DIGITS:
            digits, size = _DIGITS[following] * _REPEAT_COUNTS[word], 2
            single_count += len(digits)
        elif word in _PAIRS:
            has_unit = word in TENS_WORDS and DIGIT_WORDS.get(following, "0") != "0"
            digits, size = (_PAIRS[word][0] + DIGIT_WORDS[following], 2) if has_unit else (_PAIRS[word], 1)
        elif (word == "," and group_length >= 2) or (word in ("-", "dash") and group_length):
            # A comma after a single digit separates the items of a list: "one, two, three".
            index, group_length = index + 1, 0
            continue
        else:
            break
        groups.append(digits)
        group_length += len(digits)
        index = end = index + size
    return end, "".join(groups), single_count
