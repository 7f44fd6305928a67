"""Select the dialogues whose turns cover the most uncertain turns, by greedy facility location."""

import heapq
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from turnsense.backend.graph import Array
from turnsense.backend.neighbours import find_nearest

_SELF_GAIN = 0.05  # an uncertain "yes" depends on its context, so it has a gain even if the text is labelled
_NEIGHBOUR_COUNT_RANGE = 20, 200  # how many turns one turn can cover


def select_covering_dialogues(
    vectors: Array,
    weights: Array,
    labelled_vectors: Array,
    rows_by_dialogue: Mapping[int, Sequence[int]],
    costs: Sequence[float],
    count: int,
) -> Iterator[int]:
    """Yield the keys of `rows_by_dialogue`, each time the one with the highest gain for its cost.

    The rows index `vectors` and `weights`. A turn's coverage is its highest similarity to a labelled or
    selected turn. The lower `count`, the number of dialogues to select, the more neighbours a turn covers.
    """
    neighbour_count = int(np.clip(len(rows_by_dialogue) // count, *_NEIGHBOUR_COUNT_RANGE))
    neighbours, similarities = find_nearest(vectors, vectors, neighbour_count)
    coverage = np.zeros(len(vectors), np.float32)
    if len(labelled_vectors):
        coverage = find_nearest(vectors, labelled_vectors, 1)[1][:, 0]

    def compute_gain(dialogue_index: int) -> float:
        rows = rows_by_dialogue[dialogue_index]
        covered_rows, indices = np.unique(neighbours[rows].ravel(), return_inverse=True)
        new_coverage = coverage[covered_rows]
        np.maximum.at(new_coverage, indices, similarities[rows].ravel())
        gain = (
            weights[covered_rows] @ (new_coverage - coverage[covered_rows]) + _SELF_GAIN * weights[rows].sum()
        )
        return float(gain / costs[dialogue_index])

    # Gains only decrease, so a stale gain is an upper bound and few need recomputing.
    queue = [(-compute_gain(dialogue_index), dialogue_index) for dialogue_index in rows_by_dialogue]
    heapq.heapify(queue)
    while queue:
        _, dialogue_index = heapq.heappop(queue)
        entry = (-compute_gain(dialogue_index), dialogue_index)
        if queue and entry > queue[0]:
            heapq.heappush(queue, entry)
        else:
            yield dialogue_index
            selected_vectors = vectors[rows_by_dialogue[dialogue_index]]
            np.maximum(coverage, find_nearest(vectors, selected_vectors, 1)[1][:, 0], out=coverage)
