"""Give each row of a table its conversation id, and fill an empty one only where that is unambiguous."""

from collections.abc import Iterable, Iterator

from turnsense.formats.json_records import Json
from turnsense.formats.limits import MAX_TURNS
from turnsense.formats.source import SourceLocation
from turnsense.formats.tables.cells import format_cell
from turnsense.formats.tables.conversation_ids import IdColumns, has_adjacent_repeats
from turnsense.formats.tables.spool import Spool

_QUALIFIER_SEPARATOR = "/"


def assign_ids(table: Spool, id_columns: IdColumns) -> Iterator[tuple[SourceLocation, str | None, Json]]:
    """Yield (location, id, record) for each row. The id is "" if `table` has no id column.

    An empty id continues the conversation above if the column has merged cells, or if the next id is the
    same. Otherwise the row's id is None.
    """
    if id_columns.primary is None:
        yield from ((location, "", record) for location, record in table.read_records())
        return
    is_merged = not has_adjacent_repeats(table, id_columns.primary)
    columns = [*id_columns.qualifiers, id_columns.primary]
    values = [""] * len(columns)
    id = None
    pending_rows: list[tuple[SourceLocation, Json]] = []  # rows with an empty id, until the next id is read
    for location, record in table.read_records():
        cells = [format_cell(record.get(column)).strip() for column in columns]
        previous_id = id
        if cells != values:
            values = [cell or value for cell, value in zip(cells, values, strict=True)]
            id = _QUALIFIER_SEPARATOR.join(filter(None, values)) if values[-1] else None
        if pending_rows and (cells[-1] or len(pending_rows) > MAX_TURNS):
            yield from _label_rows(pending_rows, id if cells[-1] and id == previous_id else None)
            pending_rows.clear()
        if cells[-1] or is_merged:
            yield location, id, record
        else:
            pending_rows.append((location, record))
    yield from _label_rows(pending_rows, None)


def _label_rows(
    rows: Iterable[tuple[SourceLocation, Json]], id: str | None
) -> Iterator[tuple[SourceLocation, str | None, Json]]:
    return ((location, id, record) for location, record in rows)
