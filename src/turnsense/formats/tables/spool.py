"""Store a table by column in a temporary file, so that it can be scanned repeatedly in bounded memory."""

import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import IO, Any

import msgspec

from turnsense.chunks import split_into_chunks
from turnsense.formats.json_records import Json
from turnsense.formats.source import SourceLocation
from turnsense.formats.tables.cells import format_cell

_BATCH_SIZE = 1_000_000  # in characters
_CELL_OVERHEAD = 50  # added to the size of each cell
_MAX_MEMORY_BYTES = 4_000_000

_Extent = tuple[int, int]  # an offset and a length in the file


class Spool:
    """`names` are the table's columns in order of first appearance. A missing cell is None."""

    def __init__(self, records: Iterable[tuple[SourceLocation, Mapping[str, Any]]], file: IO[bytes]) -> None:
        self.row_count = 0
        self._file = file
        self._batches: list[tuple[int, _Extent, dict[str, _Extent]]] = []
        for batch in split_into_chunks(records, lambda item: estimate_size(item[1]), _BATCH_SIZE):
            locations, rows = zip(*batch, strict=True)
            names = dict.fromkeys(chain.from_iterable(rows))
            extents = {name: self._write_column([row.get(name) for row in rows]) for name in names}
            self._batches.append((len(rows), self._write_column(locations), extents))
            self.row_count += len(rows)
        self.names = list(dict.fromkeys(name for _, _, extents in self._batches for name in extents))

    def read_values(self, name: str | None) -> Iterator[Any]:
        for row_count, _, extents in self._batches:
            yield from self._read_column(extents[name]) if name in extents else [None] * row_count

    def read_cells(self, name: str | None) -> Iterator[str]:
        """Yield the column `name` as stripped text. A column that does not exist has empty cells."""
        return map(str.strip, map(format_cell, self.read_values(name)))

    def read_records(self) -> Iterator[tuple[SourceLocation, Json]]:
        for _, location_extent, extents in self._batches:
            columns = map(self._read_column, extents.values())
            for location, *cells in zip(self._read_column(location_extent), *columns, strict=True):
                yield location, dict(zip(extents, cells, strict=True))

    def _write_column(self, values: object) -> _Extent:
        offset = self._file.seek(0, os.SEEK_END)
        return offset, self._file.write(zlib.compress(msgspec.json.encode(values), 1))

    def _read_column(self, extent: _Extent) -> Any:
        self._file.seek(extent[0])
        return msgspec.json.decode(zlib.decompress(self._file.read(extent[1])))


@contextmanager
def spool_records(records: Iterable[tuple[SourceLocation, Mapping[str, Any]]]) -> Iterator[Spool]:
    with tempfile.SpooledTemporaryFile(_MAX_MEMORY_BYTES) as file:
        yield Spool(records, file)


def estimate_size(record: Mapping[str, Any]) -> int:
    return sum([len(cell) for cell in record.values() if type(cell) is str]) + _CELL_OVERHEAD * len(record)
