"""A model's labels, training data, scores and files: `card.json` in its directory."""

from msgspec import Struct

from turnsense.concepts import Concept

FORMAT = 2


class Distillation(Struct, frozen=True, kw_only=True):
    """How a student compares with its teacher, on transcripts that it was not trained on."""

    teacher: str  # the teacher's fingerprint
    held_out_turns: int
    agreement: dict[str, float]  # the scores of `evaluate`, with the teacher's output as the expected labels
    speedup: float  # the teacher's CPU time in `Model.tag`, divided by the student's


class Card(Struct, kw_only=True):
    format: int = FORMAT
    fingerprint: str = ""  # a digest of `files`; saved conversations, indexes and label stores refer to it
    recipe: str | None = None  # a paper's system, in place of the default network
    variant: dict[str, str | int | bool] = {}  # the recipe's options
    encoder: str
    base_model: str | None = None  # the fingerprint of the model that training started from
    speakers: dict[str, list[str]]  # the tasks of each role; "" is any other speaker
    intents: list[str] = []
    slots: list[str] = []
    state_slots: list[str] = []  # empty if the state follows the rule, not labels
    concepts: list[Concept] = []
    labels: dict[str, list[str]] = {}  # the label vocabularies of other tasks and fields
    data: dict[str, int]  # sizes of the training data
    training: dict[str, str | int | float]  # the seed and step counts that reproduce the run
    dev_scores: dict[str, float] = {}  # as `evaluate` reports them
    distillation: Distillation | None = None  # set if `distill` wrote the model
    files: dict[str, str] = {}  # the SHA-256 digest of each file that tagging needs; empty in format 1
    training_files: list[str] = []  # needed only for further training
    notes: list[str] = []  # what the scores do and do not measure
