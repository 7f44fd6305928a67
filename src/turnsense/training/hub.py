"""Choose an encoder and fetch its files. This module imports no torch, which takes seconds."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

# Otherwise the hub's client looks at what runs it, and its downloader reports on transfers.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError
from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]
from tokenizers import Tokenizer

from turnsense.errors import ModelError

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_REVISIONS = {
    ENGLISH: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/all-MiniLM-L12-v2": "a50ef00143b4d5391434df20ae11632588ac25be",
    "sentence-transformers/all-mpnet-base-v2": "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}


def select_default_encoder(texts: Iterable[str]) -> str:
    """Return the English encoder if its vocabulary has 60% of `texts` as whole words, else the other."""
    vocabulary = Tokenizer.from_file(str(fetch_encoder_file(ENGLISH, "tokenizer.json"))).get_vocab()
    known_length = total_length = 0
    for text in texts:
        for word in re.findall(r"[^\W\d_]+", text.lower()):
            total_length += len(word.encode())
            known_length += len(word) * (word.isascii() and word in vocabulary)
    return ENGLISH if known_length >= 0.6 * total_length else MULTILINGUAL


def fetch_encoder_file(name: str, file_name: str) -> Path:
    if Path(name).is_dir():
        if not (Path(name) / file_name).is_file():
            raise ModelError(
                f"{name} has no {file_name}. Give a model name, or a directory that `pretrain` wrote."
            )
        return Path(name) / file_name
    try:
        with disable_progress_bars():
            try:
                return Path(
                    hf_hub_download(name, file_name, revision=_REVISIONS.get(name), local_files_only=True)
                )
            except LocalEntryNotFoundError:
                # This takes the place of the client's own, which lists the versions on this machine.
                headers = {"user-agent": "turnsense"}
                return Path(hf_hub_download(name, file_name, revision=_REVISIONS.get(name), headers=headers))
    except Exception as error:  # the client's errors share no other base
        raise ModelError(
            f"Cannot fetch {file_name} of the encoder {name} ({type(error).__name__}). "
            "Check the name and the network, or give --encoder a directory with config.json, "
            "tokenizer.json and model.safetensors."
        ) from None
