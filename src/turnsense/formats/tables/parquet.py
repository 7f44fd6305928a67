"""Parquet: turnsense's own typed rows, a plain table of turns, or a row per conversation."""

import datetime
import decimal
import math
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from turnsense.chunks import split_into_chunks
from turnsense.dialogue import Dialogue
from turnsense.errors import InputError
from turnsense.formats.json_records import Json, Records, read_by_shape
from turnsense.formats.limits import check_expansion
from turnsense.formats.row_groups import SeenIds, group_rows_by_dialogue
from turnsense.formats.source import Source, SourceLocation
from turnsense.formats.tables.cells import format_cell
from turnsense.formats.tables.columns import DETAILS_COLUMN, DIALOGUE_LABELS_PREFIX, META_PREFIX
from turnsense.formats.tables.export import convert_dialogues
from turnsense.formats.tables.spool import estimate_size
from turnsense.formats.tables.table_reader import read_table
from turnsense.formats.tables.task_cells import decode_task_cells, list_task_keys
from turnsense.formats.tables.typed_rows import SCHEMA, format_typed_rows, parse_typed_rows
from turnsense.formats.target import Target

FORMAT = 2  # format 1 has fewer columns, and details without references
_FORMAT_KEY = b"turnsense.format"
_BATCH_ROW_COUNT = 1_000  # rows that exist as Python objects at a time
_ROW_GROUP_BYTES = 16_000_000  # uncompressed
_CONVERSATION_COLUMNS = ("turns", "messages", "conversations", "conversation")


def write(dialogues: Iterable[Dialogue], target: Target) -> None:
    task_keys = [key for key in list_task_keys() if key not in SCHEMA.names]
    schema = pa.schema([*SCHEMA, *((key, pa.string()) for key in task_keys)], {_FORMAT_KEY: str(FORMAT)})
    with closing(SeenIds()) as seen_ids:
        rows = (
            row | {key: (row["extra"] or {}).pop(key, None) for key in task_keys}
            for number, (dialogue, foreign_keys) in enumerate(convert_dialogues(dialogues, target), 1)
            for row in format_typed_rows(dialogue, foreign_keys, seen_ids, number)
        )
        write_rows(rows, schema, target)


def write_rows(rows: Iterable[Json], schema: Any, target: Target) -> None:
    with pq.ParquetWriter(target.file, schema, compression="zstd") as writer:
        chunks = split_into_chunks(rows, lambda _: 1, _BATCH_ROW_COUNT)
        batches = (_create_batch(chunk, schema) for chunk in chunks)
        for row_group in split_into_chunks(batches, lambda batch: batch.nbytes, _ROW_GROUP_BYTES):
            writer.write_table(pa.Table.from_batches(row_group))


def _create_batch(rows: list[Json], schema: Any) -> Any:
    try:
        return pa.RecordBatch.from_pylist(rows, schema)
    except (OverflowError, pa.ArrowInvalid):
        raise InputError("A number is too large for Parquet. Correct it, or write JSON Lines.") from None


def read(source: Source) -> Iterator[Dialogue]:
    with open_parquet_file(source) as file:
        schema = file.schema_arrow
        version = (schema.metadata or {}).get(_FORMAT_KEY, b"0")
        if not version.isdigit() or int(version) > FORMAT:
            raise InputError(
                f"The file has a later format than {FORMAT}, which this release reads. Upgrade turnsense."
            )
        list_columns = {field.name for field in schema if _is_list(field.type)}
        records = read_parquet_records(file, source)
        if DETAILS_COLUMN in schema.names and "slots" in list_columns:
            yield from decode_task_cells(_read_typed_rows(records, schema.names, source))
        elif list_columns.intersection(_CONVERSATION_COLUMNS) and "text" not in source.options.columns:
            yield from read_by_shape(records, source)
        else:
            null_row = dict.fromkeys(schema.names)
            rows = ((location, _flatten_mappings(null_row | record)) for location, record in records)
            yield from read_table(rows, source, source.id)


