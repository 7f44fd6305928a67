"""Group a sample of an index, and name the groups."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import normalize

from turnsense.backend.embedding import embed_texts
from turnsense.backend.graph import Array
from turnsense.backend.text_encoder import TextEncoder
from turnsense.errors import InputError
from turnsense.explore.discovery.assignments import IndexAssignments
from turnsense.explore.discovery.clustering import NO_GROUP, cluster_texts, sum_by_group
from turnsense.explore.discovery.key_phrases import create_group_name, extract_key_phrases
from turnsense.explore.discovery.novelty import NoveltyFilter
from turnsense.explore.discovery.reasons import AnalysedDialogue, ReasonAnalyser
from turnsense.explore.discovery.relevance import MIN_DIALOGUE_COUNT
from turnsense.explore.discovery.results import Discovery, Group, Member
from turnsense.explore.discovery.starter import create_starter_dialogues
from turnsense.explore.discovery.subjects import embed_with_next_turns, track_subjects
from turnsense.explore.discovery.turn_types import TurnType, split_words
from turnsense.explore.index import Index

SAMPLE_TURN_COUNT = 60_000
_MAX_FOLLOW_UP_GROUP_COUNT = 40
_EXAMPLE_COUNT = 5


class _TurnTable(NamedTuple):
    """The concatenated turns of dialogues."""

    members: list[Member]
    vectors: Array
    types: Array
    end_rows: Array  # the row after each dialogue's last turn


def discover_groups(
    index: Index,
    speakers: Collection[str],
    max_group_count: int | None,
    all_turns: bool,
    novelty_filter: NoveltyFilter | None,
) -> Discovery:
    analyser, sample = _analyse_sample(index, speakers)
    # A few dialogues, such as one long meeting, have too few openings to cluster.
    all_turns = all_turns or sum(item.reason is not None for item in sample) < MIN_DIALOGUE_COUNT
    selected = novelty_filter.select_unknown(sample) if novelty_filter else sample
    turns = _concatenate_turns(selected, sample[0].vectors.shape[1])
    reasons = [item.reason for item in selected if item.reason]
    reason_rows = np.flatnonzero(turns.types == TurnType.REQUEST)
    reason_vectors = np.array([reason.vector for reason in reasons], np.float32)
    groups = np.full(len(turns.members), NO_GROUP)
    if all_turns:
        turns.types[turns.types == TurnType.FOLLOW_UP] = TurnType.REQUEST
        rows = np.flatnonzero(turns.types == TurnType.REQUEST)
        embeddings = embed_with_next_turns(turns.vectors, rows, turns.types, turns.end_rows)
        groups[rows] = cluster_texts([turns.members[row].text for row in rows], embeddings, max_group_count)
    else:
        groups[reason_rows] = cluster_texts(
            [reason.text for reason in reasons], reason_vectors, max_group_count
        )
    is_request, current_groups = track_subjects(turns.vectors, turns.types, groups, turns.end_rows)
    rows = np.flatnonzero((turns.types == TurnType.FOLLOW_UP) & ~is_request)
    follow_up_groups = np.full(len(turns.members), NO_GROUP)
    follow_up_groups[rows] = cluster_texts(
        [turns.members[row].text for row in rows], turns.vectors[rows], _MAX_FOLLOW_UP_GROUP_COUNT
    )

    sampled_count = sum(len(item.dialogue.turns) for item in sample)
    scale = len(index) / sampled_count
    used_names: set[str] = set()
    routine_texts = [item.routine_text for item in sample]
    requests, follow_ups = (
        _describe_groups(turns, row_groups, routine_texts, scale, used_names, index.encoder)
        for row_groups in (np.where(is_request, current_groups, NO_GROUP), follow_up_groups)
    )
    names = [group.name for group in requests]
    grouped_count = sum(len(group.members) for group in requests + follow_ups)
    sampled_groups = dict.fromkeys((item.dialogue.id for item in sample), NO_GROUP)
    sampled_groups.update(
        zip((item.dialogue.id for item in selected if item.reason), groups[reason_rows], strict=True)
    )
    turn_groups = np.split(current_groups, turns.end_rows[:-1])
    return Discovery(
        requests=sorted(requests, key=lambda group: -group.size),
        follow_ups=follow_ups,
        turns=len(index),
        sampled=sampled_count,
        small_talk=round(scale * int((turns.types == TurnType.SMALL_TALK).sum())),
        other_speakers=round(scale * int((turns.types == TurnType.OTHER_SPEAKER).sum())),
        ungrouped=round(scale * (int((turns.types >= TurnType.FOLLOW_UP).sum()) - grouped_count)),
        known=round(scale * (sampled_count - len(turns.members))),
        starter=list(create_starter_dialogues([item.dialogue for item in selected], turn_groups, names)),
        assignments=IndexAssignments(
            index, analyser, novelty_filter, sampled_groups, reason_vectors, groups[reason_rows], names
        ),
    )


def _analyse_sample(index: Index, speakers: Collection[str]) -> tuple[ReasonAnalyser, list[AnalysedDialogue]]:
    dialogues = [
        (dialogue, vectors) for dialogue, vectors in index.dialogues(SAMPLE_TURN_COUNT) if dialogue.turns
    ]
    if not dialogues:
        raise InputError(f"{index.path} has no turns. Add some with `turnsense index`.")
    analyser = ReasonAnalyser(dialogues, index.encoder, speakers)
    sample = [analyser.analyse_dialogue(*item, sample_index) for sample_index, item in enumerate(dialogues)]
    if all((item.turn_types == TurnType.OTHER_SPEAKER).all() for item in sample):
        names = sorted({turn.speaker or "" for dialogue, _ in dialogues for turn in dialogue.turns})
        raise InputError(
            f"No turn is by {' or '.join(speakers) or 'a customer'}. The speakers are {names[:20]}. "
            "Pass the name of the speaker who makes the requests as --speaker."
        )
    return analyser, sample


def _concatenate_turns(analysed: Sequence[AnalysedDialogue], hidden_size: int) -> _TurnTable:
    return _TurnTable(
        [
            Member(str(item.dialogue.id), turn_index, turn.text)
            for item in analysed
            for turn_index, turn in enumerate(item.dialogue.turns)
        ],
        np.concatenate([np.zeros((0, hidden_size), np.float32), *(item.vectors for item in analysed)]),
        np.concatenate([np.zeros(0, np.int64), *(item.turn_types for item in analysed)]),
        np.cumsum([len(item.dialogue.turns) for item in analysed], dtype=np.int64),
    )


def _describe_groups(
    turns: _TurnTable,
    groups: Array,
    routine_texts: Sequence[str],
    scale: float,
    used_names: set[str],
    encoder: TextEncoder,
) -> list[Group]:
    if (groups == NO_GROUP).all():
        return []
    centroids = normalize(sum_by_group(turns.vectors, groups))
    group_rows = [np.flatnonzero(groups == group) for group in range(len(centroids))]
    group_texts = [[turns.members[row].text for row in rows.tolist()] for rows in group_rows]
    described = []
    for rows, centroid, phrases in zip(
        group_rows, centroids, extract_key_phrases(group_texts, routine_texts), strict=True
    ):
        # Opening requests come first, because they need no earlier turns as context.
        types = turns.types[rows]
        members = [turns.members[row] for row in rows[np.lexsort((-turns.vectors[rows] @ centroid, -types))]]
        texts = [member.text for member in members]
        examples = _select_examples(texts[: max((types == types.max()).sum(), _EXAMPLE_COUNT)])
        name = create_group_name(
            phrases, texts, used_names, partial(_compute_similarities, encoder, centroid)
        )
        described.append(Group(name, round(scale * len(rows)), phrases, examples, members, centroid.tolist()))
    return described


def _compute_similarities(encoder: TextEncoder, vector: Array, texts: list[str]) -> Array:
    similarities: Array = embed_texts(encoder, texts) @ vector
    return similarities


def _select_examples(texts: Sequence[str]) -> list[str]:
    """Return the first of `texts` and others at equal intervals, since the first few are near-duplicates."""
    distinct: dict[str, str] = {}
    for text in texts:
        distinct.setdefault(" ".join(split_words(text)), text)
    return list(distinct.values())[:: max(len(distinct) // (_EXAMPLE_COUNT + 2), 1)][:_EXAMPLE_COUNT]
