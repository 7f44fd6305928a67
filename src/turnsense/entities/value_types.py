"""Infer which slots hold numbers, dates or times from their labelled texts."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from turnsense.dialogue import split_name_words
from turnsense.entities.lexer import split_words
from turnsense.entities.normaliser import match_value
from turnsense.entities.numbers import has_leading_zero

# A slot whose name ends in one of these identifies something; it is not a quantity or a time.
_IDENTIFIER_WORDS = split_words(
    "id identifier code postcode postalcode zip zipcode pin otp cvv cvc ssn phone telephone tel mobile fax "
    "extension number num no nr ref reference order account card serial sku version flight address "
    "name firstname lastname surname person title film movie song album book"
)
_HINT_WORDS = {
    "date": split_words("date day when birthday dob deadline datetime"),
    "time": split_words("time when datetime"),
    "number": split_words(
        "number num amount count quantity qty price cost fare fee total balance budget rent salary size age "
        "rating people guests passengers seats tickets rooms nights days"
    ),
}
# The share of a slot's texts that must fit a type, without and with a hint word in its name.
_MIN_SHARE, _MIN_SHARE_WITH_HINT = 0.8, 0.3
_MIN_DISTINCT_TEXT_COUNT = 3  # without a hint word
_DECIMAL_COMMA = re.compile(r"\d,\d\d?(?!\d|,\d)|\d\.\d{3}[.,]\d")


def infer_value_types(examples: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Map slot names to "number", "date", "time" or "datetime". Slots that hold text are omitted."""
    value_types = {name: _infer_value_type(split_name_words(name), texts) for name, texts in examples.items()}
    return {name: value_type for name, value_type in value_types.items() if value_type}


def _infer_value_type(name_words: list[str], texts: Sequence[str]) -> str | None:
    if not texts or (name_words and name_words[-1] in _IDENTIFIER_WORDS and name_words != ["number"]):
        return None
    hints = {value_type for value_type, words in _HINT_WORDS.items() if words.intersection(name_words)}
    text_counts = Counter(" ".join(text.lower().split()) for text in texts)
    type_counts: Counter[str | None] = Counter()
    for text, count in text_counts.items():
        type_counts[_classify_text(text, hints)] += count

    def is_sufficient(count: int, has_hint: bool) -> bool:
        if has_hint:
            return count >= _MIN_SHARE_WITH_HINT * len(texts)
        return count >= _MIN_SHARE * len(texts) and len(text_counts) >= _MIN_DISTINCT_TEXT_COUNT

    temporal_count = type_counts["date"] + type_counts["time"] + type_counts["datetime"]
    if temporal_count >= type_counts["number"] and is_sufficient(temporal_count, bool(hints - {"number"})):
        if type_counts["datetime"] or min(type_counts["date"], type_counts["time"]) >= 0.2 * temporal_count:
            return "datetime"
        return "date" if type_counts["date"] > type_counts["time"] else "time"
    if any(_DECIMAL_COMMA.search(text) for text in text_counts):
        return None  # in this locale "1,200" is not twelve hundred
    if "number" not in hints and _are_codes(list(text_counts)):
        return None
    return "number" if is_sufficient(type_counts["number"], "number" in hints) else None


def _classify_text(text: str, hints: set[str]) -> str | None:
    """Return the value type of one text. "7" is a time, and "the 4th" a date, only with a hint."""
    is_number = match_value("number", text) is not None
    if match_value("time", text) and ("time" in hints or not is_number):
        return "time"
    if (match := match_value("date", text)) and (
        "date" in hints or not (is_number or (match.edge and match.edge.symbol == "<day_of_month>"))
    ):
        return "date"
    if (match := match_value("datetime", text)) and match.type == "datetime":
        return "datetime"
    return "number" if is_number else None


def _are_codes(texts: Sequence[str]) -> bool:
    """Quantities vary in length and have no leading zeros."""
    numerals = [text for text in texts if text.isdigit()]
    long_count = sum(len(numeral) >= 4 for numeral in numerals)
    return any(map(has_leading_zero, numerals)) or long_count >= _MIN_SHARE * len(texts)
