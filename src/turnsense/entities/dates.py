"""Grammar rules for single days. The value of `<date>` is a `DateExpression`."""

import re
from contextlib import suppress
from datetime import date, timedelta

from turnsense.entities.date_expressions import (
    UNRESOLVABLE,
    DateExpression,
    Period,
    Reference,
    add_offset,
    create_fixed,
    create_monthly,
    create_relative,
    create_weekly,
    create_yearly,
    get_day_period,
    get_nth_weekday,
    map_periods,
    shift_yearly,
)
from turnsense.entities.direction import Direction
from turnsense.entities.durations import Duration
from turnsense.entities.grammar import Rule, build_word_rules
from turnsense.entities.numbers import Integer

_WEEKDAYS = re.split(
    " ",
    "monday|mon tuesday|tue|tues wednesday|wed|weds thursday|thu|thur|thurs friday|fri saturday|sat "
    "sunday|sun",
)
_MONTHS = re.split(
    " ",
    "january|jan february|feb|febuary march|mar april|apr may june|jun july|jul august|aug "
    "september|sep|sept october|oct november|nov december|dec",
)
_DAY_OFFSETS = {
    "later|earlier? today": 0,
    "tomorrow|tmrw|tmr|tomorow|tommorow|tommorrow": 1,
    "yesterday": -1,
    "the? day after tomorrow": 2,
    "the? day before yesterday": -2,
}
_SHIFTS = {
    "this|current|the_current|present": 0,
    "next|the_next|the_following|following": 1,
    "last|previous|the_previous": -1,
}
_YEAR_FIRST = re.compile(r"([12]\d{3})([-/.])(\d\d?)\2(\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2([12]\d{3}|\d\d)")
_WITHOUT_YEAR = re.compile(r"(\d\d?)/(\d\d?)")
_SUNDAY = 6
_LEAP_YEAR = 2000
_CENTURY_PIVOT = 50  # a two-digit year below this is in the 2000s


def expand_year(year: int) -> int:
    return year if year > 99 else year + (2000 if year < _CENTURY_PIVOT else 1900)


def offset_date(duration: Duration, sign: int, origin: DateExpression | None = None) -> DateExpression | None:
    """Return the day that is `duration` after `origin` (`sign` 1) or before it (-1). The default is today."""
    if duration.seconds:
        return None
    months, days = sign * int(duration.months), sign * int(duration.days)
    origin = origin or _create_day_offset(0)
    return map_periods(origin, lambda day: get_day_period(add_offset(day.first, months, days)))


def _create_day_offset(day_count: int) -> DateExpression:
    return create_relative(lambda today: get_day_period(today + timedelta(days=day_count)))


def _create_date(month: int, day: int, year: int | None = None) -> DateExpression:
    """An impossible date, such as February 30th, is still a date entity, with no value."""
    try:
        fixed = date(year or _LEAP_YEAR, month, day)
    except ValueError:
        return UNRESOLVABLE
    if year:
        return create_fixed(get_day_period(fixed))
    return create_yearly(lambda year: get_day_period(fixed.replace(year=year)), is_calendar_date=True)


def _create_either_order(first: int, second: int, year: int | None) -> DateExpression | None:
    options = [
        _create_date(month, day, year) for month, day in dict.fromkeys([(first, second), (second, first)])
    ]
    options = [option for option in options if option is not UNRESOLVABLE]
    if len(options) < 2:
        return options[0] if options else None
    return DateExpression(
        lambda reference: [period for option in options for period in option.resolve(reference)],
        options[0].recurrence,
    )


def _parse_full_numeral(numeral: str) -> DateExpression | None:
    if len(numeral) < 6:
        return None
    if match := _YEAR_FIRST.fullmatch(numeral):
        return _create_date(int(match[3]), int(match[4]), int(match[1]))
    if (match := _YEAR_LAST.fullmatch(numeral)) and (match[2] != "." or len(numeral) >= 8):  # not "1.2.10"
        return _create_either_order(int(match[1]), int(match[3]), expand_year(int(match[4])))
    return None


def _parse_short_numeral(numeral: str) -> DateExpression | None:
    match = _WITHOUT_YEAR.fullmatch(numeral)
    return _create_either_order(int(match[1]), int(match[2]), None) if match and numeral != "24/7" else None


def _parse_day(integer: Integer) -> int | None:
    return integer.value if 1 <= integer.value <= 31 and len(integer.digits) <= 2 else None


def _join_year_words(century: Integer, year: Integer, minimum: int) -> int | None:
    is_valid = century.value in (18, 19, 20) and minimum <= year.value < (100 if minimum else 10)
    return 100 * century.value + year.value if is_valid and not century.digits + year.digits else None


