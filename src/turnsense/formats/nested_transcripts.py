"""Detect an unknown tool's transcript, which would otherwise be read as one JSON row with one long turn."""

from collections.abc import Iterator, Mapping
from typing import Any

from turnsense.dialogue import Turn
from turnsense.formats.source import Source
from turnsense.formats.tables.columns import map_fields

_MAX_SEARCH_DEPTH = 5
_ROW_FIELDS = frozenset({"speaker", "turn", "intent", "intents", "state", "findings"})


def find_nested_transcript(record: Mapping[str, Any], source: Source) -> str | None:
    """Return the key of `record` under which a list of objects holds its words or turns, if there is one."""
    columns = map_fields(list(record), source.options.columns)
    if source.options.columns or columns.keys() & _ROW_FIELDS or "start" in record:
        return None
    text = record[columns["text"]]
    for key, value in record.items():
        if key not in Turn.__struct_fields__ and key not in columns.values():
            for items in _find_object_lists(value, _MAX_SEARCH_DEPTH):
                if _is_transcript(items, text):
                    return key
    return None


def _find_object_lists(value: Any, depth: int) -> Iterator[list[dict[str, Any]]]:
    if depth and isinstance(value, dict | list):
        if isinstance(value, list) and value and all(isinstance(item, dict | list) for item in value):
            # An item may be a tuple, such as [word, start, end].
            yield [
                item if isinstance(item, dict) else {str(i): field for i, field in enumerate(item)}
                for item in value
            ]
        for child in value.values() if isinstance(value, dict) else value:
            yield from _find_object_lists(child, depth - 1)


def _is_transcript(items: list[dict[str, Any]], text: str) -> bool:
    """Return whether `items` look like timed turns, or one of their keys spells out most of `text`."""
    first = items[0]
    start, end = first.get("start"), first.get("end")
    if (
        isinstance(start, int)
        and isinstance(end, int)
        and end <= len(text)
        and text[start:end] in first.values()
    ):
        return False  # tokens or spans, with character offsets
    if {"text", "speaker", "start"} <= map_fields(list(first), {}).keys():
        return True
    words = set(_split_words(text))
    for key in first:
        item_words = [word for item in items for word in _split_words(item.get(key))]
        if len(words.intersection(item_words)) * 2 > len(words) > 1:
            return True
    return False


def _split_words(value: Any) -> list[str]:
    return [word.strip(".,?!").casefold() for word in value.split()] if isinstance(value, str) else []
