"""Group dates into days, weeks and months."""

from collections.abc import Collection, Iterator
from datetime import date, timedelta
from typing import Literal, TypeAlias

from turnsense.errors import InputError
from turnsense.timestamps import DateReadings

Period: TypeAlias = Literal["day", "week", "month"]
PERIODS: tuple[Period, ...] = ("day", "week", "month")


def infer_day_first(dates: Collection[DateReadings], period: Period) -> bool:
    """Return whether `dates` have the day first. Raises `InputError` if that is ambiguous and matters."""
    day_first_date = next((first for first, second in dates if first and not second), None)
    month_first_date = next((second for first, second in dates if second and not first), None)
    if day_first_date and month_first_date:
        problem = (
            f"Some dates have the day first ({day_first_date:%d/%m/%Y}) "
            f"and some the month ({month_first_date:%m/%d/%Y})."
        )
    elif day_first_date or month_first_date:
        return bool(day_first_date)
    else:
        ambiguous_dates = (
            first
            for first, second in dates
            if first and second and format_period(first, period) != format_period(second, period)
        )
        if (ambiguous_date := next(ambiguous_dates, None)) is None:
            return True
        problem = f"No date shows whether {ambiguous_date:%d/%m/%Y} has the day or the month first."
    raise InputError(f"{problem} Pass --day-first or --month-first, or write dates as 2026-03-14.")


def format_period(day: date, period: Period) -> str:
    """Return the name of the `period` that contains `day`. A week is named by its Monday."""
    first_day = day - timedelta(days=day.weekday() if period == "week" else 0)
    return first_day.isoformat()[: 7 if period == "month" else None]


def iterate_periods(first_day: date, last_day: date, period: Period) -> Iterator[str]:
    days = (first_day + timedelta(days=offset) for offset in range((last_day - first_day).days + 1))
    yield from dict.fromkeys(format_period(day, period) for day in days)
