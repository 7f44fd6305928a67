"""Path types and names, and the check that an output is not an input."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import IO, Any, TypeAlias

from turnsense.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]
STANDARD_STREAM = "-"
_MAX_NAME_PREFIX_LENGTH = 40  # characters, so that a derived name stays within 255 bytes


def get_hidden_sibling(path: Path, suffix: str) -> Path:
    """Return a hidden path next to `path` that ends in `suffix` and is the same in every run."""
    digest = sha256(os.fsencode(path.name.casefold())).hexdigest()[:12]
    return path.parent / f".{path.name[:_MAX_NAME_PREFIX_LENGTH]}.{digest}.{suffix}"


@contextmanager
def translate_write_errors(path: PathLike) -> Iterator[None]:
    """Convert an `OSError` into an `InputError` that names the output `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another output path.") from None


def protect_inputs(out: PathLike | None, inputs: Iterable[PathLike | None]) -> None:
    """Raise `InputError` if the output `out` is one of `inputs`, is inside one, or contains one.

    Files are compared by identity, which detects links. `-` is the file that standard input or standard
    output is redirected to, and so is an `out` of None, because such a command prints its result. Standard
    output may be inside an input directory, so pass the files that will be read too.
    """
    output_path = None if out is None or os.fspath(out) == STANDARD_STREAM else Path(out).resolve()
    output_status = _stat_path(output_path) if output_path else _stat_stream(sys.stdout)
    if output_path is None and output_status is None:
        return
    for input_path in inputs:
        if input_path is not None and (overlap := _describe_overlap(output_path, output_status, input_path)):
            subject = f"The output {out}" if output_path else "Standard output"
            raise InputError(f"{subject} {overlap}. Inputs are never written over: choose another path.")


def _describe_overlap(
    output_path: Path | None, output_status: os.stat_result | None, input_path: PathLike
) -> str | None:
    if os.fspath(input_path) == STANDARD_STREAM:
        is_stdin = _is_same_file(output_status, _stat_stream(sys.stdin))
        return "is the file on standard input" if is_stdin else None
    source = Path(input_path)
    if (source_status := _stat_path(source)) is None:
        return None
    if _is_same_file(output_status, source_status):
        return f"is the input {input_path}"
    if _has_ancestor(source.resolve(), output_status):
        return f"contains the input {input_path}"
    if output_path is None or not source.is_dir():
        return None
    if _has_ancestor(output_path, source_status):
        return f"is inside the input directory {input_path}"
    for path, status in _walk_statuses(source):
        is_directory_link = stat.S_ISDIR(status.st_mode) and path.is_symlink()
        if (
            _is_same_file(output_status, status)
            or (is_directory_link and _has_ancestor(output_path, status))
            or (path.is_symlink() and _has_ancestor(path.resolve(), output_status))
        ):
            return f"overlaps {path} in the input directory {input_path}"
    return None


def _walk_statuses(directory: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Yield each entry below `directory` that is not hidden, following links as the readers do."""
    visited_directories = set()
    for parent, directory_names, file_names in os.walk(directory, followlinks=True):
        directory_names[:] = [name for name in directory_names if not name.startswith(".")]
        if (resolved_parent := os.path.realpath(parent)) in visited_directories:
            directory_names.clear()
            continue
        visited_directories.add(resolved_parent)
        for name in (*directory_names, *file_names):
            if not name.startswith(".") and (status := _stat_path(path := Path(parent, name))):
                yield path, status


def _has_ancestor(path: Path, directory_status: os.stat_result | None) -> bool:
    return any(_is_same_file(_stat_path(parent), directory_status) for parent in path.parents)


def _is_same_file(first: os.stat_result | None, second: os.stat_result | None) -> bool:
    return first is not None and second is not None and os.path.samestat(first, second)


def _stat_path(path: Path | int) -> os.stat_result | None:
    """Return the status of a regular file or a directory, and None for a device, a pipe or a missing path."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return status if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode) else None


def _stat_stream(stream: IO[Any] | None) -> os.stat_result | None:
    try:
        return None if stream is None else _stat_path(stream.fileno())
    except (AttributeError, OSError, ValueError):  # an in-memory or closed stream
        return None
