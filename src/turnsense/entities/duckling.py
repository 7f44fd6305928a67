"""Entities in the shape that Rasa's `DucklingEntityExtractor` returns."""

import re
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from typing import Any

from turnsense.dialogue import Entity

EXTRACTOR_NAME = "DucklingEntityExtractor"
# A Duckling dimension -> the entity types that can answer it.
DIMENSION_TYPES = {
    "number": ("number",),
    "ordinal": ("ordinal",),
    "amount-of-money": ("money",),
    "time": ("date", "time", "datetime", "range"),
    "duration": ("duration",),
    "email": ("email",),
    "phone-number": ("phone",),
    "url": ("url",),
}
_DIMENSIONS = {entity_type: name for name, types in DIMENSION_TYPES.items() for entity_type in types}
_CURRENCY_UNITS = {"USD": "$", "GBP": "£", None: "unknown"}
_DURATION = re.compile(
    r"P(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)W)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.e-]+)S)?)?"
)
_UNIT_SECONDS = {
    "year": 365 * 86_400,
    "month": 30 * 86_400,
    "week": 7 * 86_400,
    "day": 86_400,
    "hour": 3600,
    "minute": 60,
    "second": 1,
}


def convert_to_duckling(entities: Iterable[Entity], now: datetime | None) -> list[dict[str, Any]]:
    """Return Rasa entities with `additional_info`. Times carry the UTC offset of `now`.

    An ambiguous entity has the `value` None, and its candidates in `additional_info["values"]`. Duckling
    has no ranges of plain numbers or of durations, so those are omitted.
    """
    converted = []
    for entity in entities:
        readings = entity.candidates or ([] if entity.value is None else [entity.value])
        dimension = "amount-of-money" if entity.currency else _DIMENSIONS[entity.type]
        if entity.type == "range" and dimension == "time" and not all(map(_is_temporal_range, readings)):
            continue
        infos = [info for reading in readings if (info := _describe_reading(entity, dimension, reading, now))]
        info = dict(infos[0]) if infos and entity.value is not None else {"value": None, "type": "value"}
        if dimension == "time" or entity.candidates:
            info["values"] = infos
        is_interval = info["type"] == "interval"
        converted.append(
            {
                "start": entity.start,
                "end": entity.end,
                "text": entity.text,
                "value": {key: info.get(key, {}).get("value") for key in ("to", "from")}
                if is_interval
                else info["value"],
                "confidence": 1.0,
                "additional_info": info,
                "entity": dimension,
                "extractor": EXTRACTOR_NAME,
            }
        )
    return converted


def _is_temporal_range(bounds: dict[str, Any]) -> bool:
    bound = bounds["to"] if bounds["from"] is None else bounds["from"]
    return isinstance(bound, str) and not bound.startswith("P")


def _describe_reading(
    entity: Entity, dimension: str, reading: Any, now: datetime | None
) -> dict[str, Any] | None:
    if dimension == "time":
        return _describe_interval(reading, now) if entity.type == "range" else _describe_time(reading, now)
    if dimension == "amount-of-money":
        unit = _CURRENCY_UNITS.get(entity.currency, entity.currency)
        if entity.type == "range":
            return {key: {"value": bound, "unit": unit} for key, bound in reading.items()} | {
                "type": "interval"
            }
        return {"value": reading, "type": "value", "unit": unit}
    if dimension == "duration":
        return _describe_duration(reading)
    info = {"value": reading, "type": "value"}
    if dimension == "url":
        info["domain"] = re.sub(r"^(?:\w+://)?(?:www\d?\.)?|[/:?#].*", "", reading.lower())
    return info


def _describe_duration(value: str) -> dict[str, Any] | None:
    """Express an ISO 8601 duration in its smallest unit, as Duckling does."""
    match = _DURATION.fullmatch(value)
    if not match:
        return None
    counts = {unit: float(count) for unit, count in zip(_UNIT_SECONDS, match.groups(), strict=True) if count}
    unit = list(counts)[-1]
    if unit == "month":
        counts = {unit: 12 * counts.get("year", 0) + counts[unit]}
    seconds = sum(count * _UNIT_SECONDS[name] for name, count in counts.items())
    count = seconds / _UNIT_SECONDS[unit]
    count = int(count) if count.is_integer() else count
    normalized = {"value": round(seconds), "unit": "second"}
    return {"value": count, unit: count, "type": "value", "unit": unit, "normalized": normalized}


def _parse_time(value: str, earliest: datetime | None) -> tuple[datetime, str] | None:
    """Return the instant and grain of an ISO value. A time of day is its first occurrence from `earliest`."""
    if ":" not in value:
        return datetime.combine(date.fromisoformat(value), time.min), "day"
    if "T" in value:
        instant = datetime.fromisoformat(value)
    elif earliest is None:
        return None
    else:
        instant = datetime.combine(earliest.date(), time.fromisoformat(value))
        instant += timedelta(days=instant < earliest.replace(tzinfo=None, second=0, microsecond=0))
    return instant, "second" if instant.second else "minute" if instant.minute else "hour"


def _format_time(instant: datetime, grain: str, now: datetime | None) -> dict[str, Any]:
    aware = instant.replace(tzinfo=now.tzinfo if now else None)
    return {"value": aware.isoformat(timespec="milliseconds"), "grain": grain}


def _describe_time(value: str, now: datetime | None) -> dict[str, Any] | None:
    parsed = _parse_time(value, now)
    return parsed and _format_time(*parsed, now) | {"type": "value"}


def _describe_interval(bounds: dict[str, str | None], now: datetime | None) -> dict[str, Any] | None:
    """A whole week, month, quarter or year is one value with that grain. An interval's end is exclusive."""
    start = _parse_time(bounds["from"], now) if bounds["from"] else None
    end = _parse_time(bounds["to"], start[0] if start else now) if bounds["to"] else None
    if end and end[1] == "day" and end[0].date() < date.max:
        end = end[0] + timedelta(days=1), "day"
        if start and (grain := _get_calendar_grain(start[0], end[0])):
            return _format_time(start[0], grain, now) | {"type": "value"}
    ends = {key: _format_time(*parsed, now) for key, parsed in (("from", start), ("to", end)) if parsed}
    return {**ends, "type": "interval"} if ends else None


def _get_calendar_grain(start: datetime, end: datetime) -> str | None:
    if start.weekday() == 0 and end - start == timedelta(weeks=1):
        return "week"
    month_count = 12 * (end.year - start.year) + end.month - start.month
    is_aligned = start.day == end.day == 1 and month_count > 0 and (start.month - 1) % month_count == 0
    return {1: "month", 3: "quarter", 12: "year"}.get(month_count) if is_aligned else None
