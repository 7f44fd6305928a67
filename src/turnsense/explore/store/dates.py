"""Filter terms that let a year, a month or a day match the dates in it, however they are written.

Whether 03/04/2026 has the day first may be evident only from a date that is added later. It therefore gets
terms for both orders, and a search uses the order of the field's unambiguous dates.
"""

import re
from collections.abc import Callable, Iterator
from datetime import date
from typing import TypeAlias

from turnsense.errors import InputError
from turnsense.timestamps import DATE_FIELDS, parse_date_readings, parse_timestamp

FilterTerm: TypeAlias = tuple[str, ...]

_ORDERS = "day first", "month first"  # stored, as parts of hashed terms
# In other fields a number is not a date: customer 46000 is not a spreadsheet serial number for 2025.
_DATE_FIELD_PATTERN = re.compile(r"([\W_](?i:date|at)|[a-z](Date|At))$")
_DATE_LIKE_PATTERN = re.compile(r"(?<![\d.])(19|2[01])\d\d[^\d.]|\D(19|2[01])\d\d\b|\d[-/.]\d\d?[-/.]\d")
_YEAR_OR_MONTH_PATTERN = re.compile(r"\d{4}(-\d\d)?")


def list_stored_date_terms(key: str, value: str) -> Iterator[FilterTerm]:
    """Yield the terms to index for the `meta` field `key`, if its `value` is a date."""
    is_date_field = key.strip().casefold() in DATE_FIELDS or _DATE_FIELD_PATTERN.search(key)
    if not (is_date_field or _DATE_LIKE_PATTERN.search(value)):
        return
    dates = zip(_ORDERS, parse_date_readings(value), strict=True)
    periods_by_order = {order: _list_periods(day) for order, day in dates if day}
    for order, periods in periods_by_order.items():
        if len(periods_by_order) == 1:
            yield order, key
        for period in periods:
            is_unambiguous = all(period in other_periods for other_periods in periods_by_order.values())
            yield ("meta", key, period) if is_unambiguous else (order, key, period)


def list_query_date_terms(key: str, value: str, is_indexed: Callable[[FilterTerm], bool]) -> list[FilterTerm]:
    """Return the terms of the dates in the period that `value` names, or none if it names no period."""
    period = value.strip()
    if not _YEAR_OR_MONTH_PATTERN.fullmatch(period):
        # A value with a time of day matches only that exact value.
        if (
            ":" in period
            or not _DATE_LIKE_PATTERN.search(period)
            or not (timestamp := parse_timestamp(period))
        ):
            return []
        period = timestamp.date().isoformat()
    terms: list[FilterTerm] = [("meta", key, period)]
    if any(is_indexed((order, key, period)) for order in _ORDERS):
        observed_orders = [order for order in _ORDERS if is_indexed((order, key))]
        if len(observed_orders) != 1:
            raise InputError(
                f"The dates in {key!r} do not determine whether 03/04/2026 has the day or the month first. "
                "Filter by a date as it is written there, or write them as 2026-03-14 and index them again."
            )
        terms.append((observed_orders[0], key, period))
    return terms


def _list_periods(day: date) -> list[str]:
    return [day.isoformat()[:length] for length in (4, 7, 10)]
