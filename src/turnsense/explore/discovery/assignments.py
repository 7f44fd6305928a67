"""Assign every dialogue of an index to a group, including those outside the sample."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from turnsense.backend.graph import Array
from turnsense.chunks import split_into_chunks
from turnsense.dialogue import Dialogue
from turnsense.explore.discovery.clustering import NO_GROUP, assign_to_groups
from turnsense.explore.discovery.novelty import NoveltyFilter
from turnsense.explore.discovery.reasons import ReasonAnalyser
from turnsense.explore.discovery.results import Assignment
from turnsense.explore.index import Index

_CHUNK_TURN_COUNT = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class IndexAssignments:
    """Iterates over `index` in constant memory. A dialogue outside the sample gets its neighbours' group."""

    index: Index
    analyser: ReasonAnalyser
    novelty_filter: NoveltyFilter | None
    sampled_groups: Mapping[str | int | None, int]  # by dialogue id
    reason_vectors: Array  # of the clustered dialogues
    reason_groups: Array
    names: Sequence[str]

    def __iter__(self) -> Iterator[Assignment]:
        for chunk in split_into_chunks(
            self.index.dialogues(), lambda item: len(item[0].turns), _CHUNK_TURN_COUNT
        ):
            groups = self._assign_dialogues(
                [item for item in chunk if item[0].turns and item[0].id not in self.sampled_groups]
            )
            for dialogue, _ in chunk:
                group = self.sampled_groups.get(dialogue.id, groups.get(dialogue.id, NO_GROUP))
                yield Assignment(dialogue.id, None if group == NO_GROUP else self.names[group])

    def _assign_dialogues(self, dialogues: Sequence[tuple[Dialogue, Array]]) -> dict[str | int | None, int]:
        analysed = [self.analyser.analyse_dialogue(*item) for item in dialogues]
        if self.novelty_filter:
            analysed = self.novelty_filter.select_unknown(analysed)
        if not (vectors := {item.dialogue.id: item.reason.vector for item in analysed if item.reason}):
            return {}
        groups = assign_to_groups(np.array(list(vectors.values())), self.reason_vectors, self.reason_groups)
        return dict(zip(vectors, groups.tolist(), strict=True))
