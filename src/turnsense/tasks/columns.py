"""How tables, the terminal and the page show a task's labels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET

from turnsense.dialogue import Dialogue, Turn
from turnsense.registry import get_tasks


class Column(NamedTuple):
    """One JSON key of a turn or a dialogue. A key that is not a field of the record is in its `extra`."""

    key: str
    heading: str
    formatter: Callable[[Any, Any], list[str]] | None = None  # of a record, and the last one with a value
    is_dialogue_level: bool = False

    def get_value(self, record: Turn | Dialogue) -> Any:
        """Return the value of `key`, or `UNSET` if `record` is unlabelled."""
        if self.key not in record.__struct_fields__:
            return record.extra.get(self.key, UNSET)
        value = getattr(record, self.key)
        return UNSET if value is None and self.key != "intent" else value

    def format_lines(self, record: Turn | Dialogue, previous: Turn | None = None) -> list[str]:
        """Return the lines of the cell for `record`, as people read it."""
        if (value := self.get_value(record)) is UNSET:
            return []
        if self.formatter:
            return self.formatter(record, previous)
        return [value if isinstance(value, str) else msgspec.json.encode(value).decode()]


def get_columns(*, is_dialogue_level: bool = False) -> list[Column]:
    """Return the turn-level or the dialogue-level columns of all registered tasks."""
    columns = (column for task in get_tasks() for column in task.columns)
    return [column for column in columns if column.is_dialogue_level == is_dialogue_level]
