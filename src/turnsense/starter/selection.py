"""Decide whether a training run fine-tunes the cross-encoder. This module imports no torch."""

from itertools import islice
from pathlib import Path

from turnsense.config import TrainingConfig
from turnsense.errors import InputError
from turnsense.registry import get_tasks
from turnsense.runtime.schema_reader import read_schema
from turnsense.schema import Schema
from turnsense.storage.model_directory import read_card
from turnsense.tasks.findings.schema import FindingsSchema
from turnsense.training.hub import ENGLISH, select_default_encoder
from turnsense.training.inputs import TrainingInputs
from turnsense.training.sources.synthetic import are_mostly_symptoms

_LANGUAGE_SAMPLE_TURN_COUNT = 2000


def has_cross_encoder(schema: Schema) -> bool:
    findings = schema.find_task(FindingsSchema)
    return bool(findings and findings.cross_encoder)


def uses_cross_encoder(inputs: TrainingInputs, config: TrainingConfig) -> bool:
    """Return whether the base model has a cross-encoder or, without one, the data suits the starter's.

    It suits English data with no labels but findings, most of whose concepts are bundled symptoms.
    """
    other_tasks = [
        task.name
        for task in get_tasks()
        if task.name != "findings" and any(map(task.get_dialogue_labels, inputs.dialogues))
    ]
    if config.base_model:
        directory = Path(config.base_model)
        is_cross_encoder = has_cross_encoder(read_schema(directory, read_card(directory)))
        if is_cross_encoder and other_tasks:
            raise InputError(
                f"The base model can learn only findings, but the data has {other_tasks[0]} labels. "
                "Leave out --from, and give --concepts."
            )
        return is_cross_encoder
    is_default_encoder = config.encoder in (None, ENGLISH) and not config.encoder_layer_count
    if other_tasks or not is_default_encoder or not are_mostly_symptoms(inputs.concepts):
        return False
    texts = (turn.text for dialogue in inputs.dialogues for turn in dialogue.turns)
    return select_default_encoder(islice(texts, _LANGUAGE_SAMPLE_TURN_COUNT)) == ENGLISH
