"""The intent task: one label for a turn, or None for out of scope."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import UNSET
from msgspec.structs import replace

from turnsense.concepts import Concept
from turnsense.dialogue import OUT_OF_SCOPE, Dialogue, Turn
from turnsense.schema import Schema
from turnsense.tasks.columns import Column
from turnsense.tasks.examples import DialogueSegment
from turnsense.tasks.intent.metrics import IntentMetrics
from turnsense.tasks.intent.schema import IntentSchema
from turnsense.tasks.protocols import Decoder, LabelEncoder, Task, extend_vocabulary

if TYPE_CHECKING:
    from turnsense.tasks.module import ModuleInputs, TaskModule


def _format_intent(turn: Turn, _: Turn | None) -> list[str]:
    name = turn.intent or OUT_OF_SCOPE
    return [name if turn.confidence is None else f"{name} {turn.confidence:.0%}"]


class BaseIntentTask(Task):
    """The parts that single and multiple intents share. The schema of either has a list `intents`."""

    segment_token_count = 1200

    def extend_intents(self, base_intents: Sequence[str], dialogues: Sequence[Dialogue]) -> list[str]:
        return extend_vocabulary(base_intents, sorted(set().union(*map(self.get_dialogue_labels, dialogues))))

    def describe_labels(self, schema: Schema) -> dict[str, Any]:
        return {"intents": sorted(schema.tasks[self.name].intents)}


class IntentTask(BaseIntentTask):
    name = "intent"
    columns = (Column("intent", "Intent", _format_intent),)
    schema_type = IntentSchema
    is_sentence_level = True

    def get_labels(self, turn: Turn) -> set[str]:
        return {turn.intent} if isinstance(turn.intent, str) else set()

    def count_labels(self, turns: Sequence[Turn]) -> dict[str, int]:
        return {"turns_with_intent": sum(turn.intent is not UNSET for turn in turns)}

    def build_schema(
        self, dialogues: Sequence[Dialogue], concepts: Sequence[Concept], base_schema: Schema | None
    ) -> IntentSchema | None:
        base = (base_schema and base_schema.find_task(IntentSchema)) or IntentSchema([])
        intents = self.extend_intents(base.intents, dialogues)
        return replace(base, intents=intents) if intents else None

    def create_label_encoder(self, schema: Schema) -> LabelEncoder:
        indices = {name: index for index, name in enumerate([*schema.tasks[self.name].intents, None])}

        def encode_labels(dialogue: Dialogue, examples: DialogueSegment) -> None:
            for turn, example in zip(dialogue.turns, examples, strict=True):
                if turn.intent in indices:
                    example.targets[self.name] = indices[turn.intent]

        return encode_labels

    def create_metrics(self) -> IntentMetrics:
        return IntentMetrics()

    def create_module(self, inputs: "ModuleInputs") -> "TaskModule":
        from turnsense.tasks.intent.module import IntentModule

        return IntentModule(inputs)

    def create_decoder(self, schema: Schema, model_directory: Path) -> Decoder[Any] | None:
        from turnsense.tasks.intent.decoder import IntentDecoder

        return IntentDecoder(schema) if self.name in schema.tasks else None
