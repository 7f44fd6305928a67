"""Replace the words of a JSON value with references to the visible cells that contain them.

`turnsense_details` is stored this way, so a word that a user deletes from the visible cells is no longer in
the file. A reference is `§CELL:START:END;`, with a fourth number if the letter case differs: a bit mask of
the upper-case characters. CELL indexes a list of (row index or None for the same row, column, cell length).
Only the length detects an edit, because a checksum would let a reader confirm a guess at a deleted name.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

Cells: TypeAlias = Mapping[str, str]  # one row's visible cells by column
CellKey: TypeAlias = tuple[int | None, str]
CellEntry: TypeAlias = tuple[int | None, str, int]

UNRESOLVED = object()  # replaces a value that refers to an edited or deleted cell

_WORD = re.compile(r"[^\W_]{2,}|[^\W\x00-\x7f]")
_TOKEN = re.compile(rf"§|{_WORD.pattern}")
_REFERENCE = re.compile(r"§(?:§|(\d{1,9}):(\d{1,9}):(\d{1,9})(?::([0-9a-f]+))?;)")
_INTEGER_PREFIX = "§#"
_MAX_SCAN_LENGTH = 1_000  # of a cell, for a whole value; beyond it, the word index is faster
_MIN_REFERENCED_INTEGER = 100  # smaller ones identify nobody, and often match a cell by chance


class ReferenceEncoder:
    """Encodes the values of one row. `cell_entries` grows with the cells that they refer to."""

    def __init__(self, rows: Sequence[Cells], row_index: int) -> None:
        self.cell_entries: dict[CellEntry, int] = {}
        self._rows = rows
        self._row_index = row_index
        self._word_indices: dict[tuple[CellKey, ...], dict[str, tuple[CellKey, int]]] = {}

    def encode_value(self, value: Any, sources: tuple[CellKey, ...]) -> Any:
        """Return a string or an integer with its words replaced by references to `sources`."""
        if isinstance(value, str):
            if len(value) > 1 and (start := self._get_cell(sources[0]).find(value, 0, _MAX_SCAN_LENGTH)) >= 0:
                return self._format_reference(sources[0], start, start + len(value))
            return _TOKEN.sub(lambda match: self._encode_word(match[0], sources), value)
        if type(value) is int and abs(value) >= _MIN_REFERENCED_INTEGER:
            encoded = self.encode_value(str(value), sources)
            return value if encoded == str(value) else _INTEGER_PREFIX + encoded
        return value

    def _encode_word(self, word: str, sources: tuple[CellKey, ...]) -> str:
        if word == "§":
            return "§§"
        if (position := self._find_word(word, sources)) is None:
            return word
        key, start = position
        end = start + len(word)
        if (source_word := self._get_cell(key)[start:end]) == word:
            return self._format_reference(key, start, end)
        case_mask = sum(character.isupper() << index for index, character in enumerate(word))
        if _apply_case(source_word, case_mask) != word:
            return word
        return self._format_reference(key, start, end, f":{case_mask:x}")

    def _format_reference(self, key: CellKey, start: int, end: int, suffix: str = "") -> str:
        cell_index = self.cell_entries.setdefault((*key, len(self._get_cell(key))), len(self.cell_entries))
        return f"§{cell_index}:{start}:{end}{suffix};"

    def _find_word(self, word: str, sources: tuple[CellKey, ...]) -> tuple[CellKey, int] | None:
        if (words := self._word_indices.get(sources)) is None:
            words = self._word_indices[sources] = {
                match[0].lower(): (key, match.start())
                for key in reversed(sources)
                for match in _WORD.finditer(self._get_cell(key))
            }
        if word.lower() in words or word.isascii():
            return words.get(word.lower())
        # Chinese and Japanese have no spaces, so a word can be part of a longer run of characters.
        starts = ((key, self._get_cell(key).find(word)) for key in sources)
        return next(((key, start) for key, start in starts if start >= 0), None)

    def _get_cell(self, key: CellKey) -> str:
        return self._rows[self._row_index if key[0] is None else key[0]].get(key[1], "")


def escape_text(text: str) -> str:
    return text.replace("§", "§§")


def resolve_references(
    value: Any, entries: Sequence[CellEntry], row: Cells, rows_by_index: Mapping[int | None, Cells]
) -> tuple[Any, bool]:
    """Return `value` with its references resolved, and whether no string became `UNRESOLVED`."""
    is_complete = True
    cells = []
    for row_index, column, length in entries:
        cell = (row if row_index is None else rows_by_index.get(row_index, {})).get(column, "")
        cells.append(cell if len(cell) == length else None)

    def resolve_match(match: re.Match[str]) -> str:
        if match[1] is None:
            return "§"
        if (cell := cells[int(match[1])]) is None:
            raise LookupError
        word = cell[int(match[2]) : int(match[3])]
        return word if match[4] is None else _apply_case(word, int(match[4], 16))

    def resolve_value(item: Any) -> Any:
        nonlocal is_complete
        if type(item) is dict:
            return {key: resolve_value(child) for key, child in item.items()}
        if type(item) is list:
            return list(map(resolve_value, item))
        if type(item) is not str or "§" not in item:
            return item
        try:
            text = _REFERENCE.sub(resolve_match, item.removeprefix(_INTEGER_PREFIX))
            return int(text) if item.startswith(_INTEGER_PREFIX) else text
        except (LookupError, ValueError):
            is_complete = False
            return UNRESOLVED

    return resolve_value(value), is_complete


def is_resolved(value: Any) -> bool:
    children: Iterable[Any] = (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    )
    return value is not UNRESOLVED and all(map(is_resolved, children))


def _apply_case(word: str, case_mask: int) -> str:
    return "".join(
        character.upper() if case_mask >> index & 1 else character.lower()
        for index, character in enumerate(word)
    )
