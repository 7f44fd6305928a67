"""Write arbitrary records, such as one for each dialogue, as a table."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from turnsense.errors import InputError
from turnsense.formats.json_records import Json
from turnsense.formats.object_store import ObjectStorePath, resolve_location
from turnsense.formats.tables import delimited
from turnsense.formats.tables.cells import format_cell, format_pairs
from turnsense.formats.tables.export import Cell
from turnsense.formats.tables.spool import Spool, spool_records
from turnsense.formats.target import Target
from turnsense.formats.writer import get_output_format, open_target, protect_existing_output
from turnsense.storage.paths import PathLike

ROW_FORMATS = ("jsonl", "json", "csv", "tsv", "xlsx", "parquet")


def write_rows(
    rows: Iterable[Mapping[str, Any]], path: PathLike | ObjectStorePath, *, format: str | None = None
) -> None:
    """Write `rows` atomically to `path`, or to standard output (`-`), in one of `ROW_FORMATS`.

    The columns are the keys of all rows, in order of first appearance. A list becomes the cell `a; b` and a
    mapping `key=value; key=value`, except in JSON and Parquet. Empty `rows` never replace an existing file.
    """
    location = resolve_location(path)
    format = get_output_format(location, format)
    if format not in ROW_FORMATS:
        raise InputError(f"Rows cannot be written as {format}. Choose one of: {', '.join(ROW_FORMATS)}.")

    def require_rows() -> Iterator[Mapping[str, Any]]:
        row = None
        for row in rows:
            yield row
        if row is None:
            protect_existing_output(location)

    with open_target(location) as target:
        if format in ("jsonl", "json"):
            (target.write_json_lines if format == "jsonl" else target.write_json_list)(require_rows())
            return
        with spool_records((None, row) for row in require_rows()) as table:
            if format == "parquet":
                _write_parquet(table, target)
            elif format == "xlsx":
                from turnsense.formats.tables import workbook

                workbook.write_rows(_format_rows(table), target)
            else:
                delimited.write_rows(_format_rows(table), target, "," if format == "csv" else "\t")


def _format_rows(table: Spool) -> Iterator[list[Cell]]:
    yield list(table.names)
    for _, record in table.read_records():
        yield [_format_value(record.get(name)) for name in table.names]


def _format_value(value: Any) -> Cell:
    if isinstance(value, dict):
        return format_pairs(value.items())
    if isinstance(value, list):
        return "; ".join(map(format_cell, value))
    return value if type(value) in (int, float) else format_cell(value)


def _write_parquet(table: Spool, target: Target) -> None:
    """Give each column the type that all its values have, and otherwise write them as strings."""
    import pyarrow as pa

    from turnsense.formats.tables import parquet

    arrow_types = {
        frozenset([bool]): pa.bool_(),
        frozenset([int]): pa.int64(),
        frozenset([float]): pa.float64(),
        frozenset([int, float]): pa.float64(),
        frozenset([list]): pa.list_(pa.string()),
        frozenset([dict]): pa.map_(pa.string(), pa.string()),
    }
    column_types = {
        name: arrow_types.get(frozenset(map(type, table.read_values(name))) - {type(None)})
        for name in table.names
    }

    def convert_record(record: Json) -> Json:
        return {
            name: format_cell(value) if column_types[name] is None else _stringify_items(value)
            for name, value in record.items()
            if value is not None
        }

    schema = pa.schema(
        {name: pa.string() if arrow_type is None else arrow_type for name, arrow_type in column_types.items()}
    )
    parquet.write_rows((convert_record(record) for _, record in table.read_records()), schema, target)


def _stringify_items(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: None if item is None else format_cell(item) for key, item in value.items()}
    return list(map(format_cell, value)) if isinstance(value, list) else value
