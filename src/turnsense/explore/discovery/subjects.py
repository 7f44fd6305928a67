"""Detect where a dialogue changes from one group of requests to another."""

import numpy as np
from sklearn.preprocessing import normalize

from turnsense.backend.graph import Array
from turnsense.explore.discovery.clustering import NO_GROUP, sum_by_group
from turnsense.explore.discovery.turn_types import TurnType

_CONTEXT_TURN_COUNT, _CONTEXT_WEIGHT = 4, 0.7
# Similarities to a group's centroid, after the mean of all turns is subtracted.
_MIN_REQUEST_SIMILARITY = 0.35  # of a turn without its context
_MIN_CHANGE_MARGIN = 0.35  # by which another group must exceed the current one


def embed_with_next_turns(vectors: Array, rows: Array, turn_types: Array, end_rows: Array) -> Array:
    """Return unit vectors of the turns at `rows`, each mixed with the few turns that follow it.

    `end_rows` has the row after each dialogue's last turn.
    """
    embeddings: Array = vectors[rows]
    boundaries = np.union1d(end_rows, np.flatnonzero(turn_types == TurnType.REQUEST))
    stops = np.minimum(rows + 1 + _CONTEXT_TURN_COUNT, boundaries[np.searchsorted(boundaries, rows, "right")])
    for embedding, row, stop in zip(embeddings, rows, stops, strict=True):
        context = vectors[row + 1 : stop][turn_types[row + 1 : stop] != TurnType.SMALL_TALK].sum(axis=0)
        embedding += _CONTEXT_WEIGHT * context / max(np.linalg.norm(context), 1e-9)
        embedding /= np.linalg.norm(embedding)
    return embeddings


def track_subjects(vectors: Array, turn_types: Array, groups: Array, end_rows: Array) -> tuple[Array, Array]:
    """Return a mask of all requests and each customer turn's current group, given the openings' `groups`.

    A follow-up is a new request if, with its next turns, it is much nearer to another group.
    """
    is_request, current_groups = turn_types == TurnType.REQUEST, groups.copy()
    if (groups == NO_GROUP).all():
        return is_request, current_groups
    rows = np.flatnonzero(turn_types >= TurnType.FOLLOW_UP)
    embeddings = embed_with_next_turns(vectors, rows, turn_types, end_rows)
    embeddings = normalize(embeddings - embeddings.mean(axis=0))
    centroids = normalize(sum_by_group(embeddings, groups[rows]))
    turn_similarities = normalize(vectors[rows] - vectors[rows].mean(axis=0)) @ centroids.T
    similarities = embeddings @ centroids.T
    indices = np.cumsum(turn_types >= TurnType.FOLLOW_UP) - 1
    start_rows = set(end_rows.tolist())
    group = NO_GROUP
    for row, (turn_type, index) in enumerate(zip(turn_types.tolist(), indices.tolist(), strict=True)):
        if turn_type == TurnType.REQUEST or row in start_rows:
            group = groups[row]
        elif turn_type == TurnType.FOLLOW_UP:
            best_group = int(similarities[index].argmax())
            margin = similarities[index, best_group] - (
                0 if group == NO_GROUP else similarities[index, group]
            )
            if margin > _MIN_CHANGE_MARGIN and turn_similarities[index, best_group] > _MIN_REQUEST_SIMILARITY:
                group, is_request[row] = best_group, True
        if turn_type != TurnType.OTHER_SPEAKER:
            current_groups[row] = group
    return is_request, current_groups
