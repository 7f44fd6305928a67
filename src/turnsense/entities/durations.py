"""Grammar rules for durations, and their ISO 8601 form."""

from fractions import Fraction
from typing import NamedTuple

from turnsense.entities.grammar import Rule, build_word_rules
from turnsense.entities.numbers import Integer, Number, to_json_number

MINUTE, HOUR, DAY = 60, 3600, 86_400  # in seconds
_HALF = Fraction(1, 2)


class Duration(NamedTuple):
    """Months, days and seconds are separate, because the length of a month or a day varies."""

    months: Number = 0
    days: Number = 0
    seconds: Number = 0
    is_weeks: bool = False

    @property
    def total_seconds(self) -> Number:
        """The approximate length, with 30-day months."""
        return (30 * self.months + self.days) * DAY + self.seconds


_UNITS = {
    "second|seconds|sec|secs": Duration(seconds=1),
    "minute|minutes|min|mins": Duration(seconds=MINUTE),
    "hour|hours|hr|hrs": Duration(seconds=HOUR),
    "day|days": Duration(days=1),
    "week|weeks|wk|wks": Duration(days=7, is_weeks=True),
    "fortnight|fortnights": Duration(days=14, is_weeks=True),
    "month|months|mth|mths": Duration(months=1),
    "year|years|yr|yrs": Duration(months=12),
    "decade|decades": Duration(months=120),
}


def scale_duration(count: Number, unit: Duration) -> Duration:
    """Return `count` times `unit`. A fraction of a month becomes days, and one of a day seconds."""
    months, month_fraction = divmod(count * unit.months, 1)
    days, day_fraction = divmod(count * unit.days + 30 * month_fraction, 1)
    return Duration(months, days, count * unit.seconds + DAY * day_fraction, unit.is_weeks)


def format_duration(duration: Duration) -> str:
    """Return the ISO 8601 form, such as `P2W` or `PT1H30M`."""
    if duration.is_weeks and duration.days % 7 == 0 and not duration.seconds:
        return f"P{duration.days // 7}W"
    hours, seconds = divmod(duration.seconds, HOUR)
    counts = (*divmod(duration.months, 12), duration.days, hours, *divmod(seconds, MINUTE))
    fields = [
        f"{to_json_number(count)}{unit}" if count else ""
        for count, unit in zip(counts, "YMDHMS", strict=True)
    ]
    date_part, time_part = "".join(fields[:3]), "".join(fields[3:])
    return f"P{date_part}T{time_part}" if time_part else f"P{date_part or '0D'}"


def _add_durations(larger: Duration, smaller: Duration) -> Duration | None:
    if smaller.total_seconds >= larger.total_seconds or (larger.seconds and larger.seconds % MINUTE):
        return None
    if any(first and second for first, second in zip(larger[:3], smaller[:3], strict=True)) and not (
        smaller.months < 12 <= larger.months
        or (larger.is_weeks and not smaller.is_weeks)
        or 0 < smaller.seconds < (MINUTE if larger.seconds % HOUR else HOUR)
    ):
        return None  # the same unit twice, as in "5 days and 3 days"
    return Duration(
        larger.months + smaller.months, larger.days + smaller.days, larger.seconds + smaller.seconds
    )


def _add_minutes(hours: Number, minutes: Integer) -> Duration | None:
    return Duration(seconds=hours * HOUR + minutes.value * MINUTE) if 10 <= minutes.value < 60 else None


RULES = [
    *build_word_rules("<unit>", _UNITS, is_keyword=True),
    Rule("<simple_duration>", "<number> -|more|whole|full? <unit>", scale_duration),
    Rule("<simple_duration>", "a|an|another whole|full? <unit>"),
    Rule("<simple_duration>", "a? couple of? <unit>", lambda unit: scale_duration(2, unit)),
    Rule("<simple_duration>", "a? half a|an|-? <unit>", lambda unit: scale_duration(_HALF, unit)),
    Rule("<simple_duration>", "<fraction> of? a|an <unit>", scale_duration),
    Rule("<simple_duration>", "quarter of? an? hour", lambda: Duration(seconds=15 * MINUTE)),
    Rule(
        "<simple_duration>",
        "a|an|<integer>? <unit> and a? half",
        lambda count, unit: scale_duration((count.value if count else 1) + _HALF, unit),
    ),
    Rule("<simple_duration>", "<number> h", lambda count: Duration(seconds=count * HOUR)),
    Rule("<duration>", "<simple_duration>"),
    Rule("<duration>", "<simple_duration> and|,|,_and? <duration>", _add_durations),
    Rule("<duration>", "<number> h|hour|hours <integer> m?", _add_minutes),
    *build_word_rules("<vague_count>", {"a? few|several|some": True}),
]
