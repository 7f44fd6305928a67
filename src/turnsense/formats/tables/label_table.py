"""Read a table of dialogue labels that is keyed by conversation id, such as a CRM export."""

from collections.abc import Iterator, Sequence
from functools import partial

from turnsense.errors import InputError
from turnsense.formats.catalogue import READERS, get_format_by_suffix
from turnsense.formats.json_records import Json, decode_json
from turnsense.formats.object_store import ObjectStorePath, resolve_location
from turnsense.formats.source import Options, Source, SourceLocation, open_source
from turnsense.formats.tables.cells import format_cell, is_missing_label
from turnsense.formats.tables.columns import map_fields
from turnsense.formats.tables.conversation_ids import find_named_id_column
from turnsense.formats.tables.delimited import detect_delimiter, read_rows
from turnsense.formats.tables.header import read_records
from turnsense.storage.paths import PathLike


def read_label_table(
    path: PathLike | ObjectStorePath, id_column: str | None = None
) -> dict[str, dict[str, str]]:
    """Return each id's non-empty cells by column, from a CSV, TSV, .xlsx, Parquet, JSON or JSON Lines file.

    The id column is found by its name unless `id_column` is given. An id may repeat if its cells agree.
    """
    labels_by_id: dict[str, dict[str, str]] = {}
    with open_source(resolve_location(path), None, Options()) as source:
        for location, record in _read_records(source, id_column):
            if (column := _find_id_column(list(record), id_column)) is None:
                raise InputError(
                    f"No column is called {id_column or 'id, conversation_id or call_id'}. "
                    f"The columns are {list(record)[:30]}. Rename the column that has the conversation ids."
                )
            cells = {name: cell for name, value in record.items() if (cell := format_cell(value).strip())}
            if (id := cells.pop(column, None)) is None:
                raise source.create_error(
                    location, f"Column {column!r} is empty. Fill in the id, or delete the row."
                )
            labels = labels_by_id.setdefault(id, {})
            for name, cell in cells.items():
                if not is_missing_label(cell) and labels.setdefault(name, cell) != cell:
                    raise source.create_error(
                        location,
                        f"The id {id!r} has another value of {name!r} in an earlier row. Keep one row.",
                    )
    return labels_by_id


def _find_id_column(header: Sequence[str], id_column: str | None) -> str | None:
    if id_column:
        return map_fields(header, {"conversation": id_column}).get("conversation")
    return find_named_id_column(header)


def _count_id_columns(cells: Sequence[str], id_column: str | None) -> int:
    return int(_find_id_column(cells, id_column) is not None)


def _read_records(source: Source, id_column: str | None) -> Iterator[tuple[SourceLocation, Json]]:
    format = get_format_by_suffix(source.suffix or "", READERS)
    count = partial(_count_id_columns, id_column=id_column)
    if format == "parquet":
        READERS[format].load()  # raises if the extra is not installed
        from turnsense.formats.tables.parquet import open_parquet_file, read_parquet_records

        with open_parquet_file(source) as file:
            null_row = dict.fromkeys(file.schema_arrow.names)
            yield from (
                (location, null_row | record) for location, record in read_parquet_records(file, source)
            )
    elif format == "xlsx":
        from turnsense.formats.tables.workbook import open_workbook, read_sheet_rows

        with open_workbook(source) as workbook:
            for sheet in [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"][:1]:
                yield from read_records(read_sheet_rows(sheet), source, count)
    elif format == "jsonl":
        for number, line in enumerate(
            source.read_text().split("\n") if source.suffix != ".json" else [source.read_text()], 1
        ):
            with source.locate_errors(number):
                value = decode_json(line) if line.strip() else []
                for record in value if isinstance(value, list) else [value]:
                    if not isinstance(record, dict):
                        raise InputError("Expected a JSON object, in braces.")
                    yield number, record
    else:
        yield from read_records(read_rows(source, detect_delimiter(source, count)), source, count)
