"""The frozen encoders whose vectors yield pseudo-labels. Each is loaded on first use."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import numpy as np

from turnsense.backend.embedding import embed_texts
from turnsense.backend.graph import Array
from turnsense.backend.text_encoder import TextEncoder
from turnsense.config import TrainingConfig
from turnsense.errors import ModelError
from turnsense.logs import logger
from turnsense.training.encoder_loader import load_encoder
from turnsense.training.export import write_encoder
from turnsense.training.hub import ENGLISH, select_default_encoder

EmbedTexts: TypeAlias = Callable[[Sequence[str]], Array]  # returns unit vectors

LARGE_ENGLISH = "sentence-transformers/all-mpnet-base-v2"
_QUANTISATION_TEXT_COUNT = 100


class FrozenEncoders:
    """`sample_texts` are typical turns, which select the language and set the int8 scales."""

    def __init__(self, config: TrainingConfig, sample_texts: Sequence[str]) -> None:
        self._config, self._sample_texts = config, sample_texts

    def embed_texts(self, texts: Sequence[str]) -> Array:
        """Return unit vectors from the encoder that the run starts from."""
        return embed_texts(self._encoder, texts)

    def embed_with_ensemble(self, texts: Sequence[str]) -> Array:
        """Return unit vectors whose similarity is the mean of two encoders', which is more accurate."""
        if self._large_encoder is None:
            return self.embed_texts(texts)
        vectors: Array = (
            np.hstack([self.embed_texts(texts), embed_texts(self._large_encoder, texts)]) / 2**0.5
        )
        return vectors

    @cached_property
    def _encoder_name(self) -> str:
        return self._config.encoder or select_default_encoder(self._sample_texts)

    @cached_property
    def _encoder(self) -> TextEncoder:
        if self._config.base_model:
            return TextEncoder(Path(self._config.base_model))
        return self._load_quantised_encoder(self._encoder_name)

    @cached_property
    def _large_encoder(self) -> TextEncoder | None:
        """None unless the run uses the default English encoder, which the user did not name."""
        if self._config.base_model or self._config.encoder or self._encoder_name != ENGLISH:
            return None
        logger.warning(
            "Pseudo-labelling with %s (a 420 MB download, once), which can take minutes. "
            "Name an --encoder to use only that one.",
            LARGE_ENGLISH,
        )
        try:
            return self._load_quantised_encoder(LARGE_ENGLISH)
        except ModelError:
            logger.warning("Cannot load %s, so the pseudo-labels are less accurate.", LARGE_ENGLISH)
            return None

    def _load_quantised_encoder(self, name: str) -> TextEncoder:
        _, tokenizer, backbone = load_encoder(name)
        with TemporaryDirectory() as directory:
            texts = self._sample_texts[:_QUANTISATION_TEXT_COUNT]
            write_encoder(backbone.encoder, tokenizer, texts, Path(directory))
            return TextEncoder(Path(directory))