def _parse_short_year(integer: Integer) -> int | None:
    return expand_year(integer.value) if len(integer.digits) == 2 else None


def select_year(expression: DateExpression, year: int) -> DateExpression:
    with suppress(ValueError):
        if expression.in_year:
            return create_fixed(expression.in_year(year))
    return UNRESOLVABLE


def select_relative_year(expression: DateExpression, shift: int) -> DateExpression:
    in_year = expression.in_year
    return create_relative(lambda today: in_year(today.year + shift)) if in_year else UNRESOLVABLE


def _check_weekday(weekday: int, expression: DateExpression) -> DateExpression:
    """Keep the readings that fall on `weekday`. Without a tense, it also chooses the year or the month."""

    def resolve(reference: Reference) -> list[Period]:
        if reference.direction is Direction.UNMARKED:
            reference = reference._replace(direction=Direction.EITHER)
        return [period for period in expression.resolve(reference) if period.first.weekday() == weekday]

    return DateExpression(resolve, expression.recurrence)


def _create_weekday(weekday: int, week_shift: int, *, includes_nearest: bool = False) -> DateExpression:
    """Return `weekday` in the week that is `week_shift` weeks away, which starts on Monday or on Sunday.

    With `includes_nearest`, the nearest such day in that direction is a reading too, as for "next Friday".
    """

    def resolve(reference: Reference) -> list[Period]:
        today = reference.get_today()
        offsets = [7 * week_shift + (weekday + lag) % 7 - (today.weekday() + lag) % 7 for lag in (0, 1)]
        if includes_nearest:
            if weekday == _SUNDAY and week_shift < 0:
                del offsets[1]  # "last Sunday" belongs to last weekend, wherever the week starts
            days_ahead = (weekday - today.weekday()) % 7
            offsets.append(days_ahead - 7 if week_shift < 0 else days_ahead or 7)
        return [get_day_period(today + timedelta(days=offset)) for offset in offsets]

    return DateExpression(resolve)


def _shift_weekday(shift: int, weekday: int) -> DateExpression:
    return _create_weekday(weekday, shift, includes_nearest=True) if shift else create_weekly(weekday)


def _count_weekdays(count: int, weekday: int) -> DateExpression:
    """Return the `count`-th `weekday` after today, or before it if `count` is negative."""

    def get_period(today: date) -> Period:
        days_ahead = (weekday - today.weekday()) % 7
        nearest = (days_ahead or 7) - 7 if count > 0 else days_ahead
        return get_day_period(today + timedelta(days=nearest + 7 * count))

    return create_relative(get_period)


