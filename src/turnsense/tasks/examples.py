"""Turns as training reads them: labels as indices, in segments that are small enough for one step."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from random import Random
from typing import Any, NamedTuple, TypeAlias

from turnsense.dialogue import Dialogue, Turn
from turnsense.registry import get_task, get_tasks
from turnsense.schema import DEFAULT_ROLE, Schema, get_speaker_name
from turnsense.text.transcript import Fragment, is_non_speech, link_fragments

_CONTEXT_TURN_COUNT = 2  # the turns that a later segment repeats, without targets
_UNLABELLED_TOKEN_COUNT = 400


class Span(NamedTuple):
    start: int
    end: int
    label: int  # an index into its task's vocabulary
    key: str = ""  # the value key of its text before augmentation, by which state values refer to it


@dataclass(slots=True)
class Example:
    """One turn. `targets` and `spans` are by task name, and an absent key means unlabelled."""

    text: str
    speaker: str | None
    role: int  # the number of roles stands for an unknown speaker
    targets: dict[str, Any] = field(default_factory=dict)
    spans: dict[str, list[Span]] = field(default_factory=dict)  # the augmenter moves these with the text

    @property
    def token_count(self) -> int:
        """An estimate that needs no tokenizer."""
        return len(self.text.encode()) // 4 + 3


DialogueSegment: TypeAlias = list[Example]


class ExampleEncoder:
    """Converts dialogues to examples. Labels that `schema` lacks, as a dev file may have, are omitted."""

    def __init__(self, schema: Schema) -> None:
        self._role_indices = {role.name.casefold(): index for index, role in enumerate(schema.roles)}
        encoders = (task.create_label_encoder(schema) for task in get_tasks() if task.name in schema.tasks)
        self._label_encoders = [encoder for encoder in encoders if encoder]

    def encode_dialogue(self, dialogue: Dialogue) -> DialogueSegment:
        """Return an example for each turn of `dialogue`."""
        examples = [Example(turn.text, turn.speaker, self._get_role_index(turn)) for turn in dialogue.turns]
        for encode_labels in self._label_encoders:
            encode_labels(dialogue, examples)
        return examples

    def _get_role_index(self, turn: Turn) -> int:
        default_index = self._role_indices.get(DEFAULT_ROLE, len(self._role_indices))
        return self._role_indices.get(get_speaker_name(turn).casefold(), default_index)


def estimate_token_count(segments: Iterable[DialogueSegment]) -> int:
    return sum(example.token_count for segment in segments for example in segment)


def get_target_names(segment: DialogueSegment) -> set[str]:
    return {name for example in segment for name in example.targets}


def flatten_batch(segments: Sequence[DialogueSegment]) -> tuple[list[Example], list[range]]:
    """Return the examples of all `segments` in one list, and the rows of each segment."""
    offsets = accumulate(map(len, segments), initial=0)
    return [example for segment in segments for example in segment], [
        range(*pair) for pair in pairwise(offsets)
    ]


def get_fragments(segments: Sequence[DialogueSegment]) -> list[Fragment]:
    """Return the encoder's input for each example of `segments`."""
    return [
        fragment
        for segment in segments
        for fragment in link_fragments((example.speaker, example.text) for example in segment)
    ]


def split_dialogue(dialogue: DialogueSegment, random: Random) -> Iterator[DialogueSegment]:
    """Split a long `dialogue` at random turns. As in tagging, turns without speech are skipped."""
    dialogue = [example for example in dialogue if not is_non_speech(example.text)] or dialogue
    limits = (get_task(name).segment_token_count for name in get_target_names(dialogue))
    limit = max(limits, default=_UNLABELLED_TOKEN_COUNT)
    if estimate_token_count([dialogue]) <= limit:
        yield dialogue
        return
    start, remaining_token_count = 0, random.randint(limit // 4, limit)
    for stop, example in enumerate(dialogue, 1):
        remaining_token_count -= example.token_count
        if remaining_token_count <= 0 or stop == len(dialogue):
            context = dialogue[max(start - _CONTEXT_TURN_COUNT, 0) : start]
            yield [replace(turn, targets={}) for turn in context] + dialogue[start:stop]
            start, remaining_token_count = stop, limit


def iterate_batches(
    epochs: Iterator[Sequence[DialogueSegment]], batch_token_count: int, random: Random
) -> Iterator[list[DialogueSegment]]:
    """Yield shuffled batches of about `batch_token_count` tokens, from each epoch's dialogues in turn."""
    batch, token_count = [], 0
    for dialogues in epochs:
        segments = [segment for dialogue in dialogues for segment in split_dialogue(dialogue, random)]
        random.shuffle(segments)
        for segment in segments:
            batch.append(segment)
            token_count += estimate_token_count([segment])
            if token_count >= batch_token_count:
                yield batch
                batch, token_count = [], min(token_count - batch_token_count, batch_token_count // 2)
