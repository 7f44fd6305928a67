"""Grammar rules for cardinal numbers, fractions and ordinals, in digits or in words.

`<integer>` is an unsigned `Integer`, `<number>` an unsigned `Fraction` or `int`, and `<amount>` the tuple
of all signed values that a phrase can mean.
"""

import re
import unicodedata
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from text_to_num import alpha2digit

from turnsense.entities.grammar import Rule, build_word_rules
from turnsense.entities.lexer import MINUS_SIGN

Number: TypeAlias = int | Fraction
MAX_DIGIT_COUNT = 15  # JSON clients round longer integers

_UNITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
DIGIT_WORDS = {word: str(digit) for digit, word in enumerate(_UNITS)} | {"oh": "0", "o": "0", "nought": "0"}
TEEN_WORDS = [
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
]
TENS_WORDS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_SCALE_WORDS = ("hundred", "thousand", "million", "billion")
_CARDINAL_WORDS = (*_UNITS, *TEEN_WORDS, *TENS_WORDS, *_SCALE_WORDS, "fourty", "nought")
_ORDINAL_WORDS = (
    *["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "twelfth"],
    *(f"{word}th" for word in (*TEEN_WORDS, *_SCALE_WORDS) if word != "twelve"),
    *(f"{word[:-1]}ieth" for word in TENS_WORDS),
)
_SCALES = {
    "dozen|dozens": 12,
    "hundred": 100,
    "k|thousand|thousands": 10**3,
    "lakh|lakhs|lac|lacs": 10**5,
    "million|millions|mil|mn|mln": 10**6,
    "crore|crores": 10**7,
    "billion|billions|bn|bln": 10**9,
    "trillion|trillions": 10**12,
}
_FRACTION_WORDS = {word: parts for parts, word in enumerate(_ORDINAL_WORDS[2:9], 3)} | {
    "tenth": 10,
    "twelfth": 12,
    "sixteenth": 16,
    "hundredth": 100,
    "thousandth": 1000,
}
_DENOMINATORS = {"half|halves": 2, "quarter|quarters": 4} | _FRACTION_WORDS
_PLURAL_DENOMINATORS = {f"{word}s": parts for word, parts in _FRACTION_WORDS.items()}
_DECIMAL = re.compile(r"(?:\d*|\d{1,3}(?:,\d{2,3})*,\d{3})(?:\.\d{1,12})?")
_DOTTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d\d?)?")
_DECIMAL_COMMA = re.compile(r"\d{1,12},\d\d?")
_FRACTION = re.compile(r"([1-9]\d{0,5})/([1-9]\d{0,5})")


class Integer(NamedTuple):
    """`digits` is the numeral as written, and is empty for number words."""

    value: int
    digits: str = ""


def to_json_number(number: Number) -> int | float:
    return int(number) if number.denominator == 1 and -(2**63) < number < 2**63 else float(number)


def has_leading_zero(digits: str) -> bool:
    return len(digits) > 1 and digits[0] == "0"


@lru_cache(maxsize=4096)
def _convert_words(phrase: str) -> str:
    """Return the digits of a phrase that is one number ("21", "21st"), or else an empty string."""
    converted = str(alpha2digit(phrase, "en", 0))
    return converted if re.fullmatch(r"(?:0|[1-9]\d*)(?:st|nd|rd|th)?", converted) else ""


def _append_word(phrase: str, word: str) -> str | None:
    extended = f"{phrase} {word}"
    return extended if 0 < len(_convert_words(extended)) <= MAX_DIGIT_COUNT else None


def _append_after_scale(phrase: str, word: str) -> str | None:
    return _append_word(phrase, word) if phrase.endswith(_SCALE_WORDS) and word not in _SCALE_WORDS else None


def _parse_ordinal_words(phrase: str | None, word: str) -> Integer | None:
    if word == "sixtieth" and not phrase:  # missing from text2num's vocabulary
        return Integer(60)
    converted = _convert_words(f"{phrase} {word}" if phrase else word)
    return Integer(int(converted[:-2])) if converted else None