def _offset_weekday(weekday: int, duration: Duration, sign: int) -> DateExpression | None:
    return _create_weekday(weekday, sign * int(duration.days // 7)) if duration.is_weeks else None


def _select_day(day: int, period: DateExpression) -> DateExpression:
    """Return the `day`-th day of `period`, or its last day if `day` is -1."""

    def convert(days: Period) -> Period:
        selected = days.last if day < 0 else days.first + timedelta(days=day - 1)
        if selected > days.last:
            raise ValueError(f"{days} has no day {day}.")
        return get_day_period(selected)

    return map_periods(period, convert)


def _select_weekday(position: int, weekday: int, period: DateExpression) -> DateExpression:
    return map_periods(period, lambda days: get_day_period(get_nth_weekday(days, weekday, position)))


RULES = [
    *build_word_rules("<weekday>", {names: index for index, names in enumerate(_WEEKDAYS)}, is_keyword=True),
    *build_word_rules("<weekdays>", {f"{names.split('|')[0]}s": i for i, names in enumerate(_WEEKDAYS)}),
    *build_word_rules("<month>", {names: index for index, names in enumerate(_MONTHS, 1)}, is_keyword=True),
    *build_word_rules("<shift>", _SHIFTS),
    *build_word_rules(
        "<date>", {words: _create_day_offset(days) for words, days in _DAY_OFFSETS.items()}, is_keyword=True
    ),
    *build_word_rules("<from_now>", {"from_now|later|hence|'s_time|'_time": 1, "ago|back": -1}),
    *build_word_rules("<from_date>", {"after|from": 1, "before|prior_to": -1}),
    Rule("<position>", "the? last|final", lambda: -1),
    Rule("<position>", "the? <ordinal>", lambda ordinal: ordinal.value or None),
    Rule("<day>", "<integer>|<ordinal>", _parse_day),
    Rule("<ordinal_day>", "the? <ordinal>", _parse_day),
    Rule("<year>", "<integer>", lambda year: year.value if 1500 <= year.value < 2200 else None),
    Rule("<year>", "<integer> <integer>", lambda century, year: _join_year_words(century, year, 10)),
    Rule("<year>", "<integer> oh|o <integer>", lambda century, year: _join_year_words(century, year, 0)),
    Rule("<year>", "' <integer>", _parse_short_year),
    # A day and a month, with or without a year.
    Rule("<yearly_date>", "<month> the|-|/? <day>", _create_date),
    Rule("<yearly_date>", "<day> of|-|/|day_of? <month>", lambda day, month: _create_date(month, day)),
    Rule("<yearly_date>", "the <day> of|day_of? <month>", lambda day, month: _create_date(month, day)),
    Rule("<calendar_date>", "<yearly_date>"),
    Rule("<calendar_date>", "<yearly_date> ,|of|in|-|/? <year>", select_year),
    Rule("<calendar_date>", "<yearly_date> ,|of? <shift> year", select_relative_year),
    Rule(
        "<calendar_date>",
        "<shift> year 's? <yearly_date>",
        lambda shift, day: select_relative_year(day, shift),
    ),
    Rule(
        "<calendar_date>",
        "<year> ,|-|/? <month> -|/? <day>",
        lambda year, month, day: _create_date(month, day, year),
    ),
    Rule(
        "<calendar_date>",
        "<day> -|/ <month> -|/ <integer>",
        lambda day, month, year: (
            _parse_short_year(year) and _create_date(month, day, expand_year(year.value))
        ),
    ),
    Rule("<calendar_date>", "<numeral>", _parse_full_numeral),
    Rule("<calendar_date>", "<day> /|- <day> /|- <year>", _create_either_order),
    Rule("<calendar_date>", "<ordinal_day> of? <shifted_month>", _select_day),
    Rule("<calendar_date>", "<shifted_month> on? <ordinal_day>", lambda month, day: _select_day(day, month)),
    Rule("<calendar_date>", "<ordinal_day> of the month", create_monthly),
    Rule("<date>", "<calendar_date>"),
    Rule("<date>", "<shift> <yearly_date>", shift_yearly),
    # These two are dates only in context: "3/4" is also a fraction, and "the 4th" an ordinal.
    Rule("<short_date>", "<numeral>", _parse_short_numeral),
    Rule("<day_of_month>", "<ordinal_day>", create_monthly),
    # Days of the week.
    Rule("<date>", "<weekday>", create_weekly),
    Rule("<date>", "<shift> <weekday>", _shift_weekday),
    Rule("<date>", "this|the? coming|upcoming <weekday>", lambda weekday: _count_weekdays(1, weekday)),
    Rule("<date>", "this|the? past <weekday>", lambda weekday: _count_weekdays(-1, weekday)),
    Rule("<date>", "the? <weekday> after next", lambda weekday: _create_weekday(weekday, 2)),
    Rule("<date>", "the? <weekday> before last", lambda weekday: _create_weekday(weekday, -2)),
    Rule("<date>", "<weekday> ,|of? <shift> week", _create_weekday),
    Rule("<date>", "<shift> week ,|on|'s? <weekday>", lambda shift, weekday: _create_weekday(weekday, shift)),
    Rule(
        "<date>", "<weekday> in <duration>", lambda weekday, duration: _offset_weekday(weekday, duration, 1)
    ),
    Rule("<date>", "<weekday> ,? <duration> <from_now>", _offset_weekday),
    Rule(
        "<date>",
        "<integer> <weekdays> <from_now>",
        lambda count, weekday, sign: _count_weekdays(sign * count.value, weekday),
    ),
    Rule(
        "<date>",
        "<shift>? <weekday> ,|-? <calendar_date>|<short_date>|<day_of_month>",
        lambda _, weekday, expression: _check_weekday(weekday, expression),
    ),
    Rule(
        "<date>",
        "<calendar_date> ,|on? <weekday>",
        lambda expression, weekday: _check_weekday(weekday, expression),
    ),
    Rule("<date>", "<position> <weekday> of|in <period>", _select_weekday),
    Rule("<date>", "<position> day of|in <period>", _select_day),
    # Distances.
    Rule(
        "<future_date>",
        "in about|around? <duration> time|'_time|'s_time?",
        lambda duration: offset_date(duration, 1),
    ),
    Rule("<date>", "<duration> <from_now>", offset_date),
    Rule("<date>", "<duration> <from_date> <date>", offset_date),
    Rule("<date>", "a week on <date>", lambda origin: offset_date(Duration(days=7), 1, origin)),
    Rule(
        "<date>",
        "the? day <from_date> <date>",
        lambda sign, origin: offset_date(Duration(days=1), sign, origin),
    ),
    Rule(
        "<date>",
        "<vague_count> <unit> <from_now>",
        lambda _, unit, __: None if unit.seconds else UNRESOLVABLE,
    ),
    Rule("<future_date>", "in <vague_count> <unit>", lambda _, unit: None if unit.seconds else UNRESOLVABLE),
]
