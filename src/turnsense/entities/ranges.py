"""Grammar rules for ranges of numbers, money, durations, times and dates. The value is a `Range`."""

from collections.abc import Callable
from datetime import date, timedelta
from typing import Any, NamedTuple, TypeAlias

from turnsense.entities.date_expressions import DateExpression, Reference, create_monthly
from turnsense.entities.dates import select_year
from turnsense.entities.datetimes import ANY_DATE, DatedPart, DatetimeExpression, add_seconds, offset_now
from turnsense.entities.direction import Direction
from turnsense.entities.durations import DAY, HOUR, Duration, scale_duration
from turnsense.entities.grammar import Action, Rule
from turnsense.entities.money import Money
from turnsense.entities.numbers import Number
from turnsense.entities.times import Clock, DayPart, to_time

Bounds: TypeAlias = tuple[Any, Any]  # two values of one type; an open end is None
_TO = "to|-|until|till|til|through|thru|up_to|~"


class Range(NamedTuple):
    resolve: Callable[[Reference], list[Bounds]]
    currency: str | None = None


def resolve_dated_part(dated: DatedPart, reference: Reference) -> list[Bounds]:
    return _resolve_seconds(
        dated.day, [(dated.part.start_hour * HOUR, dated.part.end_hour * HOUR)], reference
    )


def resolve_day_part(part: DayPart, _: Reference) -> list[Bounds]:
    return [(to_time(part.start_hour * HOUR), to_time(part.end_hour * HOUR))]


def _build_range_rules(symbol: str, start: str, end: str, action: Action) -> list[Rule]:
    return [
        Rule(symbol, f"from? {start} {_TO} {end}", action),
        Rule(symbol, f"between {start} and|to|- {end}", action),
    ]


def _join_numbers(low: Number, high: Number, currency: str | None = None) -> Range | None:
    for scale in (10**9, 10**6, 10**3):  # "2 to 3 million"
        if high % scale == 0 and low < high // scale < 1000 and high // scale <= 10 * low:
            low *= scale
    return Range(lambda _: [(low, high)], currency) if low < high else None


def _join_money(low: Money | Number, high: Money | Number) -> Range | None:
    currencies = {end.currency for end in (low, high) if isinstance(end, Money)}
    amounts = [
        amount for end in (low, high) for amount in (end.amounts if isinstance(end, Money) else (end,))
    ]
    if len(currencies) > 1 or len(amounts) > 2:
        return None
    return _join_numbers(amounts[0], amounts[1], currencies.pop() if currencies else None)


def _join_durations(low: Duration, high: Duration) -> Range | None:
    return Range(lambda _: [(low, high)]) if low.total_seconds < high.total_seconds else None


def _pair_clocks(start: Clock, end: Clock) -> list[tuple[int, int]] | None:
    """Return the shortest intervals, in seconds after midnight. An end on the next day exceeds 24 hours."""
    lengths = {
        (first % DAY, (last - first) % DAY or DAY) for first in start.readings for last in end.readings
    }
    shortest = min(length for _, length in lengths)
    pairs = sorted((first, first + length) for first, length in lengths if length == shortest)
    same_day_pairs = [pair for pair in pairs if pair[1] <= DAY]
    return None if start.has_zone or end.has_zone else same_day_pairs or pairs


def _pair_with_bare_hour(start: Clock, end: Clock) -> list[tuple[int, int]] | None:
    """A bare first hour must come earlier in the day: "5 to 7 pm" is a range, "20 to 9 pm" a time."""
    pairs = None if start.readings in ((15 * HOUR,), (20 * HOUR,)) else _pair_clocks(start, end)
    return pairs if pairs and pairs[0][1] <= DAY and pairs[0][1] - pairs[0][0] <= 9 * HOUR else None


def _resolve_seconds(day: DateExpression, pairs: list[tuple[int, int]], reference: Reference) -> list[Bounds]:
    return [
        (add_seconds(period.first, first), add_seconds(period.first, last))
        for period in day.resolve(reference)
        for first, last in pairs
    ]


def _create_hour_range(day: DateExpression, pairs: list[tuple[int, int]]) -> Range:
    return Range(lambda reference: _resolve_seconds(day, pairs, reference))


def _create_hour_range_in_part(dated: DatedPart, pairs: list[tuple[int, int]]) -> Range | None:
    pairs = [pair for pair in pairs if pair[0] in dated.part.accepted_seconds]
    return _create_hour_range(dated.day, pairs) if pairs else None


def _join_dates(start: DateExpression, end: DateExpression) -> Range:
    """Resolve the more specific end first, and the other one relative to it."""

    def resolve(reference: Reference) -> list[Bounds]:
        pairs: list[tuple[date, date]]
        if start.recurrence >= end.recurrence:
            pairs = [
                (first.first, last.last)
                for first in start.resolve(reference)
                for last in end.resolve(Reference(reference.time, Direction.FUTURE, first.first))
            ]
        else:
            pairs = [
                (first.first, last.last)
                for last in end.resolve(reference)
                for first in start.resolve(Reference(reference.time, Direction.PAST, last.first))
            ]
        return [pair for pair in pairs if pair[0] <= pair[1]]

    return Range(resolve)


