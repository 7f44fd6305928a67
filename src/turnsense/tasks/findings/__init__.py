"""The findings task: the concepts that a turn confirms, denies or leaves uncertain."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from turnsense.concepts import Concept
from turnsense.dialogue import Dialogue, Turn
from turnsense.errors import InputError
from turnsense.schema import Schema
from turnsense.tasks.columns import Column
from turnsense.tasks.findings.metrics import FindingMetrics
from turnsense.tasks.findings.schema import FindingsSchema
from turnsense.tasks.protocols import Decoder, LabelEncoder, Task, TaskConfig

if TYPE_CHECKING:
    from turnsense.tasks.module import ModuleInputs, TaskModule


class FindingsConfig(TaskConfig, frozen=True, kw_only=True, forbid_unknown_fields=True):
    max_fine_tuning_step_count: Annotated[int, Meta(ge=0)] = 400  # when training starts from the starter


def _format_findings(turn: Turn, _: Turn | None) -> list[str]:
    return [f"{finding.concept}: {finding.status}" for finding in turn.findings or ()]


class FindingsTask(Task):
    name = "findings"
    columns = (Column("findings", "Findings", _format_findings),)
    schema_type = FindingsSchema
    config_type = FindingsConfig
    pretraining_objective = "masked-words"  # next-turn pretraining lowers finding F1

    def get_labels(self, turn: Turn) -> set[str]:
        return {finding.concept.casefold() for finding in turn.findings or ()}

    def count_labels(self, turns: Sequence[Turn]) -> dict[str, int]:
        return {"findings": sum(len(turn.findings or ()) for turn in turns)}

    def build_schema(
        self, dialogues: Sequence[Dialogue], concepts: Sequence[Concept], base_schema: Schema | None
    ) -> FindingsSchema | None:
        base = (base_schema and base_schema.find_task(FindingsSchema)) or FindingsSchema([])
        findings = (finding for one in dialogues for turn in one.turns for finding in turn.findings or ())
        labelled = {finding.concept.casefold(): finding.concept for finding in findings}
        if concepts and not labelled and not base.concepts:
            raise InputError(
                "Concepts were given, but no turn has findings. Label some, or use --concepts symptoms."
            )
        vocabulary = {concept.name.casefold(): concept for concept in (*base.concepts, *concepts)}
        vocabulary |= {key: Concept(labelled[key]) for key in sorted(labelled.keys() - vocabulary.keys())}
        return replace(base, concepts=list(vocabulary.values())) if vocabulary else None

    def describe_labels(self, schema: Schema) -> dict[str, Any]:
        return {"concepts": schema.tasks[self.name].concepts}

    def create_label_encoder(self, schema: Schema) -> LabelEncoder:
        from turnsense.tasks.findings.labels import FindingLabelEncoder

        return FindingLabelEncoder(schema)

    def create_metrics(self) -> FindingMetrics:
        return FindingMetrics()

    def create_module(self, inputs: "ModuleInputs") -> "TaskModule":
        from turnsense.tasks.findings.module import FindingsModule

        return FindingsModule(inputs)

    def create_decoder(self, schema: Schema, model_directory: Path) -> Decoder[Any] | None:
        from turnsense.tasks.findings.cross_encoder.decoder import CrossEncoderDecoder
        from turnsense.tasks.findings.decoder import FindingDecoder

        if (task_schema := schema.find_task(FindingsSchema)) is None:
            return None
        if task_schema.cross_encoder:
            return CrossEncoderDecoder(task_schema, task_schema.cross_encoder, model_directory)
        return FindingDecoder(schema, model_directory)
