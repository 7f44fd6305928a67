"""Find the columns that identify a table's conversations, from their names and from all their cells."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby, islice, pairwise
from operator import itemgetter
from typing import NamedTuple

from turnsense.errors import InputError
from turnsense.formats.row_groups import SeenIds
from turnsense.formats.speakers import get_name_key
from turnsense.formats.tables.columns import PREFIXES, map_fields, normalise_column_name
from turnsense.formats.tables.spool import Spool

_ID_WORD = r"(?:id|identifier|no|nr|num|number|ref|reference|key|uuid|guid|sid|code|idx|index)"
_CONVERSATION_WORD = (
    r"(?:conversation|conv|convo|dialogue|dialog|call|session|chat|thread|transcript|encounter|meeting"
    r"|interaction|contact|ticket|visit|consultation|consult|case|interview|recording|appointment|episode"
    r"|engagement|incident|audio|audiofile|(?<!pro)file|document|doc|room)"
)
_PERSON_WORD = (
    r"(?:patient|pt|pat|customer|cust|client|caller|participant|subject|respondent|member|user|visitor)"
)
_CONVERSATION_ID = re.compile(rf".*{_CONVERSATION_WORD}{_ID_WORD}|{_ID_WORD}{_CONVERSATION_WORD}")
_CONVERSATION_NAME = re.compile(rf"(?:source)?{_CONVERSATION_WORD}(?:name|title|path|url|date)?")
_PERSON = re.compile(
    rf"{_PERSON_WORD}(?:{_ID_WORD}|name|phone|email)?|{_ID_WORD}{_PERSON_WORD}|mrn|nhsnumber"
)
_OTHER_ID = re.compile(rf"(?:account|order|record|study)?{_ID_WORD}|[pc]id")
_ID_SUFFIX = re.compile(r"(?:\b|_)(?i:id)$|[a-z]I[Dd]$|#")  # applies to a name as written
# Columns that describe a turn or a part of a conversation.
_ANNOTATION = re.compile(
    r".*(?:speaker|sender|author|role|topic|section|phase|stage|part|page|segment|chunk|turn|message|"
    r"utterance|line|row|sentiment|emotion|language|lang|label|tag|intent|(?<!cont)act|type|status|channel|"
    r"note|comment|score|confidence|duration|count|length|time|start|end|minute|slot|exchange|question|"
    rf"round|step|category|theme|annotator|coder|split|domain|service|tone|mood)s?{_ID_WORD}?(?:name)?"
)
_MAX_TRACKED_VALUE_COUNT = 20_000
_ID_REMEDY = "Name the id column with --column conversation=NAME, or give --column conversation=none."


class IdColumns(NamedTuple):
    """`primary` names a conversation. `qualifiers` separate conversations that reuse a value of it.

    `is_person` marks a `primary` that may identify a person, who can have several conversations.
    """

    primary: str | None = None
    qualifiers: tuple[str, ...] = ()
    is_person: bool = False


def find_id_columns(table: Spool, fields: Mapping[str, str], timestamp_columns: Collection[str]) -> IdColumns:
    """Return the id columns of `table`, or raise `InputError` if merging its rows would be a guess.

    `fields` maps fields to columns by name alone. `timestamp_columns` give the rows' times of day.
    """
    finder = _IdFinder(table, fields, timestamp_columns)
    has_dialogues = bool(fields.keys() & {"speaker", "start", "turn"} or timestamp_columns)
    people = finder.select_columns(_PERSON) if has_dialogues else []
    if ids := finder.list_conversation_ids(has_dialogues):
        # A number such as a visit's can restart for each file or ticket. An id is taken to be unique.
        others = [] if normalise_column_name(ids[0]).endswith("id") else ids[1:]
        qualifiers = [
            column
            for column in dict.fromkeys([*people, *others])
            if column != ids[0] and _is_reused(table, ids[0], column) and finder.identifies_groups(column)
        ]
        return IdColumns(ids[0], tuple(qualifiers))
    if not has_dialogues:
        return IdColumns()
    varying_people = [column for column in people if _count_values(table, column) > 1]
    only_person = next(
        (column for column in people if column not in varying_people and all(table.read_cells(column))), None
    )
    # The dates of one person's rows separate sessions, so they are not ambiguous.
    column = finder.find_person_id(varying_people) or finder.find_other_id(bool(only_person)) or only_person
    return IdColumns(column, is_person=column is not None)


class _IdFinder:
    def __init__(self, table: Spool, fields: Mapping[str, str], timestamp_columns: Collection[str]) -> None:
        self._table, self._fields = table, fields
        self._speaker = fields.get("speaker")
        used_columns = {*fields.values(), *timestamp_columns}
        self._names = {
            column: normalise_column_name(column)
            for column in table.names
            if column not in used_columns and not column.startswith(PREFIXES)
        }

    def select_columns(self, pattern: re.Pattern[str]) -> list[str]:
        """Return the unused, non-empty columns whose normalised names match `pattern`."""
        matches = [column for column, name in self._names.items() if pattern.fullmatch(name)]
        return [column for column in matches if has_cells(self._table, column)]

    def identifies_groups(self, column: str) -> bool:
        if self._speaker is None:
            return has_repeats(self._table, column)
        return _is_shared_by_speakers(self._table, column, self._speaker)

    def list_conversation_ids(self, has_dialogues: bool) -> list[str]:
        """Return the columns that are named after a conversation, most reliable first."""
        # A number that the first row lacks, such as a ticket's, is more likely a value that a turn mentions.
        ids = [
            column for column in self.select_columns(_CONVERSATION_ID) if next(self._table.read_cells(column))
        ]
        column = self._fields.get("conversation")
        if column and has_cells(self._table, column):
            is_bare_id = normalise_column_name(column) == "id"
            if not is_bare_id or (
                _is_conversation_id(self._table, column, self._speaker)
                and (not ids or has_adjacent_repeats(self._table, column))
            ):
                ids.insert(0, column)
        if has_dialogues:
            ids += filter(self.identifies_groups, self.select_columns(_CONVERSATION_NAME))
        return ids

    def find_person_id(self, columns: Sequence[str]) -> str | None:
        """Return the one of `columns` that names a conversation's customer, and not a turn's author."""
        if column := next(filter(self.identifies_groups, columns), None):
            return column
        for column in columns:
            if self._speaker is None or _count_values(self._table, self._speaker) == 1:
                return column
            if not _is_speaker_attribute(self._table, column, self._speaker):
                raise InputError(
                    f"Column {column!r} has several people for one speaker, who may be in separate "
                    f"conversations. {_ID_REMEDY}"
                )
        return None

    def find_other_id(self, ignores_date: bool) -> str | None:
        """Return a column with an id's name and cells. Raises `InputError` for one with only such cells."""
        table = self._table
        for column in self.select_columns(_OTHER_ID):
            is_filled = next(table.read_cells(column)) and _count_values(table, column) > 1
            if is_filled and not is_row_counter(table, column) and self.identifies_groups(column):
                return column
        for column, name in self._names.items() if self._fields.keys() & {"speaker", "start"} else ():
            is_annotation = _ANNOTATION.fullmatch(name) or (ignores_date and name == "date")
            if not is_annotation and _forms_blocks(table, column, self._speaker):
                if _ID_SUFFIX.search(column):
                    return column
                raise InputError(
                    f"Column {column!r} divides the rows into blocks, which may be separate conversations. "
                    + _ID_REMEDY
                )
        return None


