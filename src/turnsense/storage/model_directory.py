"""Read, verify and write the card of a model directory, which lists the model's other files."""

import hashlib
from collections.abc import Collection
from pathlib import Path
from typing import TypeVar

import msgspec

from turnsense.card import FORMAT, Card
from turnsense.errors import InputError, ModelError
from turnsense.storage.atomic import finish_replacement
from turnsense.storage.versions import Version

CARD_FILE = "card.json"
SCHEMA_FILE = "schema.json"
CONFIG_FILE = "training_config.json"  # not config.json, which marks a Hugging Face encoder
WEIGHTS_FILE = "weights.safetensors"
_FORMAT_1_GRAPHS = ("encoder.onnx", "findings.onnx", "speaker.onnx", "state.onnx", "turns.onnx")
_FORMAT_1_FILES = (SCHEMA_FILE, "tokenizer.json", *_FORMAT_1_GRAPHS)
_FINGERPRINT_LENGTH = 16
Content = TypeVar("Content")


def read_card(model_directory: Path) -> Card:
    finish_replacement(model_directory)
    if not (model_directory / CARD_FILE).is_file():
        raise ModelError(
            f"{model_directory} is not a model: it has no {CARD_FILE}. Make one with `turnsense train`."
        )
    if not 1 <= (version := read_json(model_directory / CARD_FILE, Version).format) <= FORMAT:
        raise ModelError(
            f"{model_directory} has format {version}; this release reads up to {FORMAT}. Upgrade turnsense."
        )
    card = read_json(model_directory / CARD_FILE, Card)
    if any(Path(name).name != name or name in ("", "..") for name in (*card.files, *card.training_files)):
        raise create_damage_error(model_directory / CARD_FILE, "it lists a file outside its directory")
    return card


def read_json(path: Path, content_type: type[Content]) -> Content:
    try:
        return msgspec.json.decode(path.read_bytes(), type=content_type)
    except (OSError, msgspec.DecodeError) as error:
        raise create_damage_error(path, str(error)) from None


def create_damage_error(path: Path, cause: str) -> ModelError:
    return ModelError(f"{path} is missing, damaged or from another model ({cause}). Copy or train it again.")


def write_card(card: Card, model_directory: Path, training_files: Collection[str] = ()) -> None:
    """Write `card`, with the digests of all files in `model_directory` except `training_files`."""
    paths = sorted(path for path in model_directory.iterdir() if path.name != CARD_FILE)
    card.files = {path.name: _hash_files(path) for path in paths if path.name not in training_files}
    card.training_files = [path.name for path in paths if path.name in training_files]
    card.fingerprint = _compute_fingerprint(card.files)
    (model_directory / CARD_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(card)) + b"\n")


def verify_files(model_directory: Path, card: Card) -> None:
    """Raise `ModelError` unless the files are those that `card` was written for."""
    for name, expected in card.files.items():
        if _hash_files(model_directory / name) != expected:
            raise create_damage_error(model_directory / name, f"its digest is not the one in {CARD_FILE}")
    if card.format == 1:  # its fingerprint covers the graphs alone
        paths = [model_directory / name for name in _FORMAT_1_GRAPHS if (model_directory / name).exists()]
        if _hash_files(*paths)[:_FINGERPRINT_LENGTH] != card.fingerprint:
            raise create_damage_error(model_directory / "*.onnx", f"the fingerprint in {CARD_FILE} differs")


def list_tagging_files(model_directory: Path) -> list[str]:
    """Return the names of the files that a copy of the model needs for tagging."""
    names = read_card(model_directory).files or _FORMAT_1_FILES
    return [CARD_FILE, *(name for name in names if (model_directory / name).exists())]


def list_model_files(model_directory: Path) -> list[str]:
    """Return the names of the files that a new model may replace. Refuse a directory with no model."""
    try:
        card = read_card(model_directory)
    except ModelError:
        raise InputError(
            f"{model_directory} holds other files, and no {CARD_FILE} of a turnsense model that this "
            "release reads. Set --out to a new or empty directory."
        ) from None
    if card.format == 1:
        return [CARD_FILE, *_FORMAT_1_FILES, *(["pretrained.safetensors"] if card.recipe else [])]
    return [CARD_FILE, *card.files, *card.training_files]


def _compute_fingerprint(digests: dict[str, str]) -> str:
    return hashlib.sha256(msgspec.json.encode(digests, order="sorted")).hexdigest()[:_FINGERPRINT_LENGTH]


def _hash_files(*paths: Path) -> str:
    digest = hashlib.sha256()
    for path in paths:
        try:
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        except OSError as error:
            raise create_damage_error(path, str(error.strerror)) from None
    return digest.hexdigest()
