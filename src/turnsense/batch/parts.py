"""An output directory with a file for each shard, which a later run can resume."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from turnsense.batch.input_identity import has_all_samples, is_edited_input, sample_turns
from turnsense.dialogue import Dialogue
from turnsense.errors import InputError
from turnsense.formats.object_store import Location, write_location_atomically
from turnsense.formats.reader import read
from turnsense.storage.locks import hold_lock
from turnsense.storage.manifest import (
    MANIFEST_NAME,
    PART_NAME_PATTERN,
    UNFINISHED_NAME,
    Manifest,
    PartRecord,
    is_part_intact,
    read_manifest,
)

_LOCK_NAME = ".turnsense.lock"
_TEMPORARY_NAME_PATTERN = re.compile(r"\.(part-|_).*\.part")  # left by a killed writer
# Saving the manifest after every part would take quadratic time. A killed run loses at most this fraction.
_MAX_UNSAVED_FRACTION = 0.02


def write_part_file(directory: Location, name: str, content: bytes) -> None:
    with write_location_atomically(directory / name) as file:
        file.write(content)


@contextmanager
def open_parts_directory(
    path: Location, job_digest: str, input_digests: list[str]
) -> Iterator["PartsDirectory"]:
    """Lock `path` and yield it as a `PartsDirectory`. A directory that is empty at the end is deleted.

    Object stores have no locks. There, `PartsDirectory.finish` detects a second writer.
    """
    if path.is_file():
        raise InputError(f"{path} is a file. Give the name of a directory to write.")
    local_path = path if isinstance(path, Path) else Path(path.key) if path.scheme == "file" else None
    is_new = not path.exists()
    try:
        with ExitStack() as stack:
            if local_path:
                stack.enter_context(hold_lock(local_path / _LOCK_NAME, str(path)))
            yield PartsDirectory(path, job_digest, input_digests)
    finally:
        if is_new:
            remove_empty_directory(path)


def remove_empty_directory(path: Location) -> None:
    with suppress(OSError):
        if path.is_dir() and not list(path.iterdir()):
            path.rmdir()


class PartsDirectory:
    """`finished_names` are the intact parts of this job from earlier runs. Only parts are ever deleted."""

    def __init__(self, path: Location, job_digest: str, input_digests: list[str]) -> None:
        self.path, self._input_digests = path, input_digests
        self._initial_names = self._list_names()
        has_manifest = MANIFEST_NAME in self._initial_names
        if not has_manifest and any(not name.startswith(".") for name in self._initial_names):
            raise InputError(
                f"{path} holds other files (it has no {MANIFEST_NAME}). Give a new or empty directory."
            )
        self._manifest = read_manifest(path) if has_manifest else Manifest(inputs=input_digests, parts={})
        self._records = dict(self._manifest.parts or {})
        self._unsaved_count = 0
        job_digests = {
            name: match["job"] for name in self._initial_names if (match := PART_NAME_PATTERN.fullmatch(name))
        }
        self._initial_parts = set(job_digests)
        self._other_job_parts = {name for name in job_digests if not job_digest.startswith(job_digests[name])}
        self.finished_names = frozenset(
            name
            for name in self._records.keys() & self._initial_parts - self._other_job_parts
            if is_part_intact(path / name, self._records[name])
        )

    def check_input(self, dialogues: Iterable[Dialogue], *, is_complete: bool) -> None:
        """Raise `InputError` unless the existing parts came from `dialogues`, which are consumed lazily.

        An input with the same paths may have been edited. One with other paths must have every sampled turn.
        `is_complete` is False if `dialogues` are only the start of a pipe.
        """
        has_same_paths = set(self._manifest.inputs) <= set(self._input_digests)
        if not (part_samples := self._list_part_samples()):
            is_same_input = has_same_paths or not self._initial_parts
        elif has_same_paths or not is_complete:
            is_same_input = is_edited_input(dialogues, part_samples)
        else:
            is_same_input = has_all_samples(dialogues, part_samples)
        if not is_same_input:
            raise self._create_other_input_error()

    def begin(self) -> None:
        if MANIFEST_NAME not in self._initial_names:
            self._save_manifest()
        write_part_file(self.path, UNFINISHED_NAME, b"")

    def add_part(self, name: str, content: bytes | None, record: PartRecord) -> None:
        """Record a part, and write its `content` unless a worker has written it."""
        # Deferred until now, so that a run that cannot start deletes nothing.
        self._delete_parts(self._other_job_parts)
        self._other_job_parts = set()
        if content is not None:
            write_part_file(self.path, name, content)
        self._records[name] = record
        self._unsaved_count += 1
        if self._unsaved_count >= _MAX_UNSAVED_FRACTION * len(self._records):
            self._save_manifest()

    def abort(self) -> None:
        """After a failure, record the finished parts, or restore the directory if there are no new ones."""
        with suppress(OSError, InputError):
            if self._unsaved_count:
                self._save_manifest()
            if (changed_names := self._list_names() ^ self._initial_names) <= {
                UNFINISHED_NAME,
                MANIFEST_NAME,
            }:
                self._delete_files(changed_names)

    def finish(self, expected_names: Collection[str]) -> None:
        """Delete the earlier parts that are not in `expected_names`, and mark the directory as finished."""
        if not expected_names and self._initial_parts:
            raise self._create_other_input_error()
        names = self._list_names()
        part_names = set(filter(PART_NAME_PATTERN.fullmatch, names))
        stale_names = (self._initial_parts | self._records.keys()).difference(expected_names)
        if mismatched_names := (part_names - stale_names).symmetric_difference(expected_names):
            raise InputError(
                f"{self.path} has {len(mismatched_names):,} missing or unexpected parts. Every node must see "
                "the same files there, and only one run at a time may write to it."
            )
        self._delete_files(filter(_TEMPORARY_NAME_PATTERN.fullmatch, names))
        self._delete_files(stale_names & part_names)
        self._records = {name: self._records[name] for name in sorted(expected_names)}
        self._save_manifest()
        self._delete_files([UNFINISHED_NAME])

    def clear(self) -> None:
        """Delete the parts and the manifest of a finished directory."""
        self._delete_parts(list(self._records))
        self._delete_files([MANIFEST_NAME])

    def _list_part_samples(self) -> list[list[str]]:
        if self._manifest.parts is None:
            # Release 0.1.0 recorded nothing, so the samples come from the first part that can be read.
            for name in sorted(self._initial_parts):
                with suppress(InputError):
                    if dialogues := list(read(self.path / name)):
                        return [sample_turns(dialogues, dialogues)]
        elif UNFINISHED_NAME not in self._initial_names and self._initial_parts - self._records.keys():
            raise self._create_other_input_error()
        return [record.samples for record in self._records.values() if record.samples]

    def _create_other_input_error(self) -> InputError:
        return InputError(
            f"{self.path} holds parts with conversations that are not in this input, and they would be lost. "
            "Give another output directory, or delete this one first."
        )

    def _save_manifest(self) -> None:
        manifest = Manifest(inputs=self._input_digests, parts=self._records)
        write_part_file(self.path, MANIFEST_NAME, msgspec.json.encode(manifest))
        self._unsaved_count = 0

    def _list_names(self) -> set[str]:
        return {file.name for file in self.path.iterdir()} - {_LOCK_NAME} if self.path.is_dir() else set()

    def _delete_parts(self, names: Collection[str]) -> None:
        self._delete_files(names)
        for name in names:
            self._records.pop(name, None)

    def _delete_files(self, names: Iterable[str]) -> None:
        for name in names:
            (self.path / name).unlink()
