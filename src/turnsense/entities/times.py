"""Grammar rules for times of day.

`<clock>` could also be a plain number ("7", "seven thirty"), so it needs context; `<time>` does not.
"""

import re
from collections.abc import Container
from datetime import time
from typing import NamedTuple

from turnsense.entities.durations import DAY, HOUR, MINUTE
from turnsense.entities.grammar import Rule, build_word_rules
from turnsense.entities.numbers import Integer

_NOON = 12 * HOUR
_SEPARATED = re.compile(r"(\d\d?)[:.]([0-5]\d)(?::([0-5]\d)(?:\.\d+)?)?")
_ZONES = "utc|gmt|bst|cet|cest|est|edt|cst|cdt|mst|mdt|pst|pdt|ist|aest|jst|et|pt|ct"


class Clock(NamedTuple):
    """Each number of seconds after midnight that a phrase can mean. The word "midnight" is 24:00."""

    readings: tuple[int, ...]
    has_zone: bool = False


class DayPart(NamedTuple):
    """The hours that a word such as "evening" covers as a range, and the seconds that it can qualify."""

    start_hour: int
    end_hour: int
    accepted_seconds: Container[int]


class _NightSeconds:
    def __contains__(self, seconds: object) -> bool:
        return seconds not in range(6 * HOUR, 17 * HOUR)


NIGHT = DayPart(18, 24, _NightSeconds())
_DAY_PARTS = {
    "morning": DayPart(5, 12, range(1, _NOON)),
    "afternoon": DayPart(12, 18, range(_NOON, 20 * HOUR)),
    "evening": DayPart(18, 24, range(15 * HOUR, DAY)),
    "night": NIGHT,
    "lunchtime|lunch_time": DayPart(12, 14, range(11 * HOUR, 15 * HOUR)),
}


