"""The label file, which is the only copy of the labels, and its work directory."""

import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from turnsense.dialogue import Dialogue, to_dict
from turnsense.errors import InputError, TurnsenseError
from turnsense.formats import read
from turnsense.labelling.labels import assign_keys, has_labels, is_labelled
from turnsense.labelling.line_file import LineFile
from turnsense.labelling.progress import Progress, read_progress, write_progress
from turnsense.labelling.vocabulary import LabelKey, count_labels
from turnsense.runtime.sampling import compute_fingerprint
from turnsense.storage.paths import PathLike
from turnsense.storage.permissions import create_private_directory

_LOCK_TIMEOUT_SECONDS = 30


def get_work_directory(path: PathLike) -> Path:
    return Path(path).resolve().with_suffix(".labelling")


class LabelStatistics:
    """Totals over the label file, updated for each edit so that their cost does not grow with the file."""

    def __init__(self) -> None:
        self.label_counts: Counter[LabelKey] = Counter()
        self.fingerprint_counts: Counter[int] = Counter()
        self.labelled_turn_counts: dict[str, int] = {}  # by key, for labelled dialogues that have turns

    def add_dialogue(self, key: str, dialogue: Dialogue) -> None:
        self.label_counts.update(count_labels([dialogue]))
        self.fingerprint_counts[compute_fingerprint(dialogue)] += 1
        if dialogue.turns and is_labelled(dialogue):
            self.labelled_turn_counts[key] = sum(map(has_labels, dialogue.turns))

    def remove_dialogue(self, key: str, dialogue: Dialogue) -> None:
        self.label_counts.subtract(count_labels([dialogue]))
        self.fingerprint_counts[compute_fingerprint(dialogue)] -= 1
        self.labelled_turn_counts.pop(key, None)


class LabelStore:
    """Access `dialogues`, `statistics` and `progress` only inside `with store.lock()`."""

    def __init__(self, path: PathLike) -> None:
        self.path, self.work_directory = Path(path), get_work_directory(path)
        self.dialogues: dict[str, Dialogue] = {}
        self.statistics = LabelStatistics()
        self.progress = Progress()
        self._file = LineFile(self.path, self.work_directory / "journal")
        self._progress_path = self.work_directory / "progress.json"
        self._thread_lock = threading.Lock()  # the file lock polls, which would delay this process's threads
        self._process_lock = FileLock(self.work_directory / "labels.lock", _LOCK_TIMEOUT_SECONDS)
        if self.path.suffix.lower() != ".jsonl" or (self.path.exists() and not self.path.is_file()):
            raise InputError(f"Labels are stored as JSON Lines. Set --out to a .jsonl file, not {path}.")
        if self.path.exists() and self.path.stat().st_size and not self._progress_path.exists():
            raise InputError(
                f"{path} exists, but `label` did not write it: {self.work_directory.name} is missing. "
                "Pass it as an input, which keeps its labels, and choose another --out."
            )
        create_private_directory(self.work_directory)
        with self._acquire_locks():
            if not self._progress_path.exists():
                self.save_progress()

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Exclude other threads and processes, and load what they or a text editor have written."""
        with self._acquire_locks():
            self.progress = read_progress(self._progress_path)
            if not self._file.is_current(version := self._file.read_version()):
                self.dialogues = dict(assign_keys(read(self.path, format="jsonl"))) if version else {}
                self.statistics = LabelStatistics()
                for key, dialogue in self.dialogues.items():
                    self.statistics.add_dialogue(key, dialogue)
                self._file.index_lines(list(self.dialogues), version)
            yield

    def save_dialogues(self, updates: Mapping[str, Dialogue | None]) -> None:
        """Write dialogues by key, or remove those set to None. They are on disk when this returns."""
        if not self._try_patch(updates):
            dialogues = {**self.dialogues, **updates}.items()
            self._file.rewrite({key: _encode_dialogue(dialogue) for key, dialogue in dialogues if dialogue})
        for key, dialogue in updates.items():
            if key in self.dialogues:
                self.statistics.remove_dialogue(key, self.dialogues[key])
            if dialogue is None:
                self.dialogues.pop(key, None)
            else:
                self.dialogues[key] = dialogue
                self.statistics.add_dialogue(key, dialogue)

    def compact_file(self) -> None:
        """Remove the padding that in-place edits left, and restore the order of the dialogues."""
        if self._file.padding_size:
            with self.lock():
                self.save_dialogues({})

    def save_progress(self) -> None:
        write_progress(self.progress, self._progress_path)

    def get_model_directory(self, number: int) -> Path:
        return self.work_directory / f"model-{number}"

    def _try_patch(self, updates: Mapping[str, Dialogue | None]) -> bool:
        if len(updates) != 1:
            return False
        ((key, dialogue),) = updates.items()
        # The keys of duplicates depend on their order in the file.
        has_duplicate = f"{key.partition('-')[0]}-1" in self.dialogues
        record = None if dialogue is None else _encode_dialogue(dialogue)
        return self._file.try_patch(key, record, can_move=not has_duplicate)

    @contextmanager
    def _acquire_locks(self) -> Iterator[None]:
        try:
            with self._thread_lock, self._process_lock:
                yield
        except Timeout:
            raise TurnsenseError(f"Another process has locked {self.path}. Stop it, and try again.") from None


def _encode_dialogue(dialogue: Dialogue) -> bytes:
    return msgspec.json.encode(to_dict(dialogue))
