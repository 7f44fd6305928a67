"""The part of indexing that runs on workers: tag, redact, embed and serialise a shard of dialogues."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from turnsense.backend.embedding import embed_texts
from turnsense.backend.graph import Array
from turnsense.backend.text_encoder import TextEncoder
from turnsense.batch.jobs import deserialise_dialogues
from turnsense.batch.tagging import redact_dialogues
from turnsense.dialogue import Dialogue, ModelSettings, Turn
from turnsense.explore.store.dialogues import SerialisedDialogue, serialise_dialogue
from turnsense.explore.store.directory import ENCODER_NAME, TAGGER_NAME, is_same_encoder
from turnsense.explore.store.rows import VectorRows, build_rows
from turnsense.explore.store.tokens import tokenise_text
from turnsense.runtime.model import Model

_MAX_CACHED_TEXT_COUNT = 100_000  # 150 MB of the default encoder's vectors


class EncodedShard(NamedTuple):
    dialogues: list[SerialisedDialogue]
    rows: VectorRows  # whose dialogues are numbered from 0


class ShardEncoder:
    """Keeps a least-recently-used cache of vectors, so that a frequent text is encoded once."""

    def __init__(self, models_path: Path, settings: ModelSettings | None = None) -> None:
        self._vector_cache: dict[str, Array] = {}
        tagger_path, encoder_path = models_path / TAGGER_NAME, models_path / ENCODER_NAME
        self._tagger = Model(tagger_path, settings) if tagger_path.is_dir() else None
        self._shares_encoder = bool(self._tagger) and is_same_encoder(tagger_path, encoder_path)
        self._encoder = (
            self._tagger.encoder if self._tagger and self._shares_encoder else TextEncoder(encoder_path)
        )

    def encode_shard(
        self, shard: bytes, speakers: Mapping[str, str] | None, redacted_slots: Collection[str] | None
    ) -> EncodedShard:
        dialogues = deserialise_dialogues(shard)
        if self._tagger:
            vector_cache = self._vector_cache if self._shares_encoder else None
            dialogues = list(self._tagger.tag(dialogues, speakers=speakers, embeddings=vector_cache))
        dialogues = list(redact_dialogues(dialogues, redacted_slots))
        vectors = self._embed_texts([turn.text for dialogue in dialogues for turn in dialogue.turns])
        serialised = [serialise_dialogue(_drop_outdated_words(dialogue)) for dialogue in dialogues]
        return EncodedShard(serialised, build_rows(dialogues, vectors, self._embed_texts))

    def _embed_texts(self, texts: list[str]) -> Array:
        cache = self._vector_cache
        new_texts = [text for text in texts if text not in cache]
        new_vectors = embed_texts(self._encoder, new_texts)
        # A view would keep the whole shard's array alive.
        cache.update(zip(new_texts, map(np.copy, new_vectors), strict=True))
        for text in texts:
            cache[text] = cache.pop(text)
        vectors = np.array([cache[text] for text in texts], np.float32).reshape(-1, new_vectors.shape[1])
        for text in list(cache)[:-_MAX_CACHED_TEXT_COUNT]:
            del cache[text]
        return vectors


def _drop_outdated_words(dialogue: Dialogue) -> Dialogue:
    """Drop a recogniser's `words` from each turn whose text lacks one of them, as after a redaction."""
    turns = [
        replace(turn, extra={key: value for key, value in turn.extra.items() if key != "words"})
        if _has_outdated_words(turn)
        else turn
        for turn in dialogue.turns
    ]
    return replace(dialogue, turns=turns)


def _has_outdated_words(turn: Turn) -> bool:
    if not isinstance(words := turn.extra.get("words"), list):
        return False
    tokens = set(tokenise_text(turn.text))
    return not all(tokens.issuperset(tokenise_text(_get_word_text(word))) for word in words)


def _get_word_text(word: Any) -> str:
    text = word.get("text", word.get("word")) if isinstance(word, dict) else word
    return text if isinstance(text, str) else ""
