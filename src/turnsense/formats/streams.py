"""Open a file or standard input as bytes, and decompress gzip within the expansion limit."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from turnsense.errors import InputError
from turnsense.formats.limits import check_expansion
from turnsense.formats.object_store import Location

_BUFFER_BYTES = 1 << 16


class _CountingReader(io.RawIOBase):
    """Counts the bytes read from `stream`, and leaves it open. `compressed` is the stream that it decodes."""

    def __init__(self, stream: Any, compressed: "_CountingReader | None" = None) -> None:
        self.byte_count = 0
        self._stream = stream
        self._compressed = compressed

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return not self._compressed and bool(self._stream.seekable())

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self._stream.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        try:
            # read1 returns what a pipe has so far, so a live stream is processed line by line.
            data = self._stream.read1(len(buffer))
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise InputError("The gzip data is damaged or truncated. Copy the file again.") from None
        buffer[: len(data)] = data
        self.byte_count += len(data)
        if self._compressed:
            check_expansion(self._compressed.byte_count, self.byte_count)
        return len(data)


@contextmanager
def open_binary_stream(path: Location | None) -> Iterator["io.BufferedReader[Any]"]:
    """Open the file `path`, or standard input for None."""
    with ExitStack() as stack:
        compressed = _CountingReader(stack.enter_context(path.open("rb")) if path else sys.stdin.buffer)
        stream = io.BufferedReader(compressed, _BUFFER_BYTES)
        if stream.peek(2).startswith(b"\x1f\x8b"):
            stream = io.BufferedReader(
                _CountingReader(gzip.GzipFile(fileobj=stream), compressed), _BUFFER_BYTES
            )
        yield stream
