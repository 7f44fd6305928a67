"""Sample unlabelled transcripts of any size, in bounded memory."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import count
from random import Random

from turnsense.dialogue import Turn
from turnsense.errors import InputError
from turnsense.schema import get_speaker_name
from turnsense.tasks.examples import DialogueSegment, Example, estimate_token_count
from turnsense.training.inputs import DialogueSource

_MAX_SAMPLE_SIZE = 10_000  # segments in memory at once
_SEGMENT_TURN_COUNT = 40


class UnlabelledCorpus:
    """Each epoch is a reservoir sample of the whole source, so the order of its files does not matter."""

    def __init__(self, source: DialogueSource, roles: Sequence[str], seed: int) -> None:
        self._source = source
        self._role_indices = {name.casefold(): index for index, name in enumerate(roles)}
        self._seed = seed
        self.turn_count = self._segment_count = 0
        self.first_sample = self._draw_sample(0)
        if not self.first_sample:
            raise InputError("The unlabelled data has no turns. Give a file or directory of transcripts.")
        self.token_count = (
            estimate_token_count(self.first_sample) * self._segment_count // len(self.first_sample)
        )
        texts = "\n".join(example.text for segment in self.first_sample for example in segment)
        self.digest = hashlib.sha256(texts.encode()).hexdigest()

    def iterate_epochs(self) -> Iterator[Sequence[DialogueSegment]]:
        for epoch in count():
            yield (
                self.first_sample
                if epoch == 0 or self._segment_count <= _MAX_SAMPLE_SIZE
                else self._draw_sample(epoch)
            )

    def _draw_sample(self, epoch: int) -> list[DialogueSegment]:
        random = Random(f"{self._seed} {epoch}")
        sample: list[DialogueSegment] = []
        self.turn_count = self._segment_count = 0
        for dialogue in self._source():
            self.turn_count += len(dialogue.turns)
            for start in range(0, len(dialogue.turns), _SEGMENT_TURN_COUNT):
                self._segment_count += 1
                index = (
                    len(sample) if len(sample) < _MAX_SAMPLE_SIZE else random.randrange(self._segment_count)
                )
                if index < _MAX_SAMPLE_SIZE:
                    sample[index : index + 1] = [
                        list(map(self._create_example, dialogue.turns[start : start + _SEGMENT_TURN_COUNT]))
                    ]
        return sample

    def _create_example(self, turn: Turn) -> Example:
        return Example(
            turn.text,
            turn.speaker,
            self._role_indices.get(get_speaker_name(turn).casefold(), len(self._role_indices)),
        )