def _parse_integer(numeral: str) -> Integer | None:
    return Integer(int(numeral), numeral) if numeral.isdigit() and len(numeral) <= MAX_DIGIT_COUNT else None


def _parse_decimal(numeral: str) -> Number | None:
    if numeral.isdigit() or len(numeral) > 2 * MAX_DIGIT_COUNT:
        return None
    if _DOTTED_THOUSANDS.fullmatch(numeral) and (len(numeral.partition(".")[2]) > 3 or numeral[-1] == "0"):
        is_ambiguous = len(numeral.partition(".")[2]) == 3  # "1.200"
        return None if is_ambiguous else Fraction(numeral.replace(".", "").replace(",", "."))
    return Fraction(numeral.replace(",", "")) if _DECIMAL.fullmatch(numeral) else None


def _parse_ambiguous_numeral(numeral: str) -> tuple[Number, ...] | None:
    """Return both values of "1.200" or "1,20", whose separator depends on the locale."""
    if _DECIMAL_COMMA.fullmatch(numeral) or (
        numeral[-4:-3] == "." and re.fullmatch(r"[1-9]\d{0,2}\.\d\d0", numeral)
    ):
        return Fraction(numeral.replace(",", ".")), int(re.sub(r"\D", "", numeral))
    return None


def _parse_fraction(numeral: str) -> Fraction | None:
    match = _FRACTION.fullmatch(numeral)
    return Fraction(int(match[1]), int(match[2])) if match and numeral != "24/7" else None


def _parse_paired_words(first: Integer, second: Integer) -> tuple[Number, ...] | None:
    """Return the values of "two fifty" or "nineteen ninety nine": a whole number, or a price."""
    if first.digits or second.digits or not (0 < first.value < 100 and 10 <= second.value < 100):
        return None
    return 100 * first.value + second.value, first.value + Fraction(second.value, 100)


def _append_group(number: Integer, group: Integer) -> Integer | None:
    """Join the digit groups of "1 234 567"."""
    digits = f"{number.digits} {group.digits}"
    is_valid = re.fullmatch(r"[1-9]\d{0,2}(?: \d{3}){1,4}", digits)
    return Integer(1000 * number.value + group.value, digits) if is_valid else None


def _parse_groups(number: Integer) -> int | None:
    """Two groups are one number only if the second has a leading zero: "2 100" may be two numbers."""
    return number.value if number.digits.count(" ") > 1 or " 0" in number.digits else None


def _apply_exponent(number: Number, exponent: int) -> Number | None:
    return number * Fraction(10) ** exponent if number < 100 and abs(exponent) <= 30 else None


def _raise_to_power(base: Number, exponent: Integer) -> Number | None:
    return base**exponent.value if base <= 100 and base.denominator <= 1000 and exponent.value <= 64 else None


def _apply_scale(number: Number, scale: int) -> Number | None:
    return number * scale if 0 < number < (100 if scale == 100 else 100_000) else None


def _add_remainder(number: Number, remainder: Number) -> Number | None:
    """Add the 500 of "2 thousand 500", which must fit in the trailing zeros of `number`."""
    limit = 10 ** len(str(int(remainder)))
    return number + remainder if remainder >= 1 and number >= 100 and number % limit == 0 else None


def _add_fraction(whole: Integer, fraction: Fraction) -> Number | None:
    return whole.value + fraction if fraction < 1 else None


def _divide_words(numerator: Integer, denominator: int) -> Fraction | None:
    """From 100 up, "one hundredth" is an ordinal."""
    return Fraction(numerator.value, denominator) if 0 < numerator.value < denominator < 100 else None


