"""The classification tasks: any field of `labels`, on a whole dialogue or on a turn."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec.structs import replace

from turnsense.concepts import Concept
from turnsense.dialogue import Dialogue, Turn
from turnsense.schema import Schema
from turnsense.tasks.classification.fields import (
    CARD_PREFIXES,
    Level,
    build_vocabularies,
    format_value,
    get_labels,
    normalise_value,
)
from turnsense.tasks.classification.metrics import DialogueLabelMetrics, TurnLabelMetrics
from turnsense.tasks.classification.schema import (
    DialogueField,
    DialogueLabelSchema,
    TurnField,
    TurnLabelSchema,
)
from turnsense.tasks.columns import Column
from turnsense.tasks.examples import DialogueSegment
from turnsense.tasks.protocols import Decoder, LabelEncoder, Task

if TYPE_CHECKING:
    from turnsense.tasks.module import ModuleInputs, TaskModule

_Field = TypeVar("_Field", DialogueField, TurnField)


def _format_labels(record: Dialogue | Turn, _: Turn | None) -> list[str]:
    details = record.label_details or {}
    return [
        f"{field}: {format_value(value)}" + (f" {details[field].confidence:.0%}" if field in details else "")
        for field, value in get_labels(record).items()
    ]


def _get_label_keys(record: Dialogue | Turn) -> set[str]:
    return {f"{field}={normalise_value(value)}" for field, value in get_labels(record).items()}


def _extend_fields(
    base_fields: Sequence[_Field], records: Iterable[Dialogue | Turn], field_type: type[_Field]
) -> list[_Field]:
    """Append the new fields and values of `records`, so that those of `base_fields` keep their indices."""
    fields = {field.name: field for field in base_fields}
    vocabularies = build_vocabularies(records, {field.name: field.values for field in base_fields})
    return [
        replace(fields.get(name) or field_type(name, []), values=values)
        for name, values in vocabularies.items()
    ]


class _ClassificationTask(Task):
    level: Level
    is_sentence_level = True

    def describe_labels(self, schema: Schema) -> dict[str, Any]:
        prefix, fields = CARD_PREFIXES[self.level], schema.tasks[self.name].fields
        return {"labels": {prefix + field.name: list(map(format_value, field.values)) for field in fields}}

    def create_label_encoder(self, schema: Schema) -> LabelEncoder:
        """The target maps field names to value indices. That of a dialogue is on its first example."""
        indices = {
            (field.name, normalise_value(value)): index
            for field in schema.tasks[self.name].fields
            for index, value in enumerate([*field.values, None])
        }

        def encode_labels(dialogue: Dialogue, examples: DialogueSegment) -> None:
            records: Sequence[Dialogue | Turn] = dialogue.turns if self.level == "turn" else [dialogue]
            for record, example in zip(records, examples, strict=False):
                keys = ((field, normalise_value(value)) for field, value in get_labels(record).items())
                if target := {key[0]: indices[key] for key in keys if key in indices}:
                    example.targets[self.name] = target

        return encode_labels


class DialogueLabelTask(_ClassificationTask):
    name = "dialogue_labels"
    level = "dialogue"
    columns = (Column("labels", "Labels", _format_labels, is_dialogue_level=True),)
    schema_type = DialogueLabelSchema

    def get_dialogue_labels(self, dialogue: Dialogue) -> set[str]:
        return _get_label_keys(dialogue)

    def build_schema(
        self, dialogues: Sequence[Dialogue], concepts: Sequence[Concept], base_schema: Schema | None
    ) -> DialogueLabelSchema | None:
        base = base_schema and base_schema.find_task(DialogueLabelSchema)
        records = (dialogue for dialogue in dialogues if dialogue.labels and dialogue.turns)
        fields = _extend_fields(base.fields if base else [], records, DialogueField)
        return DialogueLabelSchema(fields) if fields else None

    def create_metrics(self) -> DialogueLabelMetrics:
        return DialogueLabelMetrics()

    def create_module(self, inputs: "ModuleInputs") -> "TaskModule":
        from turnsense.tasks.classification.module import DialogueLabelModule

        return DialogueLabelModule(inputs)

    def create_decoder(self, schema: Schema, model_directory: Path) -> Decoder[Any] | None:
        from turnsense.tasks.classification.decoder import DialogueLabelDecoder

        return DialogueLabelDecoder(schema.tasks[self.name]) if self.name in schema.tasks else None


class TurnLabelTask(_ClassificationTask):
    name = "turn_labels"
    level = "turn"
    columns = (Column("labels", "Labels", _format_labels),)
    schema_type = TurnLabelSchema

    def get_labels(self, turn: Turn) -> set[str]:
        return _get_label_keys(turn) if turn.labels else set()

    def build_schema(
        self, dialogues: Sequence[Dialogue], concepts: Sequence[Concept], base_schema: Schema | None
    ) -> TurnLabelSchema | None:
        base = base_schema and base_schema.find_task(TurnLabelSchema)
        records = (turn for dialogue in dialogues for turn in dialogue.turns if turn.labels)
        fields = _extend_fields(base.fields if base else [], records, TurnField)
        return TurnLabelSchema(fields) if fields else None

    def create_metrics(self) -> TurnLabelMetrics:
        return TurnLabelMetrics()

    def create_module(self, inputs: "ModuleInputs") -> "TaskModule":
        from turnsense.tasks.classification.module import TurnLabelModule

        return TurnLabelModule(inputs)

    def create_decoder(self, schema: Schema, model_directory: Path) -> Decoder[Any] | None:
        from turnsense.tasks.classification.decoder import TurnLabelDecoder

        return TurnLabelDecoder(schema.tasks[self.name]) if self.name in schema.tasks else None
