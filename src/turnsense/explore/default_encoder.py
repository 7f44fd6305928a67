"""The pretrained encoders without fine-tuning, for work with no model. Each is exported once and cached."""

from collections.abc import Iterable
from pathlib import Path

from turnsense.backend.text_encoder import TextEncoder
from turnsense.extras import TRAINING_MODULES, require_extra
from turnsense.models import get_starter_directory
from turnsense.storage.atomic import write_directory_atomically
from turnsense.storage.locks import lock_output

CACHE_VERSION = 1  # increment it when the exported files change


def load_default_encoder(texts: Iterable[str]) -> TextEncoder:
    """Load the English or the multilingual encoder, depending on the language of the sample `texts`."""
    return TextEncoder(get_default_encoder_directory(texts))


def get_default_encoder_directory(texts: Iterable[str]) -> Path:
    require_extra("train", "Working without a model", *TRAINING_MODULES)
    from turnsense.training.hub import select_default_encoder

    name = select_default_encoder(texts)
    directory = get_starter_directory().with_name(f"{name.rpartition('/')[2]}-{CACHE_VERSION}")
    if not directory.is_dir():
        with lock_output(directory, blocking=True):
            if not directory.is_dir():  # another process may have exported it in the meantime
                with write_directory_atomically(directory) as temporary_directory:
                    _export_encoder(name, temporary_directory)
    return directory


def _export_encoder(name: str, directory: Path) -> None:
    from turnsense.tasks.intent.negative_sampler import read_background_sentences
    from turnsense.training.encoder_loader import load_encoder
    from turnsense.training.export import write_encoder

    _, tokenizer, backbone = load_encoder(name)
    write_encoder(backbone.encoder, tokenizer, read_background_sentences(), directory)
