"""`progress.json`: the state of an annotation project. It contains no transcript text."""

from pathlib import Path
from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct, field

from turnsense.concepts import Concept
from turnsense.errors import InputError
from turnsense.labelling.renames import Rename
from turnsense.storage.atomic import write_file_atomically
from turnsense.storage.versions import Version

FORMAT = 1
INITIAL_MODEL_NUMBER = 0  # the model of `--model`; retraining rounds count from 1
HOLD_OUT_INTERVAL = 5
_HOLD_OUT_OFFSET = 3  # below the interval, so that the first scores are available early
Stage: TypeAlias = Literal["open", "done", "skipped"]


class Round(Struct):
    """A retrained model. Its labels reflect the first `rename_count` of `Progress.renames`."""

    number: int
    turn_count: int = field(name="turns")
    rename_count: int = 0


class Scores(Struct):
    """The scores of each model number on the same held-out labels."""

    dialogue_count: int = field(name="dialogues", default=0)
    turn_count: int = field(name="turns", default=0)
    models: dict[int, dict[str, float]] = {}


class Progress(Struct):
    format: int = FORMAT
    stages: dict[str, Stage] = {}
    started_count: int = field(name="started", default=0)  # dialogues that got their first label here
    held_out_keys: list[str] = field(name="held_out", default_factory=list)
    initial_fingerprint: str | None = field(name="given", default=None)  # of the latest `--model`
    # Of the `--model` that was passed before any dialogue was held out, and therefore saw none.
    scorable_fingerprint: str | None = field(name="first_given", default=None)
    concepts: list[Concept] = []  # of the latest `--concepts` and `--model`
    rounds: list[Round] = []
    scores: Scores = field(default_factory=Scores)
    active_model_number: int = field(name="in_use", default=INITIAL_MODEL_NUMBER)
    renames: list[Rename] = []  # applied to earlier models' predictions and to `--also-train`
    initial_rename_count: int = 0  # the renames that preceded the latest `--model`
    reviewed_keys: list[str] = []

    def start_dialogue(self, key: str, can_hold_out: bool) -> None:
        """Assign a dialogue's split at its first label, so that no round trains on a held-out one."""
        is_first_label = self.stages.get(key, "skipped") == "skipped"
        self.stages[key] = "open"
        if is_first_label and can_hold_out:
            self.started_count += 1
            if self.started_count % HOLD_OUT_INTERVAL == _HOLD_OUT_OFFSET:
                self.held_out_keys.append(key)

    def get_later_renames(self, model_number: int) -> list[Rename]:
        """Return the renames that were made after the model `model_number` read its training data."""
        rename_counts = {round.number: round.rename_count for round in self.rounds}
        return self.renames[rename_counts.get(model_number, self.initial_rename_count) :]


def read_progress(path: Path) -> Progress:
    try:
        data = path.read_bytes()
        if (version := msgspec.json.decode(data, type=Version).format) > FORMAT:
            raise InputError(f"{path} has format {version}; this release reads {FORMAT}. Upgrade turnsense.")
        return msgspec.json.decode(data, type=Progress)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(
            f"Cannot read {path} ({error}). Start again with the labels as an input, and another --out."
        ) from None


def write_progress(progress: Progress, path: Path) -> None:
    with write_file_atomically(path, private=True) as file:
        file.write(msgspec.json.encode(progress))
