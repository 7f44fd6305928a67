"""Split a transcript into runs of number tokens, and tell quantities and times from possible identifiers."""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from turnsense.entities.lexer import FILLERS, split_words
from turnsense.entities.numbers import DIGIT_WORDS, TENS_WORDS
from turnsense.redaction.tokens import BOUNDARIES, Transcript
from turnsense.redaction.vocabulary import NUMBER_WORDS, UNITS

_REPEAT_COUNTS = {"double": 2, "triple": 3, "treble": 3}
# What recognisers write for a digit. These count only where an identifier is expected.
_HOMOPHONES = {
    "to": "2",
    "too": "2",
    "for": "4",
    "fore": "4",
    "won": "1",
    "ate": "8",
    "sixth": "6",
    "tree": "3",
}
_SEPARATORS = FILLERS | split_words("- – ( ) dash hyphen")
_CURRENCY_SYMBOLS = split_words("$ £ € ¥ ₹ usd eur gbp rs")
_DOTTED_DIGITS = re.compile(r"\d{2,5}(?:\.\d{2,5}){2,4}|\d{3,5}/\d{5,}")
_NUMERAL_WITH_UNIT = re.compile(r"\d+(?:st|nd|rd|th|[ap]m|k|m?g|kg|ml|s)")
_EXPIRY_DATE = re.compile(r"[01]\d/(?:20)?\d\d")
_IBAN_START = re.compile(r"[a-z]{2}\d\d")
_HAS_DIGIT = re.compile(r"\d")


class NumberRun(NamedTuple):
    """The tokens `first` to `last`, inclusive. `single_count` counts the digits read singly."""

    first: int
    last: int
    digits: str
    single_count: int
    is_quantity: bool


def is_numeric(word: str) -> bool:
    return word in NUMBER_WORDS or (not word.isalpha() and _HAS_DIGIT.search(word) is not None)


def find_number_runs(transcript: Transcript, expected_indices: Container[int]) -> Iterator[NumberRun]:
    """Yield the runs in order. At `expected_indices`, a run may include homophones and spelled letters."""
    words, last = transcript.words, -1
    for index, word in enumerate(words):
        if index > last and (
            is_numeric(word) or (word in _HOMOPHONES and index in expected_indices) or word in _REPEAT_COUNTS
        ):
            run = _read_run(transcript, index, index in expected_indices)
            if run:
                last = run.last
                yield run


def _read_run(transcript: Transcript, first: int, is_expected: bool) -> NumberRun | None:
    get_word = transcript.get_word
    if not is_numeric(get_word(first)) or get_word(first) in ("oh", "o"):
        following = get_word(first + 1)
        is_whole_turn = is_expected and get_word(first - 1) in BOUNDARIES and following in _HOMOPHONES
        if not (following in DIGIT_WORDS or is_whole_turn) or following == get_word(first) == "oh":
            return None
    groups: list[str] = []
    last, single_count, is_quantity = first, 0, get_word(first - 1) in _CURRENCY_SYMBOLS
    for index in range(first, len(transcript.words)):
        word, previous, following = get_word(index), get_word(index - 1), get_word(index + 1)
        if following in UNITS and len("".join(groups[:7])) >= 7:
            break  # a quantity directly after an identifier
        if word in DIGIT_WORDS or (len(word) == 1 and word.isdigit()):
            digit = DIGIT_WORDS.get(word, word)
            if previous in TENS_WORDS and digit != "0":
                groups[-1] = groups[-1][0] + digit
            else:
                groups.append(digit * _REPEAT_COUNTS.get(previous, 1))
                single_count += len(groups[-1])
        elif word in NUMBER_WORDS:
            groups.append(NUMBER_WORDS[word])
        elif word == "hundred" and groups:
            is_quantity |= len(groups) == 1 and following not in DIGIT_WORDS
            groups.append("00")
        elif is_numeric(word):
            is_code = (
                word.isalnum()
                or _DOTTED_DIGITS.fullmatch(word)
                or (is_expected and _EXPIRY_DATE.fullmatch(word))
            )
            if not is_code or _NUMERAL_WITH_UNIT.fullmatch(word):
                if groups:
                    break
                return NumberRun(first, first, re.sub(r"\D", "", word), 0, is_quantity=True)
            groups.append(re.sub(r"\D", "", word))
        elif is_expected and word in _HOMOPHONES and _is_run_continued(following):
            groups.append(_HOMOPHONES[word])
        elif _is_separator(previous, word, following, is_expected):
            continue
        elif is_expected and len(word) == 1 and word.isalpha() and word not in "aip":
            pass
        else:
            break
        last = index
    following = get_word(last + 1)
    is_clock_time = following in ("a", "p") and "m" in (get_word(last + 2), get_word(last + 3))
    digits = "".join(groups)
    # No quantity is read as seven single digits, so a unit after those starts another phrase.
    is_quantity = single_count < 7 and (is_quantity or following in UNITS or is_clock_time)
    return NumberRun(first, last, digits, single_count, is_quantity) if digits else None


def _is_separator(previous: str, word: str, following: str, is_expected: bool) -> bool:
    if word in (",", "."):
        return (is_expected or previous in DIGIT_WORDS) and following in NUMBER_WORDS
    is_bank_code = len(word) == 4 and _IBAN_START.fullmatch(previous) is not None
    return word in _SEPARATORS or is_bank_code or (word in _REPEAT_COUNTS and following in DIGIT_WORDS)


def _is_run_continued(word: str) -> bool:
    return not word or word in BOUNDARIES or word in _HOMOPHONES or word in DIGIT_WORDS
