"""Date expressions: functions from a reference time to every period that a phrase can mean."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from turnsense.entities.direction import Direction

WEEKLY, MONTHLY, YEARLY, FIXED = range(4)  # how often a phrase recurs; a higher value is more specific


class MissingReferenceError(Exception):
    """A relative phrase was resolved without a reference time."""


class Reference(NamedTuple):
    """`anchor` is the other end of a range, which replaces today for a recurring phrase."""

    time: datetime | None
    direction: Direction = Direction.UNMARKED
    anchor: date | None = None

    def get_time(self) -> datetime:
        if self.time is None:
            raise MissingReferenceError
        return self.time

    def get_today(self) -> date:
        return self.get_time().date()


class Period(NamedTuple):
    """The days from `first` to `last`, inclusive."""

    first: date
    last: date


class DateExpression(NamedTuple):
    """`in_year` is set for a yearly phrase such as "Easter", so that a year can qualify it."""

    resolve: Callable[[Reference], list[Period]]
    recurrence: int = FIXED
    in_year: Callable[[int], Period] | None = None


UNRESOLVABLE = DateExpression(lambda _: [])


def get_day_period(day: date) -> Period:
    return Period(day, day)


def get_month_period(year: int, month: int, month_count: int = 1) -> Period:
    """Return `month_count` whole months. `month` may lie outside 1 to 12, and carries into the year."""
    first = date(year + (month - 1) // 12, (month - 1) % 12 + 1, 1)
    last_month = month + month_count - 1
    return Period(first, date(year + last_month // 12, last_month % 12 + 1, 1) - timedelta(days=1))


def get_week_period(day: date) -> Period:
    """Return the week from Monday to Sunday that contains `day`."""
    monday = day - timedelta(days=day.weekday())
    return Period(monday, monday + timedelta(days=6))


def get_nth_weekday(period: Period, weekday: int, position: int) -> date:
    """Return the `weekday` at `position` in `period`, counted from 1; -1 is the last one."""
    if position < 0:
        return period.last - timedelta(days=(period.last.weekday() - weekday) % 7)
    day = period.first + timedelta(days=(weekday - period.first.weekday()) % 7 + 7 * (position - 1))
    if day > period.last:
        raise ValueError(f"{period} has no weekday {weekday} at position {position}.")
    return day


def add_offset(day: date, months: int, days: int) -> date:
    return (day + relativedelta(months=months) if months else day) + timedelta(days=days)


def create_fixed(*periods: Period) -> DateExpression:
    return DateExpression(lambda _: list(periods))


def create_relative(get_period: Callable[[date], Period]) -> DateExpression:
    """Return an expression whose single period is a function of today's date."""
    return DateExpression(lambda reference: [get_period(reference.get_today())])


def map_periods(expression: DateExpression, convert: Callable[[Period], Period]) -> DateExpression:
    """Apply `convert` to each period. A yearly result chooses its year after the conversion."""
    if in_year := expression.in_year:
        return create_yearly(lambda year: convert(in_year(year)))
    return DateExpression(lambda reference: [convert(period) for period in expression.resolve(reference)])


def create_yearly(in_year: Callable[[int], Period], *, is_calendar_date: bool = False) -> DateExpression:
    """Without a tense, an occurrence in the last 31 days is a candidate beside the next one.

    With `is_calendar_date` ("March 4th"), it is the only one, and the next occurrence is the only one
    only if it is at most 183 days ahead.
    """

    def resolve(reference: Reference) -> list[Period]:
        today = reference.anchor or reference.get_today()
        previous = _find_occurrence(in_year, range(today.year, today.year - 9, -1), today, -1)
        upcoming = _find_occurrence(in_year, range(today.year, today.year + 9), today, 1)
        is_recent = (today - previous.last).days <= 31
        if not is_calendar_date:
            unmarked = [upcoming, previous] if is_recent else [upcoming]
        elif is_recent:
            unmarked = [previous]
        else:
            unmarked = [upcoming] if (upcoming.first - today).days <= 183 else [upcoming, previous]
        return _select_periods(reference, previous, upcoming, unmarked)

    return DateExpression(resolve, YEARLY, in_year)


def create_monthly(day: int) -> DateExpression:
    """Without a tense, an occurrence in the last 15 days is a candidate beside the next one."""

    def resolve(reference: Reference) -> list[Period]:
        today = reference.anchor or reference.get_today()

        def in_month(month: int) -> Period:
            return get_day_period(get_month_period(today.year, month).first.replace(day=day))

        previous = _find_occurrence(in_month, range(today.month, today.month - 4, -1), today, -1)
        upcoming = _find_occurrence(in_month, range(today.month, today.month + 4), today, 1)
        is_recent = 0 < today.day - day <= 15
        return _select_periods(
            reference, previous, upcoming, [upcoming, previous] if is_recent else [upcoming]
        )

    return DateExpression(resolve, MONTHLY)


def create_weekly(weekday: int) -> DateExpression:
    """Today's own weekday means either today or a week away."""

    def resolve(reference: Reference) -> list[Period]:
        today = reference.anchor or reference.get_today()
        days_ahead = (weekday - today.weekday()) % 7
        previous = get_day_period(today + timedelta(days=days_ahead - 7))
        upcoming = get_day_period(today + timedelta(days=days_ahead or 7))
        periods = _select_periods(reference, previous, upcoming, [upcoming])
        return periods if days_ahead or reference.anchor else [*periods, get_day_period(today)]

    return DateExpression(resolve, WEEKLY)


def shift_yearly(shift: int, expression: DateExpression) -> DateExpression | None:
    """Read "last March" (`shift` -1), "this March" (0) or "next March" (1)."""
    if not (in_year := expression.in_year):
        return None

    def resolve(reference: Reference) -> list[Period]:
        today = reference.get_today()
        current = in_year(today.year)
        if shift == 0:
            is_over = current.last < today and reference.direction is not Direction.PAST
            return [in_year(today.year + 1), current] if is_over else [current]
        is_on_that_side = current.first > today if shift > 0 else current.last < today
        return [current if is_on_that_side else in_year(today.year + shift)]

    return DateExpression(resolve)


def _find_occurrence(
    get_period: Callable[[int], Period], indices: Iterable[int], today: date, sign: int
) -> Period:
    """Return the first valid period that includes `today` or lies on the side of it given by `sign`."""
    for index in indices:
        with suppress(ValueError):  # 29 February, or the 31st of a short month
            period = get_period(index)
            if period.last >= today if sign > 0 else period.first <= today:
                return period
    raise ValueError("The date does not occur.")


def _select_periods(
    reference: Reference, previous: Period, upcoming: Period, unmarked: list[Period]
) -> list[Period]:
    match reference.direction:
        case Direction.PAST:
            return [previous]
        case Direction.FUTURE:
            return [upcoming]
        case Direction.EITHER:
            return [upcoming, previous]
        case Direction.DISTANT:
            return []
    return unmarked
