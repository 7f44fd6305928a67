"""Write files and directories so that a failed or killed run leaves the previous content intact.

A temporary path is derived from its output's name and is locked while in use. The next writer of that output
therefore finds and deletes what a killed one left.
"""

import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from turnsense.errors import InputError
from turnsense.storage.locks import hold_lock
from turnsense.storage.paths import PathLike, get_hidden_sibling, translate_write_errors
from turnsense.storage.permissions import restrict_to_owner

OwnedFileLister: TypeAlias = Callable[[Path], Collection[str]]

# The entries that `replace_owned_files` creates in its directory.
_LOCK_NAME = ".turnsense.lock"
_STAGING_NAME = ".turnsense.part"
_COMMITTED_NAME = ".turnsense.commit"
_OBSOLETE_NAME = ".obsolete"  # in the staging directory: an empty file for each name to delete
_SYSTEM_FILE_NAMES = frozenset({".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"})


@contextmanager
def write_file_atomically(path: PathLike, *, private: bool = False) -> Iterator[BinaryIO]:
    """Yield an open binary file that replaces `path` when the block ends without an error.

    An existing file keeps its permissions, and a new one follows the umask. With `private`, only the owner
    has access. Raises `InputError` if another run is writing `path`.
    """
    if Path(path).is_dir():
        raise InputError(f"{path} is a directory. Give the name of a file to write.")
    if Path(path).exists() and not Path(path).is_file():
        # A device or a pipe, such as /dev/null, must be written to and not replaced.
        with Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    with _reserve_temporary_path(target, path) as temporary_path:
        with translate_write_errors(path):
            file = temporary_path.open("xb")
        with file:
            _copy_permissions(target, temporary_path)
            if private:
                restrict_to_owner(temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        with translate_write_errors(path):
            temporary_path.replace(target)
        _sync_path(target.parent)


@contextmanager
def write_directory_atomically(path: PathLike) -> Iterator[Path]:
    """Yield an empty directory that replaces `path` and all its content when the block ends without an error.

    This is for caches and other directories that only turnsense writes. Use `replace_owned_files` for a
    directory that the user names.
    """
    _require_directory_path(path)
    target = Path(path).resolve()
    backup_path = get_hidden_sibling(target, "old.part")
    with _reserve_temporary_path(target, path) as temporary_path:
        with translate_write_errors(path):
            _resolve_backup(backup_path, target)
            temporary_path.mkdir()
        _copy_permissions(target, temporary_path)
        yield temporary_path
        with translate_write_errors(path):
            try:
                # No portable system call swaps two directories.
                if target.exists():
                    target.rename(backup_path)
                temporary_path.rename(target)
            finally:
                _resolve_backup(backup_path, target)


@contextmanager
def replace_owned_files(directory: PathLike, list_owned_files: OwnedFileLister) -> Iterator[Path]:
    """Yield an empty directory whose files are moved into `directory` when the block ends without an error.

    `list_owned_files` receives `directory` if it is not empty. It returns the names of the files that an
    earlier run wrote, or raises `InputError`. Those files are deleted and all other entries stay. Raises
    `InputError` if one of the other entries has the name of a new file, or if another run is writing.

    Renaming the yielded directory commits the change. If the process is killed after that,
    `finish_replacement` completes it.
    """
    _require_directory_path(directory)
    target = Path(directory)
    staging_directory = target / _STAGING_NAME
    is_new = not target.exists()
    try:
        with hold_lock(target / _LOCK_NAME, directory):
            with translate_write_errors(directory):
                _install_committed_files(target)
                _remove_path(staging_directory)
                _find_owned_files(target, list_owned_files)
                staging_directory.mkdir()
            try:
                yield staging_directory
                with translate_write_errors(directory):
                    _commit_staged_files(target, _find_owned_files(target, list_owned_files))
            finally:
                _remove_path(staging_directory)
                with translate_write_errors(directory):
                    _install_committed_files(target)
    finally:
        if is_new:
            with suppress(OSError):
                target.rmdir()  # succeeds only if nothing was installed


def finish_replacement(directory: PathLike) -> None:
    """Complete a `replace_owned_files` call that has committed. Readers call this before opening files."""
    target = Path(directory)
    if (target / _COMMITTED_NAME).is_dir():
        with hold_lock(target / _LOCK_NAME, directory, blocking=True), translate_write_errors(directory):
            _install_committed_files(target)


def check_output_directory(directory: PathLike, list_owned_files: OwnedFileLister) -> None:
    """Raise the `InputError` that `replace_owned_files` would, for callers that first do long work."""
    _require_directory_path(directory)
    if Path(directory).is_dir():
        finish_replacement(directory)
        _find_owned_files(Path(directory), list_owned_files)


def _is_empty_directory(directory: Path) -> bool:
    """Return whether `directory` has no entries but those of the operating system or of a killed writer."""
    return _list_names(directory) <= {_LOCK_NAME, _STAGING_NAME, *_SYSTEM_FILE_NAMES}


def _require_directory_path(path: PathLike) -> None:
    if Path(path).exists() and not Path(path).is_dir():
        raise InputError(f"{path} is a file. Give the name of a directory to write.")


def _find_owned_files(directory: Path, list_owned_files: OwnedFileLister) -> set[str]:
    if _is_empty_directory(directory):
        return set()
    # The names may come from an edited file, so only the directory's own files are accepted.
    names = _list_names(directory).intersection(list_owned_files(directory))
    return {name for name in names if not (directory / name).is_dir()}


def _commit_staged_files(directory: Path, owned_names: set[str]) -> None:
    staging_directory = directory / _STAGING_NAME
    new_names = _list_names(staging_directory)
    # lexists, unlike a comparison of names, also detects a collision on a case-insensitive file system.
    if collisions := sorted(name for name in new_names - owned_names if os.path.lexists(directory / name)):
        raise InputError(
            f"{directory} has other files that turnsense would overwrite: {', '.join(collisions)}. "
            "Move them, or choose another output directory."
        )
    for name in new_names:
        _sync_path(staging_directory / name)
        _copy_permissions(directory / name, staging_directory / name)
    (staging_directory / _OBSOLETE_NAME).mkdir()
    for name in owned_names - new_names:
        (staging_directory / _OBSOLETE_NAME / name).touch()
    _sync_path(staging_directory)
    staging_directory.rename(directory / _COMMITTED_NAME)


def _install_committed_files(directory: Path) -> None:
    """Apply the committed change, if there is one. Each step can be repeated after an interruption."""
    committed_directory = directory / _COMMITTED_NAME
    if not committed_directory.is_dir():
        return
    for path in list((committed_directory / _OBSOLETE_NAME).glob("*")):
        (directory / path.name).unlink(missing_ok=True)
    _remove_path(committed_directory / _OBSOLETE_NAME)
    for name in _list_names(committed_directory):
        (committed_directory / name).replace(directory / name)
    committed_directory.rmdir()
    _sync_path(directory)


@contextmanager
def _reserve_temporary_path(target: Path, output: PathLike) -> Iterator[Path]:
    """Yield the locked, non-existent temporary path of `target`, and delete it at the end."""
    temporary_path = get_hidden_sibling(target, "part")
    with hold_lock(get_hidden_sibling(target, "lock.part"), output):
        _remove_path(temporary_path)
        try:
            yield temporary_path
        finally:
            _remove_path(temporary_path)


def _resolve_backup(backup_path: Path, target: Path) -> None:
    """Restore `backup_path` if an interrupted swap left no `target`, and otherwise delete it."""
    if backup_path.exists() and not target.exists():
        backup_path.rename(target)
    _remove_path(backup_path)


def _list_names(directory: Path) -> set[str]:
    return {path.name for path in directory.iterdir()}


def _remove_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _sync_path(path: Path) -> None:
    """Flush a file or a directory's entries to disk, where the operating system supports that."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _copy_permissions(source: Path, target: Path) -> None:
    if source.exists():
        shutil.copymode(source, target)
