"""Compute the probability that each token is part of a person's name, with a small convolutional network.

The network reads about 17 tokens on each side, across turns, so it sees the preceding question.
`scripts/train_name_tagger.py` rebuilds its weights.
"""

import zlib
from collections.abc import Mapping, Sequence
from enum import IntFlag
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from turnsense.redaction.tokens import SENTENCE_BOUNDARIES, Transcript, is_placeholder
from turnsense.text.placeholders import PLACEHOLDER

WEIGHTS_PATH = Path(__file__).parent / "data" / "name_tagger.npz"
DILATIONS = (1, 1, 2, 4, 8, 1)  # of each convolution, all of width 3
UNKNOWN_WORD, NUMERAL, OTHER_PLACEHOLDER, NAME_PLACEHOLDER = "<unknown>", "<numeral>", "[OTHER]", "[NAME]"
FLAG_MASK = 0b111  # the low bits of a lexicon entry; the other bits are the word's hash
CASE_COUNT = 5
_UNCASED, _LOWER_CASE, _SENTENCE_START, _CAPITALISED, _UPPER_CASE = range(CASE_COUNT)
_WINDOW_TOKEN_COUNT = 4096  # bounds the memory for a long dialogue
_CACHED_WORD_COUNT = 2**15


class WordFlag(IntFlag):
    DICTIONARY = 1  # an English word that is written in lower case
    GIVEN_NAME = 2
    SURNAME = 4


def hash_word(word: str) -> int:
    return zlib.crc32(word.encode(errors="replace")) & ~FLAG_MASK


def compute_case_features(transcript: Transcript) -> list[int]:
    """Return each token's letter case class. A turn in one case, upper or lower, gives no evidence."""
    texts = (PLACEHOLDER.sub("", text) if "[" in text else text for text in transcript.texts)
    is_cased = [not (text.islower() or text.isupper()) for text in texts]
    features, previous_word = [], ""
    for word, turn, start, end in transcript.tokens:
        if not (is_cased[turn] and word[0].isalpha()):
            features.append(_UNCASED)
        elif not transcript.texts[turn][start].isupper():
            features.append(_LOWER_CASE)
        elif end - start > 1 and transcript.texts[turn][start:end].isupper():
            features.append(_UPPER_CASE)
        else:
            features.append(_SENTENCE_START if previous_word in SENTENCE_BOUNDARIES else _CAPITALISED)
        previous_word = word
    return features


class WordEncoder:
    """Maps a word to its row in the embedding table and to its `WordFlag` bits."""

    def __init__(self, vocabulary: Sequence[str], lexicon: NDArray[np.uint32]) -> None:
        self._rows = {word: row for row, word in enumerate(vocabulary)}
        self._lexicon = lexicon
        self.encode_word = lru_cache(_CACHED_WORD_COUNT)(self._encode_word)

    def get_flags(self, word: str) -> int:
        return self.encode_word(word)[1]

    def _encode_word(self, word: str) -> tuple[int, int]:
        word_hash = hash_word(word)
        index = min(int(self._lexicon.searchsorted(np.uint32(word_hash))), len(self._lexicon) - 1)
        entry = int(self._lexicon[index])
        if word not in self._rows:
            word = OTHER_PLACEHOLDER if is_placeholder(word) else NUMERAL if word[0].isdigit() else word
        row = self._rows.get(word, self._rows[UNKNOWN_WORD])
        return row, entry & FLAG_MASK if entry & ~FLAG_MASK == word_hash else 0


class NameTagger:
    def __init__(self, weights: Mapping[str, NDArray[Any]]) -> None:
        self.encoder = WordEncoder(weights["vocabulary"].tobytes().decode().split("\n"), weights["lexicon"])
        self._word_embeddings = weights["word_embeddings"] * weights["word_scales"][:, None]
        self._flag_embeddings, self._case_embeddings = weights["flag_embeddings"], weights["case_embeddings"]
        self._layers = list(zip(DILATIONS, weights["kernels"], weights["biases"], strict=True))
        self._output_weights, self._output_bias = weights["output_weights"], weights["output_bias"]

    def compute_probabilities(self, transcript: Transcript) -> NDArray[np.float32]:
        """Return the name probability of each token of `transcript`, which must have at least one."""
        rows, flags = np.array(list(map(self.encoder.encode_word, transcript.words))).T
        cases = np.array(compute_case_features(transcript))
        logits, margin = [], sum(DILATIONS)
        for start in range(0, len(rows), _WINDOW_TOKEN_COUNT):
            window = slice(max(start - margin, 0), start + _WINDOW_TOKEN_COUNT + margin)
            window_logits = self._compute_logits(rows[window], flags[window], cases[window])
            logits.append(window_logits[start - window.start :][:_WINDOW_TOKEN_COUNT])
        probabilities: NDArray[np.float32] = 0.5 + 0.5 * np.tanh(np.concatenate(logits) / 2)
        return probabilities

    def _compute_logits(self, rows: NDArray[Any], flags: NDArray[Any], cases: NDArray[Any]) -> Any:
        hidden = self._word_embeddings[rows] + self._flag_embeddings[flags] + self._case_embeddings[cases]
        for dilation, (left, centre, right), bias in self._layers:
            update = hidden @ centre + bias
            update[dilation:] += hidden[:-dilation] @ left
            update[:-dilation] += hidden[dilation:] @ right
            hidden += np.maximum(update, 0)
        return hidden @ self._output_weights + self._output_bias


@cache
def load_name_tagger() -> NameTagger:
    with np.load(WEIGHTS_PATH, allow_pickle=False) as weights:
        return NameTagger(weights)
