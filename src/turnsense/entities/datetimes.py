"""Grammar rules for a date with a time. The value of `<datetime>` is a `DatetimeExpression`."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from turnsense.entities.date_expressions import (
    DateExpression,
    MissingReferenceError,
    Reference,
    create_relative,
    get_day_period,
)
from turnsense.entities.durations import DAY, HOUR, Duration
from turnsense.entities.grammar import Rule, build_word_rules
from turnsense.entities.times import NIGHT, Clock, DayPart, restrict_clock

_TODAY = create_relative(get_day_period)
_YESTERDAY = create_relative(lambda today: get_day_period(today - timedelta(days=1)))
ANY_DATE = "<date>|<future_date>|<short_date>|<day_of_month>"


class DatetimeExpression(NamedTuple):
    resolve: Callable[[Reference], list[datetime]]
    has_zone: bool = False


class DatedPart(NamedTuple):
    """A part of one day, such as "tomorrow morning"."""

    day: DateExpression
    part: DayPart


def add_seconds(day: date, seconds: int) -> datetime:
    return datetime.combine(day, time.min) + timedelta(seconds=seconds)


def offset_now(duration: Duration, sign: int) -> DatetimeExpression | None:
    """Return the time that is `duration` after the reference time (`sign` 1) or before it (-1)."""
    if duration.months or (duration.days and not duration.seconds):
        return None

    def resolve(reference: Reference) -> list[datetime]:
        now = reference.get_time()
        if now.time() == time.min:  # a date whose time of day was not given
            raise MissingReferenceError
        offset = timedelta(seconds=sign * int(duration.total_seconds))
        # In UTC, so that the offset is elapsed time across a daylight saving transition.
        result = (now.astimezone(UTC) + offset).astimezone(now.tzinfo) if now.tzinfo else now + offset
        second = result.second if duration.seconds % 60 else 0
        return [result.replace(tzinfo=None, second=second, microsecond=0)]

    return DatetimeExpression(resolve)


def _combine(day: DateExpression, clock: Clock, *, is_night: bool = False) -> DatetimeExpression:
    """Midnight, and a night's early hours, may belong to `day` or to the day after it."""
    readings = list(clock.readings)
    if readings == [DAY]:
        readings = [DAY] if is_night else [DAY, 0]
    elif is_night and readings[0] < 6 * HOUR:
        readings.insert(0, readings[0] + DAY)
    return DatetimeExpression(
        lambda reference: [
            add_seconds(period.first, seconds) for period in day.resolve(reference) for seconds in readings
        ],
        clock.has_zone,
    )


def _combine_part(dated: DatedPart, clock: Clock) -> DatetimeExpression | None:
    restricted = restrict_clock(clock, dated.part)
    return restricted and _combine(dated.day, restricted, is_night=dated.part is NIGHT)


def _combine_iso(day: DateExpression, clock: Clock) -> DatetimeExpression:
    """ISO 8601 times use the 24-hour clock."""
    return DatetimeExpression(
        lambda reference: [add_seconds(period.first, clock.readings[0]) for period in day.resolve(reference)]
    )


_AT = "at|@|around|about|at_about|at_around|by|for"

RULES = [
    *build_word_rules(
        "<dated_part>",
        {"tonight|tonite": DatedPart(_TODAY, NIGHT), "last night": DatedPart(_YESTERDAY, NIGHT)},
        is_keyword=True,
    ),
    Rule("<dated_part>", "this <day_part>", lambda part: DatedPart(_TODAY, part)),
    Rule("<dated_part>", f"{ANY_DATE} ,? in_the|at|early|late? <day_part>", DatedPart),
    Rule("<dated_part>", f"the? <day_part> of|on {ANY_DATE}", lambda part, day: DatedPart(day, part)),
    Rule("<datetime>", f"<dated_part> ,? {_AT}? <time>", _combine_part),
    Rule("<datetime>", "<dated_part> ,? at|@|around|about|at_about|at_around <clock>", _combine_part),
    Rule("<datetime>", "<time> ,|on? <dated_part>", lambda clock, dated: _combine_part(dated, clock)),
    Rule("<clock_datetime>", "<clock> on? <dated_part>", lambda clock, dated: _combine_part(dated, clock)),
    Rule("<datetime>", "<calendar_date> t <time>", _combine_iso),
    Rule(
        "<datetime>",
        "<calendar_date> t <time> z",
        lambda day, clock: _combine_iso(day, clock)._replace(has_zone=True),
    ),
    Rule("<datetime>", f"{ANY_DATE} ,|-? {_AT}? <time>", _combine),
    Rule("<datetime>", f"{ANY_DATE} ,? at|@|around|at_about|at_around <clock>", _combine),
    Rule("<datetime>", f"<time> ,|on|of|,_on? {ANY_DATE}", lambda clock, day: _combine(day, clock)),
    Rule("<clock_datetime>", "<clock> on? <date>", lambda clock, day: _combine(day, clock)),
    Rule(
        "<future_datetime>",
        "in about|around? <duration> time|'_time|'s_time?",
        lambda duration: offset_now(duration, 1),
    ),
    Rule("<datetime>", "<duration> <from_now>", offset_now),
    Rule("<now>", "right|just? now", lambda: offset_now(Duration(), 1), is_keyword=True),
]
