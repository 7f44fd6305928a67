"""Count how the labelled slots align with built-in entities. The counts are features of the decoder."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from turnsense.entities.matcher import Match, find_matches, get_parts
from turnsense.tasks.examples import Span
from turnsense.tasks.slots.schema import EntityCounts

# Features of a slot besides entity labels: its span has no entity, more than an entity, or part of one.
NO_ENTITY, WIDER, SPLIT = "no_entity", "wider", "split"
RANGE_START, RANGE_END, NO_RANGE = "range_start", "range_end", "no_range"
_RANGE_LABELS = {
    "<period>": "period",
    "<bare_year>": "period",
    "<dated_part>": "day_part",
    "<day_part>": "day_part",
}
_TWO_ENDED_SYMBOLS = ("<range>", "<time_range>", "<number_range>")
_START_CUE = re.compile(r"\b(?:from|since|after|between|starting(?: on| at)?) (?:the )?$", re.IGNORECASE)
_END_CUE = re.compile(r"\b(?:to|until|till|before|by|through) (?:the )?$", re.IGNORECASE)
_LEADING_WORD = re.compile(r"(?:the|from|between) |a (?=quarter (?!of))", re.IGNORECASE)
_BOUNDARY_WORD = re.compile(r"\b(?:the|a|on|at|in|for|from|between|about|around) $", re.IGNORECASE)
_CUE_LENGTH = 20  # characters


class Unit(NamedTuple):
    """An entity that one slot may hold. `start` excludes a leading article, which labels often omit."""

    match: Match
    label: str
    start: int
    end: int
    position: str  # RANGE_START, RANGE_END or NO_RANGE


def get_entity_label(match: Match) -> str:
    """Return the entity's type, with ranges subdivided: "last week" is one value, "5 to 7 pm" often two."""
    if match.edge is None:
        return match.type
    if match.edge.symbol == "<open_range>":
        return "time_window" if match.edge.children[0].symbol == "<window>" else "open_range"
    return _RANGE_LABELS.get(match.edge.symbol, match.type)


def create_unit(text: str, match: Match, position: str | None = None) -> Unit:
    leading_word = _LEADING_WORD.match(text, match.start, match.end)
    if position is None:
        before = text[max(match.start - _CUE_LENGTH, 0) : match.start]
        position = (
            RANGE_START if _START_CUE.search(before) else RANGE_END if _END_CUE.search(before) else NO_RANGE
        )
    start = leading_word.end() if leading_word else match.start
    return Unit(match, get_entity_label(match), start, match.end, position)


def split_unit(text: str, unit: Unit) -> list[Unit]:
    """Return the parts of `unit`, or an empty list if it has none."""
    parts = get_parts(unit.match)
    if len(parts) == 2 and unit.match.edge and unit.match.edge.symbol in _TWO_ENDED_SYMBOLS:
        return [create_unit(text, parts[0], RANGE_START), create_unit(text, parts[1], RANGE_END)]
    return [
        create_unit(text, part, unit.position if part.start == unit.match.start else None) for part in parts
    ]


def iterate_boundaries(text: str, unit: Unit) -> Iterator[tuple[str, int, int]]:
    """Yield the key and offsets of each neighbour of `unit` that a slot's span may include by convention."""
    if word := _BOUNDARY_WORD.search(text, max(unit.start - _CUE_LENGTH, 0), unit.start):
        yield f"{word[0].lower()}{unit.label}", word.start(), word.end() - 1
    if text[unit.end : unit.end + 1] == "." and text[unit.end - 1].isalpha():  # as in "pm."
        yield f"{unit.label} {text[unit.end - 1].lower()}.", unit.end, unit.end + 1


def count_entities(
    turns: Iterable[tuple[str, Sequence[Span]]], slot_count: int, base: EntityCounts | None
) -> EntityCounts:
    """Return the counts of `turns`, each a text with all its slots, added to those of `base`."""
    base = base or EntityCounts()
    features = [Counter(counts) for counts in base.slot_features]
    features += [Counter() for _ in range(slot_count - len(features))]
    decisions: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    decisions.update({key: list(counts) for key, counts in base.decisions.items()})

    def count_unit(text: str, unit: Unit, spans: Sequence[Span]) -> None:
        spans = [span for span in spans if span.start < unit.end and unit.start < span.end]
        covering = next(
            (span for span in spans if span.start <= unit.start and unit.end <= span.end + 1), None
        )
        if spans and (parts := split_unit(text, unit)):
            is_split = not covering and all(any(_overlaps(span, part) for part in parts) for span in spans)
            decisions[f"split {unit.label}"][is_split] += 1
            if is_split:
                for part in parts:
                    count_unit(text, part, spans)
                return
        decisions[f"slot {unit.label}"][bool(spans)] += 1
        for span in spans:
            features[span.label].update([unit.label, unit.position] + [SPLIT] * (not covering))
        if covering:
            start, end = unit.start, unit.end
            for key, boundary_start, boundary_end in iterate_boundaries(text, unit):
                decisions[key][covering.start <= boundary_start and boundary_end <= covering.end] += 1
                start, end = min(start, boundary_start), max(end, boundary_end)
            features[covering.label][WIDER] += covering.start < start or end < covering.end

    for text, spans in turns:
        units = [create_unit(text, match) for match in find_matches(text)]
        for unit in units:
            count_unit(text, unit, spans)
        for span in spans:
            features[span.label][NO_ENTITY] += not any(_overlaps(span, unit) for unit in units)
    return EntityCounts(
        [dict(sorted((+counts).items())) for counts in features],
        {key: (counts[0], counts[1]) for key, counts in sorted(decisions.items())},
    )


def _overlaps(span: Span, unit: Unit) -> bool:
    return span.start < unit.end and unit.start < span.end
