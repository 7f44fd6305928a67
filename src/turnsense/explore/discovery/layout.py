"""Lay out groups as non-overlapping circles: area shows size, and similar groups are adjacent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.manifold import TSNE

from turnsense.backend.graph import Array
from turnsense.explore.discovery.results import Group

MAP_SIZE = 1000  # the side of the square viewport
_COLOUR_COUNT = 10
_GAP = 5
_ITERATION_COUNT = 300


class Circle(NamedTuple):
    x: float
    y: float
    radius: float
    colour_index: int  # equal for groups on related subjects


def compute_layout(groups: Sequence[Group]) -> list[Circle]:
    centroids = np.array([group.centre for group in groups])
    sizes = np.array([group.size for group in groups], float)
    radii = np.sqrt(sizes / sizes.sum()) * MAP_SIZE * 0.36
    if len(groups) > 4:
        tsne = TSNE(perplexity=min(len(groups) / 4, 12), metric="cosine", max_iter=500, random_state=0)
        positions = tsne.fit_transform(centroids).astype(float)
        colour_indices = fcluster(linkage(centroids, "ward"), _COLOUR_COUNT, "maxclust") - 1
    else:
        colour_indices = np.arange(len(groups))
        positions = np.column_stack([np.cos(1.7 * colour_indices), np.sin(1.7 * colour_indices)])
    positions = (positions - positions.mean(axis=0)) / (positions.std(axis=0) + 1e-9)
    positions = _pack_circles(positions * MAP_SIZE * 0.4, radii)
    minimum, maximum = (positions - radii[:, None]).min(axis=0), (positions + radii[:, None]).max(axis=0)
    scale = (MAP_SIZE - 4 * _GAP) / (maximum - minimum).max()
    positions = (positions - (minimum + maximum) / 2) * scale + MAP_SIZE / 2
    return list(map(Circle, *positions.T.tolist(), (radii * scale).tolist(), colour_indices.tolist()))


def _pack_circles(positions: Array, radii: Array) -> Array:
    """Resolve overlaps by repulsion, with an attraction to the origin during the first iterations."""
    positions = positions + np.random.default_rng(0).normal(size=positions.shape)
    min_distances = radii[:, None] + radii + _GAP
    for iteration in range(_ITERATION_COUNT):
        if iteration < 0.7 * _ITERATION_COUNT:
            positions *= 0.994
        offsets = positions[:, None] - positions
        distances = np.linalg.norm(offsets, axis=2) + 1e-9
        positions += 0.5 * (offsets * (np.maximum(min_distances - distances, 0) / distances)[..., None]).sum(
            axis=1
        )
    return positions