@contextmanager
def open_parquet_file(source: Source) -> Iterator[Any]:
    with ExitStack() as stack:
        file: Any = source.binary
        if not file.seekable():  # the metadata is at the end
            file = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(source.binary, file)
        try:
            yield pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        except pa.ArrowException:
            raise InputError("This is not a valid Parquet file. Copy or export it again.") from None


def _is_list(arrow_type: Any) -> bool:
    return bool(pa.types.is_list(arrow_type) or pa.types.is_large_list(arrow_type))


def _read_typed_rows(records: Records, columns: list[str], source: Source) -> Iterator[Dialogue]:
    rows = (
        (location, format_cell(record.get("conversation_id")), estimate_size(record), (location, record))
        for location, record in records
    )
    for id_cell, group in group_rows_by_dialogue(rows, source):
        with source.locate_errors(f"conversation {id_cell!r}"):
            yield from parse_typed_rows(id_cell, group, columns, source)


def _flatten_mappings(row: Json) -> Json:
    """Expand a struct or map called `meta` or `dialogue_labels` into a column for each key."""
    for prefix in (META_PREFIX, DIALOGUE_LABELS_PREFIX):
        if isinstance(row.get(column := prefix.removesuffix(".")), dict):
            row |= {prefix + key: value for key, value in row.pop(column).items()}
    return row


def read_parquet_records(file: Any, source: Source) -> Iterator[tuple[SourceLocation, Json]]:
    """Yield the rows of `file` in their JSON form, without nulls."""
    for group in map(file.metadata.row_group, range(file.num_row_groups)):
        compressed_size = sum(group.column(index).total_compressed_size for index in range(group.num_columns))
        check_expansion(compressed_size, group.total_byte_size)
    names = []
    for field in file.schema_arrow:
        if _is_binary(field.type):  # usually audio
            source.notes[f"Column {field.name[:40]!r} is omitted: it has bytes, not text."] = 1
        elif not field.name.startswith("__index_level_"):  # pandas' row labels
            names.append(field.name)
    row_number = 0
    for batch in file.iter_batches(_BATCH_ROW_COUNT, columns=names, use_threads=False):
        columns = {
            name: _convert_column(column)
            for name, column in zip(batch.schema.names, batch.columns, strict=True)
            if column.null_count < len(column)
        }
        for cells in zip(*columns.values(), strict=True):
            row_number += 1
            yield (
                f"row {row_number}",
                {name: cell for name, cell in zip(columns, cells, strict=True) if cell is not None},
            )


def _is_binary(arrow_type: Any) -> bool:
    child_types = (arrow_type.field(index).type for index in range(arrow_type.num_fields))
    return "binary" in str(arrow_type).partition("<")[0] or any(map(_is_binary, child_types))


def _convert_column(column: Any) -> list[Any]:
    arrow_type = column.type
    if pa.types.is_timestamp(arrow_type) and arrow_type.unit == "ns":  # Python's datetime has microseconds
        column = column.cast(pa.timestamp("us", arrow_type.tz), safe=False)
    try:
        values: list[Any] = column.to_pylist(maps_as_pydicts="strict")
    except (KeyError, OverflowError, ValueError):
        raise InputError("A map repeats a key, or a text or time is not valid. Export it again.") from None
    return (
        values
        if pa.types.is_string(arrow_type) or pa.types.is_integer(arrow_type)
        else list(map(_convert_value, values))
    )


def _convert_value(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        # pandas has NaN for null, and then converts a column of integers to floats.
        return None if math.isnan(value) else int(value) if value.is_integer() else value
    if isinstance(value, dict):
        return {
            str(key): converted
            for key, item in value.items()
            if (converted := _convert_value(item)) is not None
        }
    if isinstance(value, list):
        return list(map(_convert_value, value))
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, decimal.Decimal):
        return int(value) if value == int(value) else float(value)
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)
