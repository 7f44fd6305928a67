"""Split conversations by the value of a field, or by date."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from turnsense.dialogue import Dialogue
from turnsense.errors import InputError
from turnsense.explore.summary.periods import Period, format_period, infer_day_first, iterate_periods
from turnsense.formats.tables.cells import format_cell
from turnsense.formats.tables.columns import normalise_column_name
from turnsense.text.placeholders import PLACEHOLDER
from turnsense.timestamps import DateReadings, parse_date_readings

MISSING, UNREADABLE = "(none)", "(unreadable)"
_MAX_LISTED_FIELD_COUNT = 30


class FieldSplit:
    """Splits by the first of `names` that has a value. Letter case and spacing of values are ignored."""

    def __init__(self, *names: str) -> None:
        self._names = names
        self._normalised_names = [normalise_column_name(name) for name in names]
        self._seen_fields: dict[str, None] = {}
        self._spellings: dict[Hashable, str] = {}
        self._has_value = False

    def get_key(self, dialogue: Dialogue) -> Hashable:
        value = " ".join(self._get_value(dialogue).split())
        self._spellings.setdefault(value.casefold(), value or MISSING)
        return value.casefold()

    def build_columns(self, sizes: Mapping[Any, int]) -> dict[str, list[Hashable]]:
        """Return each column's name and keys, in order. `sizes` counts the dialogues of each key."""
        self._require_value()
        if all(PLACEHOLDER.fullmatch(self._spellings[key]) for key in sizes if key):
            raise InputError(
                f"Every value of {self._names[0]!r} is a placeholder of redaction, and placeholders are "
                "numbered again in each conversation. Summarise the conversations before they are redacted."
            )
        return {self._spellings[key]: [key] for key in sorted(sizes, key=lambda key: (not key, -sizes[key]))}

    def _get_value(self, dialogue: Dialogue) -> str:
        # The columns of an input table, such as "Queue", are pass-through fields of its turns.
        turn_fields = (turn.extra for turn in dialogue.turns)
        labels = dialogue.labels or {}
        prefixed_labels = {"labels": labels, "dialogue_labels": labels}
        for fields in chain([dialogue.meta or {}, dialogue.extra, labels, prefixed_labels], turn_fields):
            values = {}
            for name, value in _flatten_fields(fields):
                values[normalise_column_name(name)] = value
                if len(self._seen_fields) < _MAX_LISTED_FIELD_COUNT and fields is not prefixed_labels:
                    self._seen_fields[name] = None
            for name in self._normalised_names:
                if text := format_cell(values.get(name)).strip():
                    self._has_value = True
                    return text
        return ""

    def _require_value(self) -> None:
        if not self._has_value:
            fields = (
                f"Their fields are: {', '.join(self._seen_fields)}."
                if self._seen_fields
                else "They have no meta."
            )
            remedy = " Pass the date field as --date." if self._seen_fields and self._names[1:] else ""
            raise InputError(f"No conversation has a value for {self._names[0]!r}. {fields}{remedy}")


class DateSplit(FieldSplit):
    """Keys hold both readings of a date, because only the last one may show whether the day is first."""

    def __init__(self, names: Sequence[str], period: Period, day_first: bool | None) -> None:
        super().__init__(*names)
        self._period, self._day_first = period, day_first
        self._invalid_example = ""

    def get_key(self, dialogue: Dialogue) -> DateReadings | None:
        if not (text := self._get_value(dialogue)):
            return None
        if not any(readings := parse_date_readings(text)):
            self._invalid_example = self._invalid_example or text[:40]
        return readings

    def build_columns(self, sizes: Mapping[Any, int]) -> dict[str, list[Hashable]]:
        self._require_value()
        dates = [key for key in sizes if key and any(key)]
        if not dates:
            raise InputError(
                f"Expected dates such as 2026-03-14 or 14 March 2026, not {self._invalid_example!r}."
            )
        day_first = infer_day_first(dates, self._period) if self._day_first is None else self._day_first
        days = {key: key[not day_first] or key[day_first] for key in dates}
        periods = iterate_periods(min(days.values()), max(days.values()), self._period)
        columns: dict[str, list[Hashable]] = {name: [] for name in periods}
        for key, day in days.items():
            columns[format_period(day, self._period)].append(key)
        undated_keys = {UNREADABLE: DateReadings(None, None), MISSING: None}
        return columns | {name: [key] for name, key in undated_keys.items() if key in sizes}


def _flatten_fields(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flatten_fields(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
