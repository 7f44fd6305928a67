"""Resolve matches into `Entity` records."""

from collections.abc import Collection, Iterable, Iterator
from datetime import date, datetime, time
from fractions import Fraction
from typing import Any

from turnsense.dialogue import Entity
from turnsense.entities.date_expressions import MissingReferenceError, Reference
from turnsense.entities.datetimes import DatedPart
from turnsense.entities.direction import Direction
from turnsense.entities.durations import Duration, format_duration
from turnsense.entities.matcher import Match, find_matches, get_parts
from turnsense.entities.numbers import to_json_number
from turnsense.entities.reference import parse_reference_time
from turnsense.errors import InputError

ENTITY_TYPES = (
    "number",
    "ordinal",
    "money",
    "date",
    "time",
    "datetime",
    "duration",
    "range",
    "email",
    "phone",
    "url",
)


def extract_entities(
    text: str, now: datetime | date | str | None = None, *, types: str | Iterable[str] | None = None
) -> list[Entity]:
    """Return the built-in entities of the English `text`, in order and without overlaps.

    `now` is the reference time; without it, relative dates have the value `None`. `types` selects entity
    types, as for `parse_entity_types`. An entity of another type yields its parts of the selected types.
    """
    if not isinstance(text, str):
        raise InputError(f"text must be a string, not {type(text).__name__}.")
    selected = ENTITY_TYPES if types is None else parse_entity_types(types)
    reference_time = parse_reference_time(now)
    return [
        entity
        for match in find_matches(text)
        for entity in _select_entities(
            text, match, resolve_match(match, reference_time), reference_time, selected
        )
    ]


def parse_entity_types(types: str | Iterable[str]) -> tuple[str, ...]:
    """Validate entity type names: an iterable, a comma-separated string, or "all"."""
    names = [name.strip().lower() for name in (types.split(",") if isinstance(types, str) else types)]
    for name in names:
        if name not in ENTITY_TYPES and name != "all":
            raise InputError(f"Unknown entity type {name!r}. Use all, or any of: {', '.join(ENTITY_TYPES)}.")
    return ENTITY_TYPES if "all" in names else tuple(dict.fromkeys(names))


def resolve_match(match: Match, now: datetime | None, direction: Direction | None = None) -> list[Any]:
    """Return the distinct JSON values that `match` can have. `None` stands for unlisted readings."""
    try:
        readings = match.root.resolve(match.value, Reference(now, direction or match.get_direction()))
    except (MissingReferenceError, ValueError, OverflowError):  # also a date that does not exist
        return []
    return [_to_json(reading) for reading in dict.fromkeys(readings)]


def resolve_parts(match: Match, values: list[Any], now: datetime | None) -> list[tuple[Match, list[Any]]]:
    """Return the parts of `match`, whose readings are `values`, with theirs.

    A part inherits what the whole determines: the 8 of "tonight at 8" is 20:00.
    """
    if isinstance(match.value, DatedPart):
        day = get_parts(match)[:1] or [Match(match.root._replace(type="date"), match.start, match.end, None)]
        return [(day[0], _project_values([value["from"] for value in values], "date"))]
    parts = get_parts(match)
    symbol = match.edge.symbol if match.edge else None
    resolved = []
    for index, part in enumerate(parts):
        if match.type == "datetime" and part.type in ("date", "time") and values:
            part_values = _project_values(values, part.type)
        elif symbol in ("<range>", "<time_range>", "<number_range>") and len(parts) == 2 and values:
            part_values = _project_values([value["to" if index else "from"] for value in values], part.type)
            if part.type == "range" or (part.type == "number" and isinstance(part_values[0], str)):
                part_values = resolve_match(part, now)
        else:
            part_values = resolve_match(part, now)
        resolved.append((part, part_values))
    return resolved


def _project_values(values: list[Any], entity_type: str) -> list[Any]:
    field = {"date": 0, "time": -1}.get(entity_type)
    if field is None:
        return values
    fields = dict.fromkeys(value and value.split("T")[field] for value in values)
    return [value for value in fields if value or entity_type == "time"]


def _select_entities(
    text: str, match: Match, values: list[Any], now: datetime | None, types: Collection[str]
) -> Iterator[Entity]:
    if match.type not in types:
        for part, part_values in resolve_parts(match, values, now):
            yield from _select_entities(text, part, part_values, now, types)
        return
    entity = Entity(match.type, match.start, match.end, text[match.start : match.end], None)
    if match.type in ("money", "range"):
        entity.currency = getattr(match.value, "currency", None) or None
    if len(values) == 1:
        entity.value = values[0]
    elif values:
        entity.candidates = [value for value in values if value is not None]
    yield entity


def _to_json(value: Any) -> Any:
    if isinstance(value, int | Fraction):
        return to_json_number(value)
    if isinstance(value, datetime | time):
        return value.isoformat(timespec="seconds" if value.second else "minutes")
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Duration):
        return format_duration(value)
    if isinstance(value, tuple):
        return {"from": _to_json(value[0]), "to": _to_json(value[1])}
    return value
