"""What a task provides. The trainer, exporter, pipeline and scorer use tasks only through these classes.

A task's `__init__.py` imports neither numpy nor torch. Its decoder needs numpy, and its module torch.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeAlias, TypeVar

import msgspec
from msgspec import Meta, Struct

from turnsense.concepts import Concept
from turnsense.config import TrainingConfig
from turnsense.dialogue import Dialogue, Turn
from turnsense.errors import InputError
from turnsense.schema import Schema
from turnsense.tasks.columns import Column
from turnsense.tasks.examples import DialogueSegment
from turnsense.tasks.metrics import Metrics

if TYPE_CHECKING:
    from turnsense.tasks.chunk import TurnChunk
    from turnsense.tasks.module import ModuleInputs, TaskModule

LabelEncoder: TypeAlias = Callable[[Dialogue, DialogueSegment], None]
Label = TypeVar("Label")
TaskMemory = TypeVar("TaskMemory", bound=Struct)


class TaskConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A task's section of `TrainingConfig.tasks`."""

    loss_weight: Annotated[float, Meta(ge=0)] = 1.0


class EmptyMemory(Struct):
    """The memory of a decoder that needs none."""


class Decoder(Generic[TaskMemory]):
    """Turns the network's outputs into labels. It is immutable, and shared between threads."""

    memory_type: type[TaskMemory]  # of bounded size, with defaults; `Conversation.save()` serialises it
    is_causal: bool = True  # if false, a chunk is a whole dialogue and live tagging is refused
    uses_network: bool = True  # if false, it reads none of a chunk's `tokens`, `token_slices` and `outputs`

    def annotate_turns(self, chunk: "TurnChunk", memory: TaskMemory) -> None:
        """Write this task's labels to `chunk.turns`. The result must not depend on where chunks end."""

    def skip_turn(self, memory: TaskMemory) -> None:
        """Account for a turn that is in no chunk, because it has no role or no speech."""

    def annotate_dialogue(self, dialogue: Dialogue, memory: TaskMemory) -> None:
        """Write the dialogue-level result so far. In a live conversation, `dialogue.turns` is empty."""


class Task:
    """One kind of label. Subclass it, override what applies, and add the class to `registry.py`."""

    name: str  # its key in the schema, the card's `speakers`, the memory and the config
    dependencies: tuple[str, ...] = ()  # tasks that run first if the model has them
    columns: tuple[Column, ...] = ()
    schema_type: type[Struct] | None = None  # frozen; None for a task that stores nothing
    config_type: type[TaskConfig] = TaskConfig
    segment_token_count: int = 400  # the length to which training cuts a dialogue with these labels
    join_probability: float = 0.4  # how often such a dialogue starts from another one's context
    min_step_count: int = 150  # of a default schedule; fine-tuning always has this default
    is_sentence_level: bool = False  # if true for all tasks, single-turn data needs little fine-tuning
    pretraining_objective: str | None = None  # replaces the default objective

    def get_labels(self, turn: Turn) -> set[str]:
        """Return the labels on `turn`. A role gets this task if any of its turns has one."""
        return set()

    def get_dialogue_labels(self, dialogue: Dialogue) -> set[str]:
        """Return the labels of `dialogue`, by which the validation split is stratified."""
        return {label for turn in dialogue.turns for label in self.get_labels(turn)}

    def count_labels(self, turns: Sequence[Turn]) -> dict[str, int]:
        """Return this task's entries of `Card.data`."""
        return {}

    def prepare_dialogues(self, dialogues: list[Dialogue]) -> list[Dialogue]:
        """Return the training `dialogues` with any derived labels. The arguments are not modified."""
        return dialogues

    def build_schema(
        self, dialogues: Sequence[Dialogue], concepts: Sequence[Concept], base_schema: Schema | None
    ) -> Struct | None:
        """Return the label vocabulary, which extends that of `base_schema`, or None if it is empty."""
        return None

    def assign_roles(self, schema: Schema) -> Schema:
        """Return `schema` with any changes that need the roles or the other tasks' schemas."""
        return schema

    def describe_labels(self, schema: Schema) -> dict[str, Any]:
        """Return this task's fields of `Card`. A task without a field of its own adds to `labels`."""
        return {}

    def create_label_encoder(self, schema: Schema) -> LabelEncoder | None:
        """Return a function that sets the `targets` and `spans` of a dialogue's examples."""
        return None

    def create_metrics(self) -> Metrics | None:
        return None

    def create_module(self, inputs: "ModuleInputs") -> "TaskModule | None":
        """Return the head and loss. Called only if the schema has this task. None means rules only."""
        return None

    def create_decoder(self, schema: Schema, model_directory: Path) -> Decoder[Any] | None:
        """Return the decoder, or None if this task does not run with a model of `schema`."""
        return None


def parse_task_config(task: Task, config: TrainingConfig) -> TaskConfig:
    try:
        return msgspec.convert(config.tasks.get(task.name, {}), task.config_type, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"Invalid tasks.{task.name} in the training config: {error}.") from None


def extend_vocabulary(base_labels: Sequence[Label], labels: Iterable[Label]) -> list[Label]:
    """Append the new `labels` to `base_labels`, so that stored counts keep their indices."""
    return list(dict.fromkeys([*base_labels, *labels]))