RULES = [
    *build_word_rules("<cardinal_word>", {word: word for word in _CARDINAL_WORDS}, is_keyword=True),
    *build_word_rules("<ordinal_word>", {word: word for word in _ORDINAL_WORDS}, is_keyword=True),
    *build_word_rules("<digit>", DIGIT_WORDS),
    *build_word_rules("<scale>", _SCALES),
    *build_word_rules("<denominator>", _DENOMINATORS, is_keyword=True),
    *build_word_rules("<plural_denominator>", _PLURAL_DENOMINATORS, is_keyword=True),
    Rule("<words>", "<cardinal_word>"),
    Rule("<words>", "a <cardinal_word>", lambda word: f"one {word}" if word in _SCALE_WORDS else None),
    Rule("<words>", "<words> -? <cardinal_word>", _append_word),
    Rule("<words>", "<words> and|,|-_and_- <cardinal_word>", _append_after_scale),
    Rule("<integer>", "<words>", lambda phrase: Integer(int(_convert_words(phrase)))),
    Rule("<integer>", "<numeral>", _parse_integer),
    Rule("<number>", "<integer>", lambda integer: integer.value),
    Rule("<number>", "<numeral>", _parse_decimal),
    Rule("<groups>", "<integer> <integer>", _append_group),
    Rule("<groups>", "<groups> <integer>", _append_group),
    Rule("<number>", "<groups>", _parse_groups),
    Rule(
        "<number>",
        "<number> e +? <integer>",
        lambda number, exponent: _apply_exponent(number, exponent.value),
    ),
    Rule(
        "<number>",
        "<number> e - <integer>",
        lambda number, exponent: _apply_exponent(number, -exponent.value),
    ),
    Rule("<number>", "<number> ^ <integer>", _raise_to_power),
    Rule("<decimals>", "<digit>"),
    Rule("<decimals>", "<decimals> <digit>", lambda digits, digit: digits + digit),
    Rule("<decimal_part>", "point <decimals>"),
    Rule("<decimal_part>", "point <integer>", lambda integer: integer.digits or str(integer.value)),
    Rule("<number>", "<integer> <decimal_part>", lambda whole, part: Fraction(f"{whole.value}.{part}")),
    Rule("<number>", "oh|o? <decimal_part>", lambda digits: Fraction(f"0.{digits}")),
    Rule("<fraction>", "<numeral>", _parse_fraction),
    Rule("<fraction>", "<integer> -? <denominator>", _divide_words),
    Rule(
        "<fraction>", "<integer> -? <plural_denominator>", lambda count, parts: Fraction(count.value, parts)
    ),
    Rule("<fraction>", "a|an <denominator>", lambda denominator: Fraction(1, denominator)),
    *build_word_rules(
        "<fraction>",
        {sign: Fraction(unicodedata.numeric(sign)).limit_denominator(8) for sign in "¼½¾⅓⅔⅛"},
        is_keyword=True,
    ),
    Rule("<number>", "<fraction>"),
    Rule("<number>", "<integer> and? <fraction>", _add_fraction),
    Rule("<number>", "<integer> and half", lambda whole: whole.value + Fraction(1, 2)),
    Rule("<scaled>", "<number> <scale>", _apply_scale),
    Rule("<scaled>", "<integer> hundred", lambda count: 100 * count.value if count.digits else None),
    Rule("<scaled>", "a <scale>"),
    Rule("<scaled>", "a? couple of? <scale>", lambda scale: 2 * scale),
    Rule("<scaled>", "<fraction> of? a <scale>", _apply_scale),
    Rule("<scaled>", "half of? a? <scale>", lambda scale: scale // 2),
    Rule("<scaled>", "a <scale> and a half", lambda scale: 3 * scale // 2),
    Rule("<number>", "<scaled>"),
    Rule("<number>", "<scaled> and? <number>", _add_remainder),
    *build_word_rules("<number>", {"a couple": 2, "a? dozen": 12}, is_keyword=True),
    *build_word_rules("<scale>", {"lakh": 10**5, "crore": 10**7, "trillion": 10**12}, is_keyword=True),
    Rule("<amount>", "<number>", lambda number: (number,)),
    Rule("<amount>", f"{MINUS_SIGN}|minus|negative <number>", lambda number: (-number,)),
    Rule("<amount>", "<numeral>", _parse_ambiguous_numeral),
    Rule("<amount>", "<integer> <integer>", _parse_paired_words),
    Rule("<ordinal>", "<numeral> st|nd|rd|th", _parse_integer),
    Rule("<ordinal>", "<ordinal_word>", lambda word: _parse_ordinal_words(None, word)),
    Rule("<ordinal>", "<words> -|and? <ordinal_word>", _parse_ordinal_words),
]
