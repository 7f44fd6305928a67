"""The rows of the vector table and the types of a query on it. This module does not import LanceDB."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from turnsense.backend.embedding import find_reply_indices, join_fragments, mix_with_questions
from turnsense.backend.graph import Array
from turnsense.dialogue import Dialogue
from turnsense.explore.store.keys import compute_text_key, hash_stored_terms, list_turn_terms

# The stored names of the fields of `VectorRows`. The first four are also the fields of `Match`.
COLUMN_NAMES = ("dialogue", "position", "reply", "wording", "labels", "vector")


class VectorRows(NamedTuple):
    """A row for each turn, and a second row, marked `is_reply`, for a turn that depends on earlier text.

    That of a short reply includes its question, and that of a fragment the earlier text of its utterance.
    """

    dialogue_numbers: Array
    positions: Array
    is_reply: Array
    text_keys: Array  # equal for repeated texts
    filter_keys: list[list[int]]
    vectors: Array  # [rows, width], float32: LanceDB compares float16 four times as slowly


class Match(NamedTuple):
    dialogue_number: int
    position: int
    is_reply: bool
    text_key: int
    score: float


class RowFilter(NamedTuple):
    filter_keys: Sequence[Sequence[int]] = ()  # a row must have one key of each list
    include_replies: bool = True
    text_keys: Sequence[int] | None = None  # if given, a row must have one of them
    excluded_text_keys: Sequence[int] = ()
    excluded_turns: Collection[tuple[int, int]] = ()  # (dialogue number, position)


def build_rows(
    dialogues: Sequence[Dialogue],
    turn_vectors: Array,
    embed_texts: Callable[[list[str]], Array] | None = None,
) -> VectorRows:
    """Return the rows of `dialogues`, numbered from 0. `turn_vectors` [turns, width] are without context.

    Without `embed_texts`, fragments get no second row, as in an index of format 1.
    """
    utterance_texts = []
    turn_rows: list[tuple[int, int, int, list[int]]] = []
    fragment_rows, reply_rows, reply_indices = [], [], []
    for dialogue_index, dialogue in enumerate(dialogues):
        offset, turns = len(turn_rows), dialogue.turns
        for position, (turn, terms) in enumerate(zip(turns, list_turn_terms(dialogue), strict=True)):
            turn_rows.append(
                (dialogue_index, position, compute_text_key(turn.text), hash_stored_terms(terms))
            )
        utterances = join_fragments(turns) if embed_texts else {}
        for position, text in utterances.items():
            text_key = compute_text_key("", text)  # differs from the key of a turn with the whole text
            fragment_rows.append((dialogue_index, position, text_key, turn_rows[offset + position][3]))
            utterance_texts.append(text)
        for position in (index for index in find_reply_indices(turns) if index not in utterances):
            text_key = compute_text_key(turns[position - 1].text, turns[position].text)
            reply_rows.append((dialogue_index, position, text_key, turn_rows[offset + position][3]))
            reply_indices.append(offset + position)
    rows = turn_rows + fragment_rows + reply_rows
    fragment_vectors = [embed_texts(utterance_texts)] if embed_texts and utterance_texts else []
    numbers, positions, text_keys = np.array([row[:3] for row in rows], np.int64).reshape(-1, 3).T.copy()
    return VectorRows(
        dialogue_numbers=numbers,
        positions=positions,
        is_reply=np.arange(len(rows)) >= len(turn_rows),
        text_keys=text_keys,
        filter_keys=[row[3] for row in rows],
        vectors=np.concatenate(
            [turn_vectors, *fragment_vectors, mix_with_questions(turn_vectors, reply_indices)]
        ),
    )


def select_distinct_rows(row_indices: Array, columns: Sequence[Array], row_filter: RowFilter) -> Array:
    """Keep the first of `row_indices` for each text key, skipping the turns that `row_filter` excludes.

    `columns` are the first four of `COLUMN_NAMES`.
    """
    dialogue_numbers, positions, _, text_keys = columns
    for number, position in row_filter.excluded_turns:
        row_indices = row_indices[
            (dialogue_numbers[row_indices] != number) | (positions[row_indices] != position)
        ]
    distinct_indices: Array = row_indices[np.sort(np.unique(text_keys[row_indices], return_index=True)[1])]
    return distinct_indices


def create_matches(row_indices: Array, columns: Sequence[Array], scores: Array) -> list[Match]:
    """Return the rows at `row_indices` with their `scores`, best first."""
    values = [column[row_indices].tolist() for column in columns]
    return sorted(map(Match, *values, scores.tolist()), key=lambda match: -match.score)


def count_occurrences(text_keys: Sequence[int], sorted_text_keys: Array) -> list[int]:
    counts = sorted_text_keys.searchsorted(text_keys, "right") - sorted_text_keys.searchsorted(text_keys)
    return list(counts.tolist())