def has_cells(table: Spool, column: str) -> bool:
    return any(table.read_cells(column))


def has_repeats(table: Spool, column: str) -> bool:
    """Return whether a value of `column` covers several rows: by repetition, or with empty cells below."""
    with closing(SeenIds()) as seen_ids:
        return not all(cell and seen_ids.add(cell) for cell in table.read_cells(column))


def has_adjacent_repeats(table: Spool, column: str) -> bool:
    """Return whether `column` repeats a value in the next row, which a column of merged cells never does."""
    return any(cell and cell == next_cell for cell, next_cell in pairwise(table.read_cells(column)))


def is_row_counter(table: Spool, column: str) -> bool:
    """Return whether `column` counts up by 1 and restarts, as turn numbers do."""
    first = previous = None
    for cell in table.read_cells(column):
        if not (cell.isdecimal() and len(cell) < 10):
            return False
        first = int(cell) if first is None else first
        if previous is not None and (int(cell) == previous or int(cell) not in (first, previous + 1)):
            return False
        previous = int(cell)
    return first in (0, 1)


def _is_conversation_id(table: Spool, column: str, speaker: str | None) -> bool:
    """Return whether a column named only `id` identifies conversations, and not rows, turns or speakers."""
    if speaker is None:
        return True
    if not has_repeats(table, column):
        return False
    is_speaker_id = _count_values(table, speaker) > 1 and _is_speaker_attribute(table, column, speaker)
    return not (is_speaker_id or _alternates_speakers(table, column, speaker))


