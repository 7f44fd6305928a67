"""Advisory locks that allow one writer for each output."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from turnsense.errors import InputError
from turnsense.storage.paths import PathLike, get_hidden_sibling, translate_write_errors


@contextmanager
def lock_output(path: PathLike, *, blocking: bool = False) -> Iterator[None]:
    """Hold the writer's lock of the file or directory `path`, which need not exist.

    If another process or thread holds it, raises `InputError`, or waits if `blocking` is set. The lock is a
    hidden file next to `path`.
    """
    with hold_lock(get_hidden_sibling(Path(path).resolve(), "lock"), path, blocking=blocking):
        yield


@contextmanager
def hold_lock(
    lock_path: Path, output: PathLike, *, blocking: bool = False, keep_file: bool = False
) -> Iterator[None]:
    """Lock `lock_path` on behalf of `output`, which errors name. The kernel releases a killed process's lock.

    With `blocking`, waits for the holder instead of raising `InputError`. The file is deleted on release
    unless `keep_file` is set.
    """
    from filelock import FileLock, Timeout  # deferred, because it imports asyncio

    with ExitStack() as stack:
        with translate_write_errors(output):
            lock_path.parent.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(lock_path).acquire(blocking=blocking))
            except Timeout:
                raise InputError(
                    f"Another run is writing to {os.fspath(output)}. Try again when it has finished."
                ) from None
        try:
            yield
        finally:
            if not keep_file:
                # filelock retries if it locks an unlinked file. Windows refuses to delete an open one.
                with suppress(OSError):
                    lock_path.unlink()
