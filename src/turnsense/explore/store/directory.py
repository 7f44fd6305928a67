"""An index's directory: its format version, its lock and its copies of the models."""

import filecmp
import shutil
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from turnsense.errors import InputError, ModelError, TurnsenseError
from turnsense.storage.atomic import check_output_directory, write_directory_atomically, write_file_atomically
from turnsense.storage.locks import hold_lock
from turnsense.storage.model_directory import list_tagging_files
from turnsense.storage.paths import PathLike
from turnsense.storage.permissions import create_private_directory
from turnsense.storage.versions import Version

if TYPE_CHECKING:
    from turnsense.runtime.model import Model

FORMAT = 2
MARKER_NAME = "index.json"
ENCODER_NAME, TAGGER_NAME = "encoder", "tagger"  # subdirectories of `IndexDirectory.models_path`
_ENCODER_FILE_NAMES = ("encoder.onnx", "tokenizer.json")


class IndexDirectory:
    """`data_path` is created atomically with the first dialogues, which determine the encoder."""

    def __init__(self, path: PathLike, *, create: bool) -> None:
        self.path = Path(path).absolute()
        self.data_path = self.path / "data"
        self.database_path, self.vectors_path, self.models_path = get_data_paths(self.data_path)
        self._marker_path = self.path / MARKER_NAME
        if self._marker_path.is_file():
            self._read_format()
        elif create:
            check_output_directory(path, _refuse_other_files)
        else:
            raise InputError(
                f"{path} is not an index: it has no {MARKER_NAME}. Make one with `turnsense index`."
            )

    @property
    def is_empty(self) -> bool:
        return not self.data_path.is_dir()

    @contextmanager
    def lock_for_writing(self) -> Iterator[None]:
        """Create the directory if necessary, and exclude other writers, including those of older releases."""
        if not self._marker_path.is_file():
            create_private_directory(self.path)
            self._write_format()
        with hold_lock(self.path / "lock", self.path, keep_file=True):
            if self._read_format() < FORMAT:
                self._write_format()
            yield

    def resolve_tagger(self, model: "Model | None") -> "Model | None":
        """Return the model that tags new dialogues: `model`, which is copied in, or else the stored copy."""
        from turnsense.runtime.model import Model

        tagger_path = self.models_path / TAGGER_NAME
        try:
            stored_model = Model(tagger_path) if tagger_path.is_dir() else None
        except ModelError as error:
            raise ModelError(
                f"The index's copy of its model is damaged: {error}\n"
                f"Delete {tagger_path}, and index with --model."
            ) from None
        if model is None:
            return stored_model
        if stored_model is None or stored_model.card.fingerprint != model.card.fingerprint:
            with write_directory_atomically(tagger_path) as temporary_directory:
                for name in list_tagging_files(model.path):
                    shutil.copyfile(model.path / name, temporary_directory / name)
                if Model(temporary_directory).card.fingerprint != model.card.fingerprint:
                    raise ModelError(f"{model.path} has changed since it was loaded. Load it again.")
        return model

    def resolve_redacted_slots(self, slots: Collection[str] | None) -> tuple[str, ...] | None:
        """Add `slots` to the stored redaction setting and return it. None means that redaction is off.

        The setting persists, so that a later run without it does not restore the redacted text.
        """
        path = self.data_path / "redacted_slots.json"
        try:
            stored_slots = (
                msgspec.json.decode(path.read_bytes(), type=tuple[str, ...]) if path.exists() else None
            )
        except msgspec.DecodeError as error:
            raise create_index_error(path, error) from None
        if slots is None:
            return stored_slots
        merged_slots = tuple(sorted({*slots, *(stored_slots or ())}))
        if merged_slots != stored_slots:
            with write_file_atomically(path) as file:
                file.write(msgspec.json.encode(merged_slots))
        return merged_slots

    def _read_format(self) -> int:
        try:
            version = msgspec.json.decode(self._marker_path.read_bytes(), type=Version).format
        except msgspec.DecodeError:
            raise InputError(f"{self._marker_path} is damaged, or belongs to another program.") from None
        if not 1 <= version <= FORMAT:
            raise InputError(
                f"{self.path} has format {version}; this release reads {FORMAT}. Upgrade turnsense."
            )
        return version

    def _write_format(self) -> None:
        with write_file_atomically(self._marker_path) as file:
            file.write(msgspec.json.encode(Version(FORMAT)) + b"\n")


def _refuse_other_files(directory: Path) -> list[str]:
    raise InputError(
        f"{directory} holds other files (it has no {MARKER_NAME}). Give a new or empty directory."
    )


def get_data_paths(data_path: Path) -> tuple[Path, Path, Path]:
    """Return the paths of the SQLite database, the vectors and the models."""
    return data_path / "turns.sqlite", data_path / "vectors", data_path / "models"


def create_index_error(path: Path, cause: object) -> TurnsenseError:
    return TurnsenseError(
        f"Cannot use {path} ({cause}). Check the disk's free space and permissions, or make a new index."
    )


def copy_encoder(source: Path, target: Path) -> None:
    target.mkdir(parents=True)
    for name in _ENCODER_FILE_NAMES:
        shutil.copyfile(source / name, target / name)


def is_same_encoder(first: Path, second: Path) -> bool:
    return all(filecmp.cmp(first / name, second / name, shallow=False) for name in _ENCODER_FILE_NAMES)


def compute_encoder_checksum(directory: Path) -> int:
    """Return a CRC-32 of the encoder's files. Each search verifies it, and SHA-256 would be slower."""
    checksum = 0
    for name in _ENCODER_FILE_NAMES:
        try:
            checksum = zlib.crc32((directory / name).read_bytes(), checksum)
        except OSError as error:
            raise create_index_error(directory / name, error.strerror) from None
    return checksum
