"""A JSON Lines file in which replacing one line durably takes constant time.

A small file is rewritten atomically. A large one is patched in place: a shorter line is padded with spaces,
and a longer one is moved to the end, leaving spaces that lead the next line. Each patch is first written to
a journal, which is replayed after a crash. Callers serialise access with a lock.
"""

import os
import time
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from turnsense.storage.atomic import write_file_atomically

MIN_PATCHED_FILE_BYTES = 256_000
_MAX_PADDING_BYTES = 1_000_000
_CHECKSUM_BYTES = 4


class Patch(NamedTuple):
    offset: int
    old: bytes  # shorter than `new` if the patch extends the file
    new: bytes


class _Line(NamedTuple):
    offset: int
    size: int  # including the padding and the newline


class LineFile:
    def __init__(self, path: Path, journal_path: Path) -> None:
        self.path = path
        self.padding_size = 0  # bytes of padding written since the last `rewrite`
        self._journal_path = journal_path
        self._lines: dict[str, _Line] | None = None  # None if the layout cannot be patched
        self._version: object = None

    def read_version(self) -> object:
        """Return a value that changes whenever the file does, after completing an interrupted patch."""
        self._replay_journal()
        if not self.path.exists():
            return b""
        status = self.path.stat()
        if status.st_size < MIN_PATCHED_FILE_BYTES:
            return self.path.read_bytes()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def is_current(self, version: object) -> bool:
        return version == self._version

    def index_lines(self, keys: Sequence[str], version: object) -> None:
        """Record that the records of the file at `version` have `keys`, in order."""
        self._lines, self._version = None, version
        if isinstance(version, bytes):
            return
        lines, offset = [], 0
        with self.path.open("rb") as file:
            for line in file:
                if content := line.strip():
                    if not (content.startswith(b"{") and content.endswith(b"}") and line.endswith(b"\n")):
                        return
                    lines.append(_Line(offset, len(line)))
                offset += len(line)
        if len(lines) == len(keys):
            self._lines = dict(zip(keys, lines, strict=True))

    def rewrite(self, records: Mapping[str, bytes]) -> None:
        """Replace the file atomically with `records`, which have no newlines."""
        with write_file_atomically(self.path, private=not self.path.exists()) as file:
            file.writelines(record + b"\n" for record in records.values())
        self.padding_size = 0
        self._mark_modified()
        self.index_lines(list(records), self._version)

    def try_patch(self, key: str, record: bytes | None, *, can_move: bool) -> bool:
        """Replace, append or (with None) remove one record. Return False if `rewrite` is needed instead."""
        if self._lines is None or self.padding_size > _MAX_PADDING_BYTES:
            return False
        with self.path.open("r+b") as file:
            file_size = file.seek(0, os.SEEK_END)
            old_line = self._lines.get(key, _Line(file_size, 0))
            file.seek(old_line.offset)
            old_bytes = file.read(old_line.size)
            erasure = Patch(old_line.offset, old_bytes, b" " * old_line.size)
            if record is not None and (len(record) < old_line.size or sum(old_line) == file_size):
                patches = [Patch(old_line.offset, old_bytes, record.ljust(old_line.size - 1) + b"\n")]
            elif not can_move:
                return False
            else:
                patches = [erasure] if record is None else [Patch(file_size, b"", record + b"\n"), erasure]
            self._write_journal(patches)
        self._commit_patches(patches, file_size)
        if record is None:
            self._lines.pop(key, None)
        else:
            self._lines[key] = _Line(patches[0].offset, len(patches[0].new))
        self.padding_size += sum(len(patch.new) - len(patch.new.rstrip(b" \n")) for patch in patches)
        self._mark_modified()
        return True

    def _commit_patches(self, patches: Sequence[Patch], file_size: int) -> None:
        try:
            with self.path.open("r+b") as file:
                _write_patches(file, patches)
        except OSError:  # such as a full disk
            with self.path.open("r+b") as file:
                file.truncate(file_size)
                _write_patches(file, [Patch(offset, new, old) for offset, old, new in patches])
            self._journal_path.write_bytes(b"")
            raise
        self._journal_path.write_bytes(b"")

    def _mark_modified(self) -> None:
        # The kernel's timestamps have a granularity of milliseconds. A precise one differs from that of any
        # later write, so a quick edit that keeps the size is still detected.
        with suppress(OSError):
            os.utime(self.path, ns=(time.time_ns(),) * 2)
        self._version = self.read_version()

    def _write_journal(self, patches: Sequence[Patch]) -> None:
        data = msgspec.msgpack.encode(patches)
        with open(self._journal_path, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(zlib.crc32(data).to_bytes(_CHECKSUM_BYTES) + data)
            file.flush()
            os.fsync(file.fileno())

    def _replay_journal(self) -> None:
        if not self._journal_path.exists() or not (journal := self._journal_path.read_bytes()):
            return
        checksum, data = journal[:_CHECKSUM_BYTES], journal[_CHECKSUM_BYTES:]
        if data and checksum == zlib.crc32(data).to_bytes(_CHECKSUM_BYTES) and self.path.exists():
            patches = msgspec.msgpack.decode(data, type=list[Patch])
            with self.path.open("r+b") as file:
                if all(_is_partially_applied(file, patch) for patch in patches):
                    _write_patches(file, patches)
        self._journal_path.write_bytes(b"")


def _write_patches(file: BinaryIO, patches: Sequence[Patch]) -> None:
    for patch in patches:
        file.seek(patch.offset)
        file.write(patch.new)
    file.flush()
    os.fsync(file.fileno())


def _is_partially_applied(file: BinaryIO, patch: Patch) -> bool:
    """Return whether each byte is the old or the new one. If not, the file was edited after the crash."""
    if file.seek(0, os.SEEK_END) < patch.offset + len(patch.old):
        return False
    file.seek(patch.offset)
    old_bytes = patch.old.ljust(len(patch.new), b"\0")  # unwritten blocks at the end read as zeros
    triples = zip(file.read(len(patch.new)), old_bytes, patch.new, strict=False)
    return all(actual in (old, new) for actual, old, new in triples)
