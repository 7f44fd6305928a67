"""The slots task: named spans of a turn, with normalised values."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from turnsense.concepts import Concept
from turnsense.dialogue import Dialogue, Slot, Turn, get_value_key
from turnsense.schema import Schema
from turnsense.tasks.columns import Column
from turnsense.tasks.examples import DialogueSegment, Span
from turnsense.tasks.protocols import Decoder, LabelEncoder, Task, TaskConfig, extend_vocabulary
from turnsense.tasks.slots.metrics import SlotMetrics
from turnsense.tasks.slots.schema import IMPLIED, SlotsSchema, SlotType

if TYPE_CHECKING:
    from turnsense.tasks.module import ModuleInputs, TaskModule


def format_slot(slot: Slot, turn_text: str) -> str:
    name = f"{slot.name}/{slot.role}" if slot.role else slot.name
    text = turn_text[slot.start : slot.end]
    return f"{name}: {text}" + ("" if slot.value is None or str(slot.value) == text else f" ({slot.value})")


class SlotsConfig(TaskConfig, frozen=True, kw_only=True):
    swap_probability: Annotated[float, Meta(ge=0, le=1)] = 0.6  # of new values in a training segment


class SlotsTask(Task):
    name = "slots"
    dependencies = ("intent",)
    columns = (
        Column("slots", "Slots", lambda turn, _: [format_slot(slot, turn.text) for slot in turn.slots]),
    )
    schema_type = SlotsSchema
    config_type = SlotsConfig
    min_step_count = 400  # generated values keep a small data set from being memorised

    def get_labels(self, turn: Turn) -> set[str]:
        return {slot.name for slot in turn.slots or () if IMPLIED not in slot.extra}

    def count_labels(self, turns: Sequence[Turn]) -> dict[str, int]:
        return {"slots": sum(len(turn.slots or ()) for turn in turns)}

    def build_schema(
        self, dialogues: Sequence[Dialogue], concepts: Sequence[Concept], base_schema: Schema | None
    ) -> SlotsSchema | None:
        from turnsense.tasks.slots.usage import add_usage
        from turnsense.text.tokens import is_inside_word

        slots = [
            (turn.text, slot)
            for dialogue in dialogues
            for turn in dialogue.turns
            for slot in turn.slots or ()
        ]
        slot_types = {SlotType(slot.name, slot.role, slot.group, IMPLIED in slot.extra) for _, slot in slots}
        split_count = sum(
            is_inside_word(text, slot.start) or is_inside_word(text, slot.end) for text, slot in slots
        )
        base = (base_schema and base_schema.find_task(SlotsSchema)) or SlotsSchema([], True)
        vocabulary = extend_vocabulary(base.slot_types, sorted(slot_types, key=repr))
        whole_words = base.whole_words and split_count <= 0.01 * len(slots)
        schema = replace(base, slot_types=vocabulary, whole_words=whole_words)
        return add_usage(schema, dialogues) if vocabulary else None

    def describe_labels(self, schema: Schema) -> dict[str, Any]:
        slot_types = schema.tasks[self.name].slot_types
        return {"slots": sorted({slot_type.name for slot_type in slot_types if not slot_type.hidden})}

    def create_label_encoder(self, schema: Schema) -> LabelEncoder:
        slot_types = schema.tasks[self.name].slot_types
        indices = {(slot.name, slot.role, slot.group): index for index, slot in enumerate(slot_types)}

        def encode_labels(dialogue: Dialogue, examples: DialogueSegment) -> None:
            for turn, example in zip(dialogue.turns, examples, strict=True):
                if turn.slots is not None:
                    example.spans[self.name] = sorted(
                        Span(
                            slot.start,
                            slot.end,
                            indices[key],
                            get_value_key(turn.text[slot.start : slot.end]),
                        )
                        for slot in turn.slots
                        if (key := (slot.name, slot.role, slot.group)) in indices
                    )

        return encode_labels

    def create_metrics(self) -> SlotMetrics:
        return SlotMetrics()

    def create_module(self, inputs: "ModuleInputs") -> "TaskModule":
        from turnsense.tasks.slots.module import SlotsModule

        return SlotsModule(inputs)

    def create_decoder(self, schema: Schema, model_directory: Path) -> Decoder[Any] | None:
        from turnsense.tasks.slots.decoder import SlotDecoder

        return SlotDecoder(schema) if self.name in schema.tasks else None
