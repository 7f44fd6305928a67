"""The directory of a run's unfinished work, and the digest that ties a checkpoint to its run."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import msgspec

from turnsense.errors import InputError
from turnsense.storage.locks import lock_output
from turnsense.storage.permissions import create_private_directory

CHECKPOINT_FILE = "checkpoint.safetensors"
_CHECKPOINT_VERSION = 2  # raise it when a tensor is renamed


@contextmanager
def open_checkpoint_directory(output_directory: Path) -> Iterator[Path]:
    """Yield a hidden sibling of `output_directory`. It outlives a failed run only if it has a checkpoint."""
    checkpoint_directory = output_directory.resolve().with_name(
        f".{output_directory.resolve().name}.training"
    )
    with lock_output(output_directory):
        try:
            create_private_directory(checkpoint_directory)
        except OSError as error:
            raise InputError(
                f"Cannot create checkpoint directory {checkpoint_directory}: {error.strerror}. "
                "Set --out to a path whose parent directory is writable."
            ) from None
        try:
            yield checkpoint_directory
        except BaseException:
            if not (checkpoint_directory / CHECKPOINT_FILE).is_file():
                shutil.rmtree(checkpoint_directory, ignore_errors=True)
            raise
        shutil.rmtree(checkpoint_directory, ignore_errors=True)


def compute_run_digest(*parts: object) -> str:
    encoded = msgspec.json.encode([version("turnsense"), _CHECKPOINT_VERSION, *parts], enc_hook=str)
    return hashlib.sha256(encoded).hexdigest()
