"""The labelled dialogues of a run: validated, split and encoded."""

from collections import Counter
from collections.abc import Iterator
from random import Random

from tokenizers import Tokenizer

from turnsense.checks.labels import Counts, find_spelling_variants
from turnsense.dialogue import LLM_MODEL_KEY, STATUSES, Turn
from turnsense.errors import InputError
from turnsense.formats.intent_names import get_intent_names
from turnsense.formats.validation import describe_offset_problem
from turnsense.registry import get_tasks
from turnsense.schema import Schema
from turnsense.tasks.examples import ExampleEncoder
from turnsense.text.tokens import get_text_span, get_token_span, tokenise_texts
from turnsense.training.inputs import TrainingInputs
from turnsense.training.schema_builder import build_schema
from turnsense.training.sources.synthetic import SyntheticDialogueSource
from turnsense.training.split import select_validation_indices

_MAX_SAMPLE_TURN_COUNT = 2000
_MAX_SAMPLE_TEXT_LENGTH = 2000


class TrainingDataset:
    def __init__(self, inputs: TrainingInputs, seed: int, base_schema: Schema | None = None) -> None:
        dialogues = prepared = inputs.dialogues + inputs.derived_dialogues
        for index, dialogue in enumerate(dialogues):
            for turn_index, turn in enumerate(dialogue.turns):
                _validate_turn(
                    turn, f"Dialogue {index if dialogue.id is None else dialogue.id!r}, turn {turn_index}"
                )
        self._turns = [turn for dialogue in dialogues for turn in dialogue.turns]
        self._concepts = inputs.concepts
        self._has_derived_labels = bool(inputs.specification or inputs.derived_dialogues)
        self.is_mostly_derived = len(inputs.derived_dialogues) > len(inputs.dialogues)
        random = Random(seed)
        for task in get_tasks():
            prepared = task.prepare_dialogues(prepared)
        self.synthetic_source = source = SyntheticDialogueSource(inputs.concepts, prepared)
        synthetic = next(source.iterate_epochs(random)) if source.is_enabled else []
        self.schema = build_schema(prepared + synthetic, source.concepts, base_schema)
        self.example_encoder = ExampleEncoder(self.schema)
        indices = set() if inputs.dev is not None else select_validation_indices(inputs.dialogues, seed)
        self.validation_dialogues = inputs.dev or [dialogues[index] for index in sorted(indices)]
        self.calibration_dialogues = self.validation_dialogues or inputs.calibration_dialogues
        segments = list(map(self.example_encoder.encode_dialogue, prepared))
        self.held_out_segments = [segments[index] for index in sorted(indices)]  # empty with a dev file
        self.training_segments = [
            segment for index, segment in enumerate(segments) if segment and index not in indices
        ]
        turns = self._turns or [turn for dialogue in synthetic for turn in dialogue.turns]
        turns = random.sample(turns, min(len(turns), _MAX_SAMPLE_TURN_COUNT))
        self.sample_texts = [turn.text[:_MAX_SAMPLE_TEXT_LENGTH] for turn in turns]
        self.sizes = {
            "dialogues": sum(bool(dialogue.turns) for dialogue in dialogues),
            "turns": len(self._turns),
        }
        if inputs.derived_dialogues:
            self.sizes["derived_dialogues"] = sum(
                bool(dialogue.turns) for dialogue in inputs.derived_dialogues
            )
        for task in get_tasks():
            self.sizes |= task.count_labels(self._turns)
        self.sizes["held_out_dialogues" if inputs.dev is None else "dev_dialogues"] = len(
            self.validation_dialogues
        )

    def describe_label_sources(self) -> Iterator[str]:
        """Yield the card's notes on labels that no person assigned."""
        if self._has_derived_labels and not self.validation_dialogues:
            yield (
                "The model was trained from a schema or on pseudo-labels, and has no measured accuracy. "
                "Run `turnsense evaluate` on labelled conversations."
            )
        if names := {
            str(dialogue.extra[LLM_MODEL_KEY])
            for dialogue in self.validation_dialogues
            if dialogue.extra.get(LLM_MODEL_KEY)
        }:
            yield f"The dev scores measure agreement with labels from an LLM ({', '.join(sorted(names))})."

    def describe_problems(self, tokenizer: Tokenizer) -> Iterator[str]:
        """Yield a note on each way in which the labels are not trained as written."""
        listed = {concept.name.casefold() for concept in self._concepts}
        labelled = {finding.concept for turn in self._turns for finding in turn.findings or ()}
        if listed and (unlisted := sorted(name for name in labelled if name.casefold() not in listed)):
            yield (
                f"Labelled, but not among the concepts' names, so learned as new: {', '.join(unlisted[:10])}"
                f"{'…' * (len(unlisted) > 10)}. If one is a synonym, label it with its concept's name."
            )
        label_counts: Counts = {
            "intents": Counter(name for turn in self._turns for name in get_intent_names(turn)),
            "slots": Counter(slot.name for turn in self._turns for slot in turn.slots or ()),
        }
        for variants in find_spelling_variants(label_counts):
            yield (
                "These labels differ only in spelling, and are learned as different ones: "
                f"{variants.detail}. Use one spelling."
            )
        if count := self._count_misaligned_spans(tokenizer):
            yield f"{count:,} labelled spans start or end inside a token, and are widened to it."

    def _count_misaligned_spans(self, tokenizer: Tokenizer) -> int:
        count = 0
        for turn in (turn for turn in self._turns if turn.slots):
            (tokens,) = tokenise_texts(tokenizer, [turn.text])
            for slot in turn.slots or ():
                start, end = get_text_span(turn.text, tokens, *get_token_span(tokens, slot.start, slot.end))
                count += turn.text[start:end] != turn.text[slot.start : slot.end].strip()
        return count


def _validate_turn(turn: Turn, location: str) -> None:
    """Readers validate files, but dialogues that are built in Python pass through no reader."""
    for slot in turn.slots or ():
        if problem := describe_offset_problem(slot, turn.text):
            raise InputError(f"{location}: {problem} Offsets count code points from 0, end exclusive.")
    for finding in turn.findings or ():
        if finding.status not in STATUSES:
            raise InputError(f"{location}: expected one of {', '.join(STATUSES)}, not {finding.status!r}.")
