"""Texts as TF-IDF vectors of character n-grams, which need no model and suit any script."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

_NGRAM_SIZES = (2, 3, 4, 5)
_BUCKET_BITS = 20
_DIMENSION_COUNT = 1024
_MAX_TEXT_LENGTH = 400
_BATCH_SIZE = 2000
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def compute_tfidf_vectors(texts: Sequence[str]) -> NDArray[np.float32]:
    """Return unit vectors, (texts, dimensions). Signed feature hashing preserves expected dot products."""
    document_counts = np.zeros(1 << _BUCKET_BITS)
    for _, _, buckets in _hash_ngrams(texts):
        document_counts += np.bincount(buckets, minlength=len(document_counts))
    weights = np.log((1 + len(texts)) / (1 + document_counts)) + 1
    # An n-gram in only one text adds hash collisions and no similarity.
    weights[document_counts < 2] = 0
    weights[1::2] *= -1
    vectors = np.zeros((len(texts), _DIMENSION_COUNT), np.float32)
    for batch_start, rows, buckets in _hash_ngrams(texts):
        batch = vectors[batch_start : batch_start + _BATCH_SIZE]
        cells = rows * _DIMENSION_COUNT + (buckets >> 1) % _DIMENSION_COUNT
        batch[:] = np.bincount(cells, weights[buckets], batch.size).reshape(batch.shape)
        batch /= np.maximum(np.linalg.norm(batch, axis=1, keepdims=True), 1e-9)
    return vectors


def _hash_ngrams(texts: Sequence[str]) -> Iterator[tuple[int, NDArray[np.int64], NDArray[np.int64]]]:
    """Yield, for each batch, its offset and the row and bucket of each distinct n-gram of each text."""
    for batch_start in range(0, len(texts), _BATCH_SIZE):
        padded = [f" {text[:_MAX_TEXT_LENGTH]} " for text in texts[batch_start : batch_start + _BATCH_SIZE]]
        codes = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), np.uint32).astype(np.uint64)
        rows = np.repeat(np.arange(len(padded)), [len(text) for text in padded])
        hashes, pair_arrays = codes * _HASH_MULTIPLIER, []
        for size in _NGRAM_SIZES:
            hashes = (hashes[:-1] ^ (hashes[:-1] >> np.uint64(29)) ^ codes[size - 1 :]) * _HASH_MULTIPLIER
            start_rows = rows[: len(hashes)]
            buckets = (hashes >> np.uint64(64 - _BUCKET_BITS)).astype(np.int64)
            pair_arrays.append(((start_rows << _BUCKET_BITS) | buckets)[start_rows == rows[size - 1 :]])
        pairs = np.sort(np.concatenate(pair_arrays))
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
        yield batch_start, pairs >> _BUCKET_BITS, pairs & ((1 << _BUCKET_BITS) - 1)
