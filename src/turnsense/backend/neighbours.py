"""Exact nearest neighbours, for samples of up to tens of thousands of vectors."""

import numpy as np

from turnsense.backend.graph import Array

_MAX_BLOCK_SIZE = 4_000_000  # similarities in memory at once


def find_nearest(queries: Array, vectors: Array, count: int) -> tuple[Array, Array]:
    """Return the rows of `vectors` nearest to each query and their similarities, as [queries, count]."""
    count = min(count, len(vectors))
    rows = np.zeros((len(queries), count), np.int64)
    similarities = np.zeros((len(queries), count), np.float32)
    step = max(_MAX_BLOCK_SIZE // len(vectors), 1)
    for start in range(0, len(queries), step):
        block = queries[start : start + step] @ vectors.T
        top_rows = np.argpartition(block, -count)[:, -count:]
        values = np.take_along_axis(block, top_rows, axis=1)
        order = np.argsort(-values, axis=1, kind="stable")
        rows[start : start + step] = np.take_along_axis(top_rows, order, axis=1)
        similarities[start : start + step] = np.take_along_axis(values, order, axis=1)
    return rows, similarities