def _alternates_speakers(table: Spool, column: str, speaker: str) -> bool:
    """Return whether `column` is a row counter while the speaker changes between most adjacent rows."""
    if not is_row_counter(table, column):
        return False
    change_count = sum(first != second for first, second in pairwise(table.read_cells(speaker)))
    return change_count * 2 > table.row_count


def _read_filled_cells(table: Spool, column: str) -> Iterator[str]:
    """Yield the cells of `column`, with merged cells filled from above."""
    is_merged = bool(next(table.read_cells(column))) and not has_adjacent_repeats(table, column)
    value = ""
    for cell in table.read_cells(column):
        value = cell or (value if is_merged else "")
        yield value


def _collect_partners(keys: Iterator[str], values: Iterator[str]) -> dict[str, list[str]]:
    """Map each key to its first value and one other, or to that value twice if it repeats with no other."""
    partners: dict[str, list[str]] = {}
    for key, value in zip(keys, values, strict=True):
        if not (key and value):
            continue
        if key not in partners:
            if len(partners) < _MAX_TRACKED_VALUE_COUNT:
                partners[key] = [value]
        elif partners[key][0] == partners[key][-1]:
            partners[key][1:] = [value]
    return partners


def _read_speakers(table: Spool, speaker: str | None) -> Iterator[str]:
    return map(str.casefold, table.read_cells(speaker))


def _is_shared_by_speakers(table: Spool, column: str, speaker: str) -> bool:
    """Return whether the repeated values of `column` often cover two speakers, as an author's id does not."""
    partners = _collect_partners(_read_filled_cells(table, column), _read_speakers(table, speaker))
    repeated = [speakers for speakers in partners.values() if len(speakers) > 1]
    return sum(first != second for first, second in repeated) * 3 > len(repeated)


def _is_speaker_attribute(table: Spool, column: str, speaker: str) -> bool:
    partners = _collect_partners(_read_speakers(table, speaker), table.read_cells(column))
    return all(values[0] == values[-1] for values in partners.values())


def _is_reused(table: Spool, column: str, qualifier: str) -> bool:
    """Return whether a value of `column` occurs with two values of `qualifier`."""
    pairs = zip(_read_filled_cells(table, column), _read_filled_cells(table, qualifier), strict=True)
    with closing(SeenIds()) as seen_values, closing(SeenIds()) as seen_pairs:
        return any(
            seen_pairs.add(repr(pair)) and not seen_values.add(pair[0])
            for pair, _ in groupby(pairs)
            if all(pair)
        )


def _count_values(table: Spool, column: str) -> int:
    """Return the number of distinct values of `column`, up to 2."""
    return len(list(islice(groupby(filter(None, map(get_name_key, table.read_cells(column)))), 2)))


def _forms_blocks(table: Spool, column: str, speaker: str | None) -> bool:
    """Return whether each value of `column` fills one block of rows, mostly with more than one speaker."""
    speakers = _read_speakers(table, speaker) if speaker else map(str, range(table.row_count))
    block_count = dialogue_count = 0
    with closing(SeenIds()) as seen_values:
        for value, block in groupby(zip(table.read_cells(column), speakers, strict=True), itemgetter(0)):
            if not (value and seen_values.add(value)):
                return False
            block_count += 1
            dialogue_count += any(first != second for first, second in pairwise(block))
    return block_count > 1 and dialogue_count * 3 > block_count * 2


def find_named_id_column(header: Sequence[str]) -> str | None:
    """Return the column of `header` whose name is most likely to be a conversation id's."""
    named_column = map_fields(header, {}).get("conversation")
    if named_column and normalise_column_name(named_column) != "id":
        return named_column
    matches = [
        [column for column in header if pattern.fullmatch(normalise_column_name(column))]
        for pattern in (_CONVERSATION_ID, _CONVERSATION_NAME, _PERSON)
    ]
    return next(filter(None, [*matches[0], named_column, *matches[1], *matches[2]]), None)
