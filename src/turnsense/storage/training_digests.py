"""Digests of a model's training dialogues, by which `evaluate` reports overlap. They hold no text."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from turnsense.dialogue import Dialogue

DIGESTS_FILE = "training_dialogues.bin"
_DIGEST_SIZE = 6  # bytes


def compute_dialogue_digest(dialogue: Dialogue) -> bytes:
    """Return a digest of the texts, without regard to letter case, spacing or punctuation."""
    texts = ("".join(filter(str.isalnum, turn.text.casefold())) for turn in dialogue.turns)
    return hashlib.blake2b("\n".join(texts).encode(), digest_size=_DIGEST_SIZE).digest()


def read_digests(model_directory: Path) -> set[bytes] | None:
    """Return None if the model has no such file."""
    if not (path := model_directory / DIGESTS_FILE).is_file():
        return None
    data = path.read_bytes()
    return {data[start : start + _DIGEST_SIZE] for start in range(0, len(data), _DIGEST_SIZE)}


def write_digests(digests: Iterable[bytes], model_directory: Path) -> None:
    (model_directory / DIGESTS_FILE).write_bytes(b"".join(sorted(set(digests))))
