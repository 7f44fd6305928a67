"""The state task: the value of each slot so far. It is learned from state labels, or else follows a rule."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import UNSET
from msgspec.structs import replace

from turnsense.concepts import Concept
from turnsense.dialogue import Dialogue, Turn, get_value_key
from turnsense.schema import Schema
from turnsense.tasks.columns import Column
from turnsense.tasks.examples import DialogueSegment
from turnsense.tasks.protocols import Decoder, LabelEncoder, Task, extend_vocabulary
from turnsense.tasks.state.labels import (
    StateTarget,
    add_implied_spans,
    collect_state_values,
    find_closed_values,
    get_spellings,
)
from turnsense.tasks.state.metrics import StateMetrics
from turnsense.tasks.state.schema import StateSchema

if TYPE_CHECKING:
    from turnsense.tasks.module import ModuleInputs, TaskModule


def _format_changes(turn: Turn, previous: Turn | None) -> list[str]:
    state, previous_state = turn.state or {}, (previous and previous.state) or {}
    changes = [
        f"{name}: {value}" for name, value in state.items() if previous_state.get(name, UNSET) != value
    ]
    return changes + [f"{name} cleared" for name in previous_state if name not in state]


class StateTask(Task):
    name = "state"
    dependencies = ("intent", "slots", "negation")
    columns = (Column("state", "State change", _format_changes),)
    schema_type = StateSchema
    segment_token_count = 1200
    join_probability = 0.1  # state outlives an intent, so a joined dialogue has no state loss

    def get_labels(self, turn: Turn) -> set[str]:
        return set(get_spellings(turn))

    def count_labels(self, turns: Sequence[Turn]) -> dict[str, int]:
        return {"turns_with_state": sum(turn.state is not None for turn in turns)}

    def prepare_dialogues(self, dialogues: list[Dialogue]) -> list[Dialogue]:
        return add_implied_spans(dialogues)

    def build_schema(
        self, dialogues: Sequence[Dialogue], concepts: Sequence[Concept], base_schema: Schema | None
    ) -> StateSchema | None:
        base = (base_schema and base_schema.find_task(StateSchema)) or StateSchema()
        slots = extend_vocabulary(base.state_slots, sorted(collect_state_values(dialogues)))
        closed_values = extend_vocabulary(base.closed_values, find_closed_values(dialogues, slots))
        return StateSchema(slots, closed_values) if slots else None

    def assign_roles(self, schema: Schema) -> Schema:
        """Without state labels, the rule follows the slots of the speakers who have intents, or of all."""
        if self.name in schema.tasks or "slots" not in schema.tasks:
            return schema
        indices = schema.get_role_indices("intent") or range(len(schema.roles))
        roles = [
            replace(role, tasks=extend_vocabulary(role.tasks, [self.name]))
            if index in indices and "slots" in role.tasks
            else role
            for index, role in enumerate(schema.roles)
        ]
        return replace(schema, roles=roles, tasks=schema.tasks | {self.name: StateSchema()})

    def describe_labels(self, schema: Schema) -> dict[str, Any]:
        return {"state_slots": sorted(schema.tasks[self.name].state_slots)}

    def create_label_encoder(self, schema: Schema) -> LabelEncoder | None:
        indices = {name: index for index, name in enumerate(schema.tasks[self.name].state_slots)}

        def encode_labels(dialogue: Dialogue, examples: DialogueSegment) -> None:
            target = StateTarget({}, {})
            for turn, example in zip(dialogue.turns, examples, strict=True):
                if turn.state is not None:
                    values = {
                        indices[name]: frozenset(map(get_value_key, spellings))
                        for name, spellings in get_spellings(turn).items()
                        if name in indices
                    }
                    example.targets[self.name] = target = StateTarget(values, target.values)

        return encode_labels if indices else None

    def create_metrics(self) -> StateMetrics:
        return StateMetrics()

    def create_module(self, inputs: "ModuleInputs") -> "TaskModule | None":
        from turnsense.tasks.state.module import StateModule

        return StateModule(inputs) if inputs.schema.tasks[self.name].state_slots else None

    def create_decoder(self, schema: Schema, model_directory: Path) -> Decoder[Any] | None:
        from turnsense.tasks.state.decoder import StateDecoder
        from turnsense.tasks.state.rule_decoder import RuleStateDecoder

        if self.name not in schema.tasks:
            return None
        return (
            StateDecoder(schema, model_directory)
            if schema.tasks[self.name].state_slots
            else RuleStateDecoder(schema)
        )
