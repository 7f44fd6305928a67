"""A model's label vocabularies, priors and thresholds: `schema.json` in its directory."""

from typing import Any, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from turnsense.dialogue import Lexicon, ModelSettings, Turn

DEFAULT_ROLE = ""  # the role of speakers with no name, or with a name that is rare in the training data
TaskSchema = TypeVar("TaskSchema")


class Role(Struct, frozen=True):
    name: str
    tasks: list[str]
    start_probability: float = field(name="opens")  # the fraction of dialogues that it starts
    transition_probabilities: list[float] = field(name="followed_by")  # of each role in the next turn


class Schema(Struct, frozen=True, kw_only=True):
    roles: list[Role]
    contextual: bool  # false if every training dialogue has one turn
    lexicon: Lexicon = field(default_factory=Lexicon)
    value_types: dict[str, str] = field(name="value_kinds", default_factory=dict)  # by slot name
    settings: ModelSettings = field(default_factory=ModelSettings)
    tasks: dict[str, Any] = {}  # task name -> an instance of its `schema_type`

    def find_task(self, schema_type: type[TaskSchema]) -> TaskSchema | None:
        """Return the task schema of `schema_type`, or None if the model does not have that task."""
        return next((task for task in self.tasks.values() if isinstance(task, schema_type)), None)

    def replace_task(self, name: str, **changes: Any) -> "Schema":
        """Return a copy in which the schema of the task `name` has the fields in `changes`."""
        return replace(self, tasks=self.tasks | {name: replace(self.tasks[name], **changes)})

    def get_role_indices(self, task_name: str) -> list[int]:
        """Return the indices of the roles whose turns get the labels of `task_name`."""
        return [index for index, role in enumerate(self.roles) if task_name in role.tasks]


def get_speaker_name(turn: Turn) -> str:
    """Return the name under which training counts the speaker of `turn`."""
    return (turn.speaker_role or turn.speaker or DEFAULT_ROLE).strip()
