"""Label unlabelled segments with an earlier model, and keep only its confident intents and slots."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from turnsense.dialogue import Dialogue, ModelSettings, Turn
from turnsense.runtime.model import Model
from turnsense.runtime.pipeline import Pipeline, TurnGraph, create_decoders
from turnsense.schema import Schema
from turnsense.tasks.examples import DialogueSegment, ExampleEncoder
from turnsense.tasks.intent.schema import IntentSchema
from turnsense.tasks.intent.smoother import ForwardBackwardSmoother

# Self-training on state and findings lowers both scores, because each missed item becomes a label.
SELF_TRAINED_TASKS = ("intent", "slots")


class PseudoLabelTeacher:
    def __init__(
        self, model_directory: Path, intent_threshold: float = 0.7, slot_threshold: float = 0.6
    ) -> None:
        self._intent_threshold, self._slot_threshold = intent_threshold, slot_threshold
        self._model = Model(model_directory)
        schema = self._model.schema
        teacher_schema = _create_teacher_schema(schema)
        decoders = create_decoders(teacher_schema, model_directory)
        self._model.pipeline = Pipeline(teacher_schema, model_directory, TurnGraph(model_directory), decoders)
        self._example_encoder = ExampleEncoder(teacher_schema)
        intent_schema = schema.find_task(IntentSchema)
        self._smoother = intent_schema and ForwardBackwardSmoother(intent_schema, schema.contextual)
        self._intent_role_indices = schema.get_role_indices("intent")

    def label_segments(self, segments: Sequence[DialogueSegment]) -> list[DialogueSegment]:
        dialogues = [
            Dialogue([Turn(example.text, example.speaker) for example in segment]) for segment in segments
        ]
        return [self._select_confident_labels(tagged) for tagged in self._model.tag(dialogues)]

    def _select_confident_labels(self, tagged: Dialogue) -> DialogueSegment:
        examples = self._example_encoder.encode_dialogue(tagged)
        has_intent_role = [example.role in self._intent_role_indices for example in examples]
        posteriors = (
            self._smoother.compute_posteriors(tagged.turns, has_intent_role) if self._smoother else {}
        )
        for row, (turn, example) in enumerate(zip(tagged.turns, examples, strict=True)):
            causal_intent = example.targets.pop("intent", None)
            if row in posteriors and posteriors[row].max() >= self._intent_threshold:
                example.targets["intent"] = int(posteriors[row].argmax())
            # The decoder gives an out-of-scope turn no slots, and types the slots by the causal intent.
            is_misconditioned = (
                turn.intent is None or example.targets.get("intent", causal_intent) != causal_intent
            )
            if is_misconditioned or any(
                (slot.confidence or 1) < self._slot_threshold for slot in turn.slots or ()
            ):
                example.spans.pop("slots", None)
        return examples


def _create_teacher_schema(schema: Schema) -> Schema:
    """Keep only `SELF_TRAINED_TASKS`, and give every role intents, with no transition prior."""
    tasks = {name: task for name, task in schema.tasks.items() if name in SELF_TRAINED_TASKS}
    roles = [
        replace(role, tasks=[name for name in tasks if name == "intent" or name in role.tasks])
        for role in schema.roles
    ]
    schema = replace(schema, roles=roles, tasks=tasks, settings=ModelSettings())
    return schema.replace_task("intent", transition_counts=[]) if "intent" in tasks else schema