def _join_days_in_year(start: DateExpression, last_day: int, year: int) -> Range:
    return _join_dates(select_year(start, year), create_monthly(last_day))


def _join_datetimes(start: DatetimeExpression, end: DatetimeExpression) -> Range:
    def resolve(reference: Reference) -> list[Bounds]:
        return [
            (first, last)
            for first in start.resolve(reference)
            for last in end.resolve(Reference(reference.time, Direction.FUTURE, first.date()))
            if first < last
        ]

    return Range(resolve)


def _create_open_range(value: Clock | DateExpression | DatetimeExpression, *, is_start: bool) -> Range | None:
    """Date bounds are inclusive, so "after Monday" starts on Tuesday."""
    if not isinstance(value, DateExpression) and value.has_zone:
        return None

    def resolve(reference: Reference) -> list[Bounds]:
        bounds: list[Any]
        if isinstance(value, Clock):
            bounds = [to_time(seconds) for seconds in value.readings]
        elif isinstance(value, DatetimeExpression):
            bounds = value.resolve(reference)
        else:
            day = timedelta(days=1)
            bounds = [days.last + day if is_start else days.first - day for days in value.resolve(reference)]
        return [(bound, None) if is_start else (None, bound) for bound in bounds]

    return Range(resolve)


def _create_window(sign: int, duration: Duration) -> Range | None:
    now, other = offset_now(Duration(), 1), offset_now(duration, sign)
    if now is None or other is None:
        return None
    return _join_datetimes(now, other) if sign > 0 else _join_datetimes(other, now)


_DATE_END = f"{ANY_DATE}|<period>"
_OPEN_END = "<time>|<datetime>|<date>|<period>"

RULES = [
    *_build_range_rules("<number_range>", "<number>", "<number>", _join_numbers),
    *_build_range_rules("<range>", "<money>|<number>", "<money>", _join_money),
    *_build_range_rules("<range>", "<signed_money>", "<number>", _join_money),
    *_build_range_rules("<range>", "<duration>", "<duration>", _join_durations),
    *_build_range_rules(
        "<range>",
        "<number>",
        "<number> <unit>",
        lambda low, high, unit: _join_durations(scale_duration(low, unit), scale_duration(high, unit)),
    ),
    *_build_range_rules("<hours>", "<time>", "<time>|<clock>", _pair_clocks),
    *_build_range_rules("<hours>", "<clock>", "<time>", _pair_with_bare_hour),
    *_build_range_rules("<bare_hours>", "<clock>", "<clock>", _pair_with_bare_hour),
    Rule(
        "<time_range>", "<hours>", lambda pairs: Range(lambda _: [(to_time(a), to_time(b)) for a, b in pairs])
    ),
    Rule("<dated_range>", f"{ANY_DATE} ,? <hours>|<bare_hours>", _create_hour_range),
    Rule("<dated_range>", "<dated_part> ,? <hours>|<bare_hours>", _create_hour_range_in_part),
    Rule(
        "<dated_range>",
        f"<hours>|<bare_hours> ,|on? {ANY_DATE}",
        lambda pairs, day: _create_hour_range(day, pairs),
    ),
    Rule(
        "<dated_range>",
        "<hours>|<bare_hours> on? <dated_part>",
        lambda pairs, dated: _create_hour_range_in_part(dated, pairs),
    ),
    *_build_range_rules("<range>", "<datetime>|<now>", "<datetime>", _join_datetimes),
    *_build_range_rules("<range>", _DATE_END, _DATE_END, _join_dates),
    Rule("<range>", "from|between <bare_year> to|-|and|until <bare_year>", _join_dates),
    *_build_range_rules(
        "<range>", "<yearly_date>", "<day>", lambda start, day: _join_dates(start, create_monthly(day))
    ),
    *_build_range_rules(
        "<range>", "<day>", "<calendar_date>", lambda day, end: _join_dates(create_monthly(day), end)
    ),
    *_build_range_rules("<range>", "<yearly_date>", "<day> ,? <year>", _join_days_in_year),
    Rule(
        "<open_range>",
        f"after|later_than {_OPEN_END}",
        lambda value: _create_open_range(value, is_start=True),
    ),
    Rule(
        "<open_range>",
        f"before|earlier_than {_OPEN_END}",
        lambda value: _create_open_range(value, is_start=False),
    ),
    Rule("<open_range>", "<window> <duration>", _create_window),
    Rule("<open_range>", "<window> hour", lambda sign: _create_window(sign, Duration(seconds=HOUR))),
]
