"""Pass another tool's fields through to the output."""

from collections.abc import Container, Mapping
from typing import Any

from turnsense.dialogue import SHARED_KEYS, Turn

_RESERVED_TURN_KEYS = frozenset(Turn.__struct_fields__) - {"extra", *SHARED_KEYS[Turn]}


def get_unused_fields(record: Mapping[str, Any], used_keys: Container[str]) -> dict[str, Any]:
    """Return the non-empty fields of `record` whose keys are not in `used_keys`."""
    return {
        key: value
        for key, value in record.items()
        if key not in used_keys and value not in (None, "", [], {})
    }


def build_turn_extra(record: Mapping[str, Any], used_keys: Container[str] = ()) -> dict[str, Any]:
    """Return the unused fields as a turn's `extra`, with `source_` before reserved keys like `confidence`."""
    return {
        f"source_{key}" if key in _RESERVED_TURN_KEYS else key: value
        for key, value in get_unused_fields(record, used_keys).items()
    }