def to_time(seconds: int) -> time:
    return time(seconds // HOUR % 24, seconds // MINUTE % 60, seconds % MINUTE)


def restrict_clock(clock: Clock, day_part: DayPart) -> Clock | None:
    """Return the readings of `clock` that lie in `day_part`."""
    readings = tuple(seconds for seconds in clock.readings if seconds in day_part.accepted_seconds)
    return Clock(readings, clock.has_zone) if readings else None


def _build_clock(hour: int, minute: int = 0, second: int = 0, *, is_24_hour: bool = False) -> Clock | None:
    if hour > 24 or minute > 59 or (hour == 24 and minute):
        return None
    seconds = (hour * HOUR + minute * MINUTE + second) % DAY
    return Clock((seconds,) if is_24_hour or not 1 <= hour <= 12 else (seconds, (seconds + _NOON) % DAY))


def _parse_integer(integer: Integer) -> Clock | None:
    """Read "7", or "645" and "1850" as hours and minutes."""
    if len(integer.digits) in (3, 4):
        return _build_clock(*divmod(integer.value, 100), is_24_hour=integer.digits[0] == "0")
    return _build_clock(integer.value) if integer.value < 24 else None


def _parse_separated(numeral: str) -> Clock | None:
    match = _SEPARATED.fullmatch(numeral)
    if not match:
        return None
    return _build_clock(int(match[1]), int(match[2]), int(match[3] or 0), is_24_hour=numeral[0] == "0")


def _join_minutes(hour: Integer, minute: Integer) -> Clock | None:
    has_two_digits = len(minute.digits) == 2 if minute.digits else minute.value >= 10
    return _build_clock(hour.value, minute.value) if has_two_digits else None


def _parse_military(integer: Integer) -> Clock | None:
    """Read "1400 hours" or "fourteen hundred hours". "Two hundred hours" is a duration."""
    is_time = len(integer.digits) == 4 if integer.digits else integer.value >= 1300
    return _build_clock(*divmod(integer.value, 100), is_24_hour=True) if is_time else None


def _apply_meridiem(clock: Clock, is_pm: bool) -> Clock | None:
    first = clock.readings[0]
    if first >= _NOON + HOUR and len(clock.readings) == 1:
        return clock if is_pm else None  # "19:30 pm" is redundant, and "13 am" invalid
    return Clock((first % _NOON + _NOON * is_pm,))


def _shift_clock(minutes: int, clock: Clock) -> Clock:
    return Clock(tuple((seconds + minutes * MINUTE) % DAY for seconds in clock.readings))


def _apply_meridiem_after_offset(minutes: int, clock: Clock, is_pm: bool) -> Clock | None:
    hour = _apply_meridiem(clock, is_pm)
    if hour and minutes < 0 and hour.readings[0] % _NOON == 0:
        return _shift_clock(minutes, clock)  # in "quarter to 12 pm", pm may qualify the hour or the result
    return hour and _shift_clock(minutes, hour)


def _parse_offset(integer: Integer, sign: int) -> int | None:
    """Without the word "minutes", "3 to 5" is not a time: only multiples of five come before "to"."""
    return sign * integer.value if 0 < integer.value < 30 and (sign > 0 or integer.value % 5 == 0) else None


RULES = [
    *build_word_rules("<day_part>", _DAY_PARTS, is_keyword=True),
    *build_word_rules("<meridiem>", {"in_the? am|a_m": False, "in_the? pm|p_m": True}),
    *build_word_rules("<relation>", {"past|after": 1, "to|till|til|before": -1}),
    *build_word_rules("<o_clock>", {"o_'clock|oclock|o_clock|o_'_clock|o_\"_clock": True}),
    *build_word_rules(
        "<named_time>",
        {"noon|noonish|noontime|midday|mid_-_day|mid_day": Clock((_NOON,)), "midnight": Clock((DAY,))},
        is_keyword=True,
    ),
    *build_word_rules(
        "<offset>",
        {
            "half -? past|after": 30,
            "three quarters past": 45,
            "a? quarter -? past|after": 15,
            "a? quarter -? to|till|til|before|of": -15,
        },
    ),
    Rule("<offset>", "<integer> <relation>", _parse_offset),
    Rule(
        "<offset>",
        "<integer> minute|minutes|min|mins <relation>",
        lambda integer, sign: sign * integer.value if integer.value < 60 else None,
    ),
    Rule("<clock>", "<integer>", _parse_integer),
    Rule("<clock>", "<numeral>", _parse_separated),
    Rule("<clock>", "<integer> -? <integer>", _join_minutes),
    Rule(
        "<clock>",
        "<integer> -? oh|o|zero -? <integer>",
        lambda hour, minute: _build_clock(hour.value, minute.value) if minute.value < 10 else None,
    ),
    Rule("<clock>", "<integer> h <integer>", _join_minutes),
    Rule("<clock>", "<clock> -? ish"),
    Rule(
        "<clock>", "half <integer>", lambda hour: _build_clock(hour.value, 30) if hour.value <= 12 else None
    ),
    Rule("<time>", "<numeral>", lambda numeral: _parse_separated(numeral) if ":" in numeral else None),
    Rule("<time>", "<clock> <o_clock>", lambda clock, _: clock),
    Rule("<time>", "<clock> <o_clock>? <meridiem>", lambda clock, _, is_pm: _apply_meridiem(clock, is_pm)),
    Rule("<time>", "<offset> -? <clock> <meridiem>", _apply_meridiem_after_offset),
    Rule("<time>", "<offset> -? <clock>|<named_time> o_'clock?", _shift_clock),
    Rule("<time>", "<named_time>"),
    Rule(
        "<time>",
        "<clock> <o_clock>? <named_time>",
        lambda clock, _, named: named if _NOON in clock.readings else None,
    ),
    Rule(
        "<time>",
        "zero|oh <integer> hours",
        lambda integer: _parse_military(Integer(integer.value, f"0{integer.value}")),
    ),
    Rule("<time>", "<integer> hours|hrs|h", _parse_military),
    Rule(
        "<time>",
        "<numeral> hours|hrs|h",
        lambda numeral: _parse_separated(numeral) if ":" in numeral else None,
    ),
    Rule("<time>", "<clock>|<time> in_the|at|of_the early|late? <day_part>", restrict_clock),
    Rule("<time>", "<time> <day_part>", restrict_clock),
    Rule("<clock>", "<clock> early|late? <day_part>", restrict_clock),
    Rule(
        "<time>",
        "<day_part> ,? at|around|at_about <clock>|<time>",
        lambda part, clock: restrict_clock(clock, part),
    ),
    Rule("<clock>", "<day_part> ,? <clock>", lambda part, clock: restrict_clock(clock, part)),
    Rule("<time>", "<day_part> ,? <time>", lambda part, clock: restrict_clock(clock, part)),
    Rule("<time>", f"<time> {_ZONES}", lambda clock: Clock(clock.readings, has_zone=True)),
    Rule(
        "<time>",
        "<time> eastern|central|mountain|pacific standard? time?",
        lambda clock: Clock(clock.readings, has_zone=True),
    ),
]
