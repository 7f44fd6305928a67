"""Select the model that a retraining round continues from.

A model can be trained further only if every label that it was trained on is unchanged. Otherwise it would
keep what a corrected label taught it.
"""

import hashlib
from collections.abc import Iterable, Iterator, Set
from pathlib import Path

import msgspec

from turnsense.dialogue import Dialogue
from turnsense.labelling.labels import compute_dialogue_key, get_editable_fields
from turnsense.storage.atomic import write_file_atomically
from turnsense.storage.model_directory import WEIGHTS_FILE

_DIGEST_FILE = "label_digests.json"


def compute_label_digests(dialogues: Iterable[Dialogue]) -> set[str]:
    """Return a digest of each labelled field of each turn and dialogue."""
    return {
        hashlib.blake2b(msgspec.json.encode(label, order="sorted"), digest_size=8).hexdigest()
        for dialogue in dialogues
        for label in _iterate_labels(dialogue)
    }


def write_label_digests(model_directory: Path, digests: Set[str]) -> None:
    with write_file_atomically(model_directory / _DIGEST_FILE) as file:
        file.write(msgspec.json.encode(sorted(digests)))


def read_label_digests(model_directory: Path) -> set[str] | None:
    """Return None if the model has no readable record of its labels, as in release 0.1.0."""
    try:
        return msgspec.json.decode((model_directory / _DIGEST_FILE).read_bytes(), type=set[str])
    except (OSError, msgspec.DecodeError):
        return None


def can_continue_training(model_directory: Path, old_digests: Set[str] | None, digests: Set[str]) -> bool:
    return old_digests is not None and old_digests <= digests and (model_directory / WEIGHTS_FILE).is_file()


def _iterate_labels(dialogue: Dialogue) -> Iterator[tuple[object, ...]]:
    key = compute_dialogue_key(dialogue)
    yield from ((key, None, "labels", item) for item in (dialogue.labels or {}).items())
    for index, turn in enumerate(dialogue.turns):
        fields = get_editable_fields(turn)
        yield from ((key, index, "labels", item) for item in fields.pop("labels", {}).items())
        yield from ((key, index, *item) for item in fields.items())
