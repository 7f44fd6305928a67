"""Convert a slot's text to its value."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, TypeAlias

from turnsense.dialogue import split_name_words
from turnsense.entities.datetimes import DatedPart
from turnsense.entities.direction import BIRTH_WORDS, Direction, infer_span_direction
from turnsense.entities.extractor import resolve_match, resolve_parts
from turnsense.entities.matcher import Match, find_matches, find_whole_matches, get_parts

SlotValue: TypeAlias = str | int | float
MAX_VALUE_LENGTH = 120  # characters; a longer text is not parsed
# A slot's value type -> the entity types that it can hold.
COMPATIBLE_TYPES = {
    "number": ("number", "money"),
    "date": ("date",),
    "time": ("time",),
    "datetime": ("datetime", "date", "time"),
}
_CACHE_SIZE = 4096
_OPTIONAL_WORDS = re.compile(r"^(?:(?:on|at|for|about|around|exactly) )+|[ .,!?]+$", re.IGNORECASE)
# Only nouns that leave the scale alone: "2 hours" is not the number 2.
_COUNT_NOUN = re.compile(
    r" (?:people|persons?|adults?|guests?|passengers?|tickets?|seats?|rooms?|nights?|items?)$", re.IGNORECASE
)


class Normaliser:
    """`kinds` is the result of `infer_value_types`; `synonyms` maps a value to its other surface forms.

    Threads may share one.
    """

    def __init__(self, kinds: Mapping[str, str], synonyms: Mapping[str, Sequence[str]]) -> None:
        self._value_types = dict(kinds)
        self._synonyms = _index_synonyms(synonyms)
        self._birth_slots = {name for name in kinds if BIRTH_WORDS.intersection(split_name_words(name))}

    def value(self, name: str, text: str, now: datetime | None) -> SlotValue:
        """Return the value of `text` in the slot `name`, or the text if it has no single reading."""
        return self._normalise(name, text, now, Direction.UNMARKED)

    def normalise_span(self, name: str, text: str, start: int, end: int, now: datetime | None) -> SlotValue:
        """Like `value` for `text[start:end]`, using the sentence's tense and any enclosing entity."""
        value_type, span_text = self._value_types.get(name), text[start:end]
        if value_type is None or name in self._birth_slots or _fold_case(span_text) in self._synonyms:
            return self.value(name, span_text, now)
        for match in find_matches(text):
            if match.start <= start and end <= match.end and end - start < match.end - match.start:
                for part, values in _walk_parts(match, resolve_match(match, now), now):
                    is_enclosing = part.start <= start and end <= part.end
                    if is_enclosing and part.type in COMPATIBLE_TYPES[value_type] and len(values) == 1:
                        value: SlotValue = values[0]
                        return value
        is_dated = value_type in ("date", "datetime")
        direction = infer_span_direction(text, start, end) if is_dated else Direction.UNMARKED
        return self._normalise(name, span_text, now, direction)

    def _normalise(self, name: str, text: str, now: datetime | None, direction: Direction) -> SlotValue:
        text = " ".join(text.split())
        if self._synonyms:
            text = self._synonyms.get(_fold_case(text), text)
        value_type = self._value_types.get(name)
        match = value_type and match_value(value_type, text)
        if not value_type or not match:
            return text
        values = resolve_match(match, now, Direction.DISTANT if name in self._birth_slots else direction)
        if isinstance(match.value, DatedPart):
            values = resolve_parts(match, values, now)[0][1]
        if len(values) != 1:
            return text
        value: SlotValue = values[0].partition("T")[2] or values[0] if value_type == "time" else values[0]
        return value


@lru_cache(_CACHE_SIZE)
def match_value(value_type: str, text: str) -> Match | None:
    """Return the entity that covers `text`, if a slot of `value_type` can hold it."""
    if len(text) > MAX_VALUE_LENGTH:
        return None
    phrase = _OPTIONAL_WORDS.sub("", text)
    for match in find_whole_matches(_COUNT_NOUN.sub("", phrase) if value_type == "number" else phrase):
        if match.type in COMPATIBLE_TYPES[value_type]:
            return match
        if isinstance(match.value, DatedPart) and value_type in ("date", "datetime"):
            return match
        if value_type == "time" and match.type == "range":
            return None  # "5 to 7 pm" could be 18:55, but is more often a range
        if value_type == "time" and match.type == "datetime":
            is_offset = all(part.type == "duration" for part in get_parts(match))
            return match if is_offset else None  # the time alone would lose the date
    return None


def _walk_parts(match: Match, values: list[Any], now: datetime | None) -> Iterator[tuple[Match, list[Any]]]:
    """Yield the parts of `match` at all depths with their values, innermost first, and then `match`."""
    for part, part_values in resolve_parts(match, values, now):
        yield from _walk_parts(part, part_values, now)
    yield match, values


def _fold_case(text: str) -> str:
    return " ".join(text.casefold().split())


def _index_synonyms(synonyms: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Map each surface form to its value, omitting surface forms that are listed under two values."""
    values = defaultdict(set)
    for value, surface_forms in synonyms.items():
        for surface_form in (value, *surface_forms):
            values[_fold_case(surface_form)].add(value)
    return {
        surface_form: candidates.pop() for surface_form, candidates in values.items() if len(candidates) == 1
    }
