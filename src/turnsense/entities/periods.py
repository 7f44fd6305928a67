"""Grammar rules for periods of several days, such as "next week" and "March 2025"."""

import re
from datetime import date, timedelta
from functools import partial

from turnsense.entities.date_expressions import (
    UNRESOLVABLE,
    DateExpression,
    Period,
    Reference,
    add_offset,
    create_fixed,
    create_relative,
    create_yearly,
    get_month_period,
    get_nth_weekday,
    get_week_period,
    map_periods,
    shift_yearly,
)
from turnsense.entities.dates import select_relative_year, select_year
from turnsense.entities.direction import Direction
from turnsense.entities.durations import DAY, Duration
from turnsense.entities.grammar import Rule, build_word_rules
from turnsense.entities.numbers import Integer

_MONTH_AND_YEAR = re.compile(r"(0?[1-9]|1[0-2])/((?:19|20)\d\d)")


def _get_week(shift: int, today: date) -> Period:
    return get_week_period(today + timedelta(weeks=shift))


def _get_weekend(shift: int, today: date) -> Period:
    sunday = _get_week(shift, today).last
    return Period(sunday - timedelta(days=1), sunday)


def _get_months(month_count: int, shift: int, today: date) -> Period:
    """Return the month, quarter or year (`month_count` 1, 3 or 12) that is `shift` of them from today's."""
    first_month = today.month - (today.month - 1) % month_count
    return get_month_period(today.year, first_month + shift * month_count, month_count)


_CALENDAR_UNITS = {
    "week": _get_week,
    "weekend|week_-_end": _get_weekend,
    "month": partial(_get_months, 1),
    "quarter|qtr": partial(_get_months, 3),
    "year|yr": partial(_get_months, 12),
}


def _create_weekend() -> DateExpression:
    def resolve(reference: Reference) -> list[Period]:
        return [_get_weekend(-1 if reference.direction is Direction.PAST else 0, reference.get_today())]

    return DateExpression(resolve)


def _create_months(first_month: int, month_count: int = 1) -> DateExpression:
    return create_yearly(lambda year: get_month_period(year, first_month, month_count))


def _create_quarter(number: Integer) -> DateExpression | None:
    return _create_months(3 * number.value - 2, 3) if 1 <= number.value <= 4 else None


def _create_year(year: int, year_count: int = 1) -> DateExpression:
    return create_fixed(get_month_period(year, 1, 12 * year_count))


def _parse_month_and_year(numeral: str) -> DateExpression | None:
    match = _MONTH_AND_YEAR.fullmatch(numeral)
    return create_fixed(get_month_period(int(match[2]), int(match[1]))) if match else None


def _create_window(sign: int, duration: Duration) -> DateExpression | None:
    """Return the days from today to `duration` ahead (`sign` 1) or back (-1)."""
    if duration.seconds:
        return None
    months, days = sign * int(duration.months), sign * int(duration.days)
    return create_relative(lambda today: Period(*sorted((today, add_offset(today, months, days)))))


def _select_third(index: int, period: DateExpression) -> DateExpression:
    def convert(days: Period) -> Period:
        length = ((days.last - days.first).days + 2) // 3
        first = days.first + timedelta(days=index * length)
        return Period(min(first, days.last), days.last if index == 2 else first + timedelta(days=length - 1))

    return map_periods(period, convert)


def _select_week(position: int, period: DateExpression) -> DateExpression:
    def convert(days: Period) -> Period:
        # A week belongs to the period that contains its Thursday, as in ISO 8601.
        return get_week_period(get_nth_weekday(days, 3, position))

    return map_periods(period, convert)


RULES = [
    *build_word_rules("<calendar_unit>", _CALENDAR_UNITS, is_keyword=True),
    *build_word_rules("<window>", {"the? next|coming|upcoming|following": 1, "the? last|past|previous": -1}),
    *build_word_rules(
        "<third>",
        {
            "early in?": 0,
            "the? beginning|start of": 0,
            "mid -?": 1,
            "the? middle of": 1,
            "late in?": 2,
            "the? end of": 2,
        },
    ),
    Rule("<shifted_month>", "<shift> month", lambda shift: create_relative(partial(_get_months, 1, shift))),
    Rule("<period>", "<shift> <calendar_unit>", lambda shift, unit: create_relative(partial(unit, shift))),
    Rule("<period>", "this coming|upcoming weekend", _create_weekend),
    Rule("<period>", "this past <calendar_unit>", lambda unit: create_relative(partial(unit, -1))),
    Rule("<period>", "the? <calendar_unit> after next", lambda unit: create_relative(partial(unit, 2))),
    Rule("<period>", "the? <calendar_unit> before last", lambda unit: create_relative(partial(unit, -2))),
    Rule("<period>", "the weekend", _create_weekend),
    Rule("<yearly_period>", "<month>", _create_months),
    Rule("<yearly_period>", "the month of <month>", _create_months),
    Rule("<yearly_period>", "the? <ordinal> quarter|qtr", _create_quarter),
    Rule("<yearly_period>", "q <integer>", _create_quarter),
    Rule("<period>", "<yearly_period>"),
    Rule("<period>", "<yearly_period> ,|of|-? <year>", select_year),
    Rule("<period>", "<yearly_period> of? <shift> year", select_relative_year),
    Rule("<period>", "<shift> <yearly_period>", shift_yearly),
    Rule("<period>", "<numeral>", _parse_month_and_year),
    Rule("<period>", "the? year <year>", _create_year),
    Rule("<period>", "the <year> s|'s", lambda year: None if year % 10 else _create_year(year, 10)),
    Rule("<bare_year>", "<year>", lambda year: _create_year(year) if 1900 <= year < 2100 else None),
    Rule("<period>", "<third> <period>|<bare_year>", _select_third),
    Rule(
        "<period>",
        "<third> the <calendar_unit>",
        lambda index, unit: _select_third(index, create_relative(partial(unit, 0))),
    ),
    Rule("<period>", "<position> week of|in <period>|<bare_year>", _select_week),
    Rule(
        "<period>",
        "the? week of <date>|<day_of_month>",
        lambda day: map_periods(day, lambda days: get_week_period(days.first)),
    ),
    Rule("<period>", "<window> <duration>", _create_window),
    Rule("<period>", "the? past <unit>", lambda unit: _create_window(-1, unit)),
    Rule(
        "<period>",
        "the last <unit>",
        lambda unit: _create_window(-1, unit) if unit.total_seconds > DAY else None,
    ),
    Rule("<period>", "<window> <vague_count> <unit>", lambda *_: UNRESOLVABLE),
]
