"""The multi-intent task: any number of intents for a turn. It replaces the intent task in a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from turnsense.concepts import Concept
from turnsense.dialogue import Dialogue, Turn
from turnsense.errors import InputError
from turnsense.schema import Schema
from turnsense.tasks.columns import Column
from turnsense.tasks.examples import DialogueSegment
from turnsense.tasks.intent import BaseIntentTask
from turnsense.tasks.multi_intent.metrics import MultiIntentMetrics, get_intent_set
from turnsense.tasks.multi_intent.schema import MultiIntentSchema
from turnsense.tasks.protocols import Decoder, LabelEncoder

if TYPE_CHECKING:
    from turnsense.tasks.module import ModuleInputs, TaskModule


def _format_intents(turn: Turn, _: Turn | None) -> list[str]:
    confidences = turn.intent_confidences or {}
    return [f"{name} {confidences[name]:.0%}" if name in confidences else name for name in turn.intents or ()]


class MultiIntentTask(BaseIntentTask):
    name = "multi_intent"
    columns = (Column("intents", "Intents", _format_intents),)
    schema_type = MultiIntentSchema

    def get_labels(self, turn: Turn) -> set[str]:
        return get_intent_set(turn) or set()

    def count_labels(self, turns: Sequence[Turn]) -> dict[str, int]:
        count = sum(turn.intents is not None for turn in turns)
        return {"turns_with_intents": count} if count else {}

    def build_schema(
        self, dialogues: Sequence[Dialogue], concepts: Sequence[Concept], base_schema: Schema | None
    ) -> MultiIntentSchema | None:
        base = base_schema and base_schema.find_task(MultiIntentSchema)
        if not base and not any(turn.intents for dialogue in dialogues for turn in dialogue.turns):
            return None
        if base_schema and "intent" in base_schema.tasks:
            raise InputError(
                'The data has "intents" lists, but the base model gives one intent for each turn. '
                "Train on all the data without --from."
            )
        base = base or MultiIntentSchema([])
        return replace(base, intents=self.extend_intents(base.intents, dialogues))

    def assign_roles(self, schema: Schema) -> Schema:
        if self.name not in schema.tasks:
            return schema
        roles = [
            replace(role, tasks=[name for name in role.tasks if name != "intent"]) for role in schema.roles
        ]
        return replace(
            schema, roles=roles, tasks={name: task for name, task in schema.tasks.items() if name != "intent"}
        )

    def create_label_encoder(self, schema: Schema) -> LabelEncoder:
        indices = {name: index for index, name in enumerate(schema.tasks[self.name].intents)}

        def encode_labels(dialogue: Dialogue, examples: DialogueSegment) -> None:
            for turn, example in zip(dialogue.turns, examples, strict=True):
                if (names := get_intent_set(turn)) is not None:
                    example.targets[self.name] = sorted(indices[name] for name in names if name in indices)

        return encode_labels

    def create_metrics(self) -> MultiIntentMetrics:
        return MultiIntentMetrics()

    def create_module(self, inputs: "ModuleInputs") -> "TaskModule":
        from turnsense.tasks.multi_intent.module import MultiIntentModule

        return MultiIntentModule(inputs)

    def create_decoder(self, schema: Schema, model_directory: Path) -> Decoder[Any] | None:
        from turnsense.tasks.multi_intent.decoder import MultiIntentDecoder

        return MultiIntentDecoder(schema) if self.name in schema.tasks else None
