"""Cluster texts without a given number of clusters.

Each text is linked to its nearest neighbours, and two texts share a group if short random walks from them
have similar end distributions. Unlike k-means, this does not assume spherical clusters.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from turnsense.backend.graph import Array
from turnsense.backend.neighbours import find_nearest
from turnsense.explore.discovery.turn_types import split_words

NO_GROUP = -1
_MAX_NODE_COUNT = 5_000  # memory grows with its square; other texts join their neighbours' group
_MIN_NODE_COUNT = 100  # with fewer distinct texts, duplicates become nodes too
_WALK_STEP_COUNT = 6
_PROJECTION_SIZE = 512  # random projections that approximate a walk's end distribution
_WORD_BUCKET_COUNT, _WORD_WEIGHT = 2048, 0.5
_MAX_WALK_DISTANCE = 0.4  # cosine distance; more distant clusters stay separate
_MERGE_SIMILARITY = 0.88  # groups whose centroids are more similar are merged regardless
_OUTLIER_SIMILARITY = 0.4  # a text that is less similar to the rest of its group gets `NO_GROUP`
_MIN_GROUP_SIZE = 3
_VOTE_COUNT = 5


def cluster_texts(texts: Sequence[str], vectors: Array, max_group_count: int | None = None) -> Array:
    """Return each text's group index, with the largest group first, or `NO_GROUP`."""
    if len(texts) < _MIN_GROUP_SIZE:
        return np.full(len(texts), NO_GROUP)
    node_rows = _select_node_rows(texts)
    centred = normalize(vectors - vectors[node_rows].mean(axis=0))
    nodes = centred[node_rows]
    # Rare words separate texts that the encoder conflates, and two graphs cancel each other's spurious edges.
    word_vectors = _compute_word_vectors([texts[row] for row in node_rows])
    nodes_with_words = normalize(np.hstack([nodes, _WORD_WEIGHT * word_vectors]))
    walks = normalize(np.hstack([_embed_random_walks(nodes), _embed_random_walks(nodes_with_words)]))
    distances = squareform(np.maximum(1 - walks @ walks.T, 0), checks=False)
    clusters = fcluster(linkage(distances, "average"), _MAX_WALK_DISTANCE, "distance") - 1
    groups = np.full(len(texts), NO_GROUP)
    groups[node_rows] = _renumber_by_size(_merge_groups(vectors[node_rows], clusters, max_group_count))
    is_grouped = groups != NO_GROUP
    if not is_grouped.any():
        return groups
    groups[~is_grouped] = _vote_for_groups(centred[~is_grouped], centred[is_grouped], groups[is_grouped])
    other_members = normalize(sum_by_group(vectors, groups)[groups] - vectors)
    groups[(vectors * other_members).sum(axis=1) < _OUTLIER_SIMILARITY] = NO_GROUP
    return _renumber_by_size(groups)


def assign_to_groups(queries: Array, vectors: Array, groups: Array) -> Array:
    """Return the group of each new vector in `queries`, given the `groups` of the clustered `vectors`."""
    if (groups == NO_GROUP).all():
        return np.full(len(queries), NO_GROUP)
    mean = vectors.mean(axis=0)
    assigned = _vote_for_groups(normalize(queries - mean), normalize(vectors - mean), groups)
    centroids = normalize(sum_by_group(vectors, groups))
    assigned[(queries * centroids[assigned]).sum(axis=1) < _OUTLIER_SIMILARITY] = NO_GROUP
    return assigned


def sum_by_group(vectors: Array, groups: Array) -> Array:
    """Return the sum of each group's `vectors`, as [groups, hidden_size]."""
    rows = np.flatnonzero(groups != NO_GROUP)
    totals = np.zeros((groups.max() + 1, vectors.shape[1]), np.float32)
    np.add.at(totals, groups[rows], vectors[rows])
    return totals


def _vote_for_groups(queries: Array, vectors: Array, groups: Array) -> Array:
    votes = groups[find_nearest(queries, vectors, _VOTE_COUNT)[0]]
    return np.array([Counter(row).most_common(1)[0][0] for row in votes.tolist()], np.int64)


def _select_node_rows(texts: Sequence[str]) -> list[int]:
    """Return rows with distinct texts, because duplicates would form a disconnected component.

    That is the right result where there are few distinct texts, as with buttons.
    """
    rows_by_text = defaultdict(list)
    for row in np.random.default_rng(0).permutation(len(texts)).tolist():
        rows_by_text[" ".join(split_words(texts[row]))].append(row)
    copy_count = max(_MIN_NODE_COUNT // len(rows_by_text), 1)
    return [row for rows in rows_by_text.values() for row in rows[:copy_count]][:_MAX_NODE_COUNT]


def _compute_word_vectors(texts: Sequence[str]) -> Array:
    hasher = FeatureHasher(_WORD_BUCKET_COUNT, input_type="string", alternate_sign=False, dtype=np.float32)
    counts = hasher.transform(map(split_words, texts))
    weighted: Array = TfidfTransformer(sublinear_tf=True).fit_transform(counts).toarray()
    return weighted


def _embed_random_walks(vectors: Array) -> Array:
    node_count = len(vectors)
    neighbours, similarities = find_nearest(vectors, vectors, int(2.7 * node_count**0.25) + 1)
    # Each node has its own bandwidth, so that sparse and dense regions are treated alike.
    distances = similarities[:, 1:2] - similarities[:, 1:]
    weights = np.exp(-distances / (0.7 * distances.mean(axis=1, keepdims=True) + 1e-6))
    row_offsets = np.arange(node_count + 1) * weights.shape[1]
    edges = sparse.csr_array(
        (weights.ravel(), neighbours[:, 1:].ravel(), row_offsets), (node_count, node_count)
    )
    transitions = normalize(edges + edges.T + 3 * edges.minimum(edges.T), norm="l1")  # favours mutual edges
    projections: Array = np.random.default_rng(0).standard_normal((node_count, _PROJECTION_SIZE), np.float32)
    for _ in range(_WALK_STEP_COUNT):
        projections = transitions @ projections
    projections = normalize(projections)
    return projections


def _merge_groups(vectors: Array, groups: Array, max_group_count: int | None) -> Array:
    """Merge the two most similar groups while they exceed `_MERGE_SIMILARITY`, or there are too many."""
    totals = sum_by_group(vectors, groups)
    remaining = np.arange(len(totals))
    while len(remaining) > 1:
        centroids = normalize(totals[remaining])
        similarities = centroids @ centroids.T - 3 * np.eye(len(remaining))
        if similarities.max() < _MERGE_SIMILARITY and len(remaining) <= (max_group_count or len(remaining)):
            break
        target, source = remaining[list(divmod(int(similarities.argmax()), len(remaining)))]
        totals[target] += totals[source]
        groups = np.where(groups == source, target, groups)
        remaining = remaining[remaining != source]
    return groups


def _renumber_by_size(groups: Array) -> Array:
    sizes = Counter(groups[groups != NO_GROUP].tolist()).most_common()
    ranks = {group: rank for rank, (group, size) in enumerate(sizes) if size >= _MIN_GROUP_SIZE}
    return np.array([ranks.get(group, NO_GROUP) for group in groups.tolist()])
