"""Paths for URIs such as s3://bucket/calls.parquet, with the subset of `Path` that turnsense uses."""

import io
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

from turnsense.errors import InputError
from turnsense.extras import require_extra
from turnsense.storage.atomic import write_file_atomically
from turnsense.storage.paths import PathLike, protect_inputs

# `Path` collapses the two slashes of a URI into one.
_URI = re.compile(r"(s3|gs|gcs|abfss?|hdfs|file):/+(.*)", re.IGNORECASE)
_READ_BUFFER_BYTES = 1 << 22  # each read is a request


@dataclass(frozen=True)
class ObjectStorePath:
    filesystem: Any
    scheme: str
    key: str
    size: int = 0  # in bytes; set only by `walk`

    def __str__(self) -> str:
        """Return the URI without its options and credentials."""
        return f"{self.scheme}://{self.key}"

    def __truediv__(self, name: str) -> "ObjectStorePath":
        return replace(self, key=f"{self.key}/{name}")

    @property
    def name(self) -> str:
        return PurePosixPath(self.key).name

    def with_name(self, name: str) -> "ObjectStorePath":
        return replace(self, key=self.key.removesuffix(self.name) + name)

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def is_file(self) -> bool:
        return bool(self.filesystem.get_file_info(self.key).is_file)

    def is_dir(self) -> bool:
        return bool(self.filesystem.get_file_info(self.key).type.name == "Directory")

    def iterdir(self) -> list["ObjectStorePath"]:
        return [replace(self, key=info.path) for info in self._list_file_infos(recursive=False)]

    def walk(self) -> list["ObjectStorePath"]:
        """Return this file, or all files below this directory in the order of a local directory walk."""
        own_info = self.filesystem.get_file_info(self.key)
        infos = [own_info] if own_info.is_file else self._list_file_infos(recursive=True)
        files = [replace(self, key=info.path, size=info.size) for info in infos if info.is_file]
        return sorted(files, key=lambda file: file.key.split("/"))

    def open(self, mode: str = "rb") -> Any:
        return io.BufferedReader(self.filesystem.open_input_file(self.key), _READ_BUFFER_BYTES)

    def unlink(self) -> None:
        self.filesystem.delete_file(self.key)

    def rmdir(self) -> None:
        self.filesystem.delete_dir(self.key)

    def _list_file_infos(self, *, recursive: bool) -> Any:
        from pyarrow.fs import FileSelector

        return self.filesystem.get_file_info(FileSelector(self.key, recursive=recursive))


Location: TypeAlias = Path | ObjectStorePath


def resolve_location(path: PathLike | ObjectStorePath) -> Location:
    if isinstance(path, ObjectStorePath):
        return path
    if not (match := _URI.fullmatch(os.fspath(path))):
        return Path(path)
    scheme = match[1].lower()
    require_extra("ray", f"A path that starts with {scheme}://", "pyarrow")
    from pyarrow.fs import FileSystem

    try:
        filesystem, key = FileSystem.from_uri(f"{scheme}://{'/' * (scheme == 'file')}{match[2]}")
    except ValueError:  # its message contains the URI, with any credentials
        raise InputError(
            f"A path is not a valid {scheme}:// URI. Check its options, and write a space as %20."
        ) from None
    return ObjectStorePath(filesystem, scheme, key.rstrip("/"))


def protect_input_locations(
    out: PathLike | ObjectStorePath | None, inputs: Iterable[PathLike | ObjectStorePath]
) -> None:
    """Apply `protect_inputs` to local paths and to object store URIs."""
    sources = [_get_canonical_path(path) for path in inputs]
    target = None if out is None else _get_canonical_path(out)
    if not isinstance(target, str):
        protect_inputs(target, [source for source in sources if isinstance(source, Path)])
        return
    for source in sources:
        if out and isinstance(source, str) and (source.startswith(target) or target.startswith(source)):
            raise InputError(
                f"The output {resolve_location(out)} is an input, is inside one or contains one. "
                "Inputs are never written over: choose another path."
            )


def _get_canonical_path(path: PathLike | ObjectStorePath) -> Path | str:
    """Return a local `Path`, or a string that identifies an object and is a prefix of those below it."""
    if isinstance(location := resolve_location(path), Path):
        return location
    if location.scheme == "file":
        return Path(location.key)
    return f"{location.filesystem.type_name}:{location.key}/"


def write_location_atomically(location: Location) -> AbstractContextManager[Any]:
    """Apply `write_file_atomically` to a local path or to an object store URI."""
    if isinstance(location, ObjectStorePath) and location.scheme != "file":
        return _write_object_atomically(location)
    return write_file_atomically(location if isinstance(location, Path) else location.key)


@contextmanager
def _write_object_atomically(location: ObjectStorePath) -> Iterator[Any]:
    if location.is_dir():
        raise InputError(f"{location} is a directory. Give the name of a file to write.")
    # Closing a stream commits what was written, even after an error, so it goes to a temporary object.
    temporary = location.with_name(f".{location.name}.{secrets.token_hex(6)}.part")
    try:
        with location.filesystem.open_output_stream(temporary.key, compression=None) as stream:
            yield stream
    except BaseException:
        with suppress(OSError):
            temporary.unlink()
        raise
    try:
        _move_object(temporary, location)
    except OSError as error:
        raise InputError(
            f"Cannot write {location}: {error}. The complete output is in {temporary}."
        ) from None


def _move_object(source: ObjectStorePath, destination: ObjectStorePath) -> None:
    try:
        source.filesystem.move(source.key, destination.key)
    except NotImplementedError:  # Azure Blob Storage without a hierarchical namespace
        source.filesystem.copy_file(source.key, destination.key)
        source.unlink()
