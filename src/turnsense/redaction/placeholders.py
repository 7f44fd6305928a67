"""Assign numbered placeholders to values, so that a value has one placeholder within a dialogue."""

import re
from collections import Counter

from turnsense.redaction.identifiers import NUMBER_TYPES
from turnsense.text.placeholders import PLACEHOLDER

PLACEHOLDER_TYPES = ("EMAIL", "BIRTH_DATE", "ADDRESS", *NUMBER_TYPES, "NAME")
_MAX_COMPARED_VALUE_COUNT = 50  # a part is compared with this many recent values, which keeps time linear


def format_slot_type(slot_name: str) -> str:
    """Return the placeholder type for `slot_name`: `ORDER_ID` for `order-id`."""
    type = re.sub(r"[^A-Z0-9]+", "_", slot_name.upper()).strip("_")[:70]
    return type if type[:1].isalpha() else f"SLOT_{type}".rstrip("_")


class PlaceholderRegistry:
    """Numbers continue after those of the placeholders that `existing_text` already contains."""

    def __init__(self, existing_text: str) -> None:
        self.placeholders: dict[tuple[str, str], str] = {}  # by type and value
        self._recent_keys: list[tuple[str, str]] = []
        self._counts: Counter[str] = Counter()
        for type, number in PLACEHOLDER.findall(existing_text):
            self._counts[type] = max(self._counts[type], int(number))

    def assign_placeholder(self, type: str, value: str, *, is_exact: bool = False) -> str:
        """Return the placeholder of `value`.

        Unless `is_exact`, a part of an earlier value, such as a given name, shares that value's placeholder.
        """
        key = type, value
        if key not in self.placeholders:
            whole_key = None if is_exact else self._find_whole_value(type, value)
            if whole_key is None:
                self._counts[type] += 1
                self._recent_keys = [key, *self._recent_keys[:_MAX_COMPARED_VALUE_COUNT]]
            self.placeholders[key] = (
                self.placeholders[whole_key] if whole_key else f"[{type}_{self._counts[type]}]"
            )
        return self.placeholders[key]

    def _find_whole_value(self, type: str, part: str) -> tuple[str, str] | None:
        for key in self._recent_keys:
            whole_type, whole = key
            if type in NUMBER_TYPES and whole_type in NUMBER_TYPES:
                is_part = part in whole
            elif type == whole_type and type in ("NAME", "ADDRESS", "BIRTH_DATE"):
                is_part = set(part.split()) <= set(whole.split()) or part == whole.replace(" ", "")
            else:
                is_part = False
            if is_part:
                return key
        return None
