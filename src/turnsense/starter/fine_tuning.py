"""Train a findings model by fine-tuning the starter's cross-encoder, or that of a model made from it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import msgspec
from msgspec.structs import replace

from turnsense.concepts import Concept
from turnsense.config import TrainingConfig
from turnsense.dialogue import Dialogue
from turnsense.evaluation import evaluate
from turnsense.registry import get_task
from turnsense.runtime.model import Model
from turnsense.schema import Role, get_speaker_name
from turnsense.starter.adapter_run import AdapterRun
from turnsense.storage.atomic import replace_owned_files
from turnsense.storage.model_directory import (
    CONFIG_FILE,
    list_model_files,
    write_card,
)
from turnsense.tasks.findings import FindingsConfig
from turnsense.tasks.protocols import parse_task_config
from turnsense.training.cross_encoder.trainer import iterate_progress
from turnsense.training.dataset import TrainingDataset
from turnsense.training.inputs import TrainingInputs
from turnsense.training.progress import ProgressReporter

_TURNS_PER_STEP = 16  # about three epochs, since a step leaves out most easy turns
_MIN_STEP_COUNT = 30
_MIN_ROLE_FRACTION = 0.8  # of the findings that one speaker name needs, to become the patient's role


def fine_tune_model(
    base_directory: Path,
    inputs: TrainingInputs,
    config: TrainingConfig,
    output_directory: Path,
    show_progress: bool,
) -> None:
    """Write a model of the listed and labelled concepts, and of the base's if `config.base_model` is set."""
    base = Model(base_directory)
    dataset = TrainingDataset(inputs, config.seed, base.schema if config.base_model else None)
    concepts: list[Concept] = dataset.schema.tasks["findings"].concepts
    schema = replace(base.schema, roles=_name_roles(base.schema.roles, inputs.dialogues))
    schema = schema.replace_task("findings", concepts=concepts)
    validation_ids = set(map(id, dataset.validation_dialogues if inputs.dev is None else ()))
    dialogues = [dialogue for dialogue in inputs.dialogues if id(dialogue) not in validation_ids]
    step_count = _count_steps(dialogues, concepts, base.card.concepts, config)

    with ProgressReporter(show_progress) as reporter:
        run = AdapterRun(base, schema, dialogues, config.seed)
        for note in dataset.describe_problems(run.tokenizer):
            reporter.print_note(note)
        if inputs.unlabelled:
            reporter.print_note("The unlabelled data is not used: the starter was trained on consultations.")
        run.train_adapter(iterate_progress(step_count, reporter), config.device)

    with replace_owned_files(output_directory, list_model_files) as directory:
        stored_config = msgspec.json.encode(replace(config, base_model=None, device="auto"))
        (directory / CONFIG_FILE).write_bytes(msgspec.json.format(stored_config) + b"\n")
        card = run.write_model(directory, dataset.sizes)
        if dataset.validation_dialogues:
            card.dev_scores = evaluate(
                Model(directory), dataset.validation_dialogues, trust_predictions=True
            ).scores
            write_card(card, directory, card.training_files)


def _count_steps(
    dialogues: Sequence[Dialogue],
    concepts: Sequence[Concept],
    base_concepts: Sequence[Concept],
    config: TrainingConfig,
) -> int:
    """With no labels and no new concept there is nothing to learn, and the base's weights are kept."""
    labelled_count = sum(turn.findings is not None for dialogue in dialogues for turn in dialogue.turns)
    base_names = {concept.name.casefold() for concept in base_concepts}
    if not labelled_count and all(concept.name.casefold() in base_names for concept in concepts):
        return 0
    task_config = cast(FindingsConfig, parse_task_config(get_task("findings"), config))
    return min(
        max(labelled_count // _TURNS_PER_STEP, _MIN_STEP_COUNT), task_config.max_fine_tuning_step_count
    )


def _name_roles(roles: Sequence[Role], dialogues: Sequence[Dialogue]) -> list[Role]:
    """Give the two `roles` the speaker names of `dialogues`, if one name has most of the findings."""
    turns = [turn for dialogue in dialogues for turn in dialogue.turns]
    finding_counts = Counter(get_speaker_name(turn) for turn in turns if turn.findings)
    for patient, count in finding_counts.most_common(1):
        other_counts = Counter(
            name for name in map(get_speaker_name, turns) if name.casefold() != patient.casefold()
        )
        for clinician, _ in other_counts.most_common(1):
            if patient and clinician and count >= _MIN_ROLE_FRACTION * finding_counts.total():
                return [
                    replace(role, name=patient if "findings" in role.tasks else clinician) for role in roles
                ]
    return list(roles)
