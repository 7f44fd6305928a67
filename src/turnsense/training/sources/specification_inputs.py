"""Extend the inputs of a run with the data that its label specification or its few examples yield."""

from dataclasses import replace
from itertools import islice

from turnsense.concepts import Concept
from turnsense.config import TrainingConfig
from turnsense.formats.label_specification import LabelSpecification
from turnsense.training.inputs import TrainingInputs
from turnsense.training.sources.descriptions import derive_training_data, sample_transcripts
from turnsense.training.sources.few_shot import is_few_shot_data
from turnsense.training.sources.frozen_encoders import FrozenEncoders

_SAMPLE_TEXT_COUNT, _MAX_SAMPLE_TEXT_LENGTH = 300, 2000


def apply_specification(inputs: TrainingInputs, config: TrainingConfig) -> TrainingInputs:
    """Return `inputs` with the derived dialogues, and the concepts of `inputs.specification`."""
    schedule = config.schedule
    has_explicit_phases = any(
        option is not None for option in (schedule.objectives, schedule.minutes, schedule.steps)
    )
    if inputs.specification is None and (
        has_explicit_phases
        or config.base_model
        or not (inputs.unlabelled and is_few_shot_data(inputs.dialogues))
    ):
        return inputs
    specification = inputs.specification or LabelSpecification()
    sample = sample_transcripts(inputs.unlabelled(), config.seed) if inputs.unlabelled else []
    texts = (turn.text[:_MAX_SAMPLE_TEXT_LENGTH] for dialogue in sample for turn in dialogue.turns)
    encoders = FrozenEncoders(config, list(islice(texts, _SAMPLE_TEXT_COUNT)))
    derived = derive_training_data(
        specification, inputs.dialogues, sample, encoders, config.seed, inputs.dev is not None
    )
    known_names = {concept.name.casefold() for concept in inputs.concepts}
    concepts = [
        Concept(finding.name, finding.examples)
        for finding in specification.findings
        if finding.name.casefold() not in known_names
    ]
    # Self-training would repeat the pseudo-labelling, so it then runs only on request.
    needs_unlabelled = (
        has_explicit_phases or concepts or inputs.concepts or not derived.replaces_self_training
    )
    return replace(
        inputs,
        derived_dialogues=derived.seeds + derived.pseudo_labelled,
        calibration_dialogues=derived.calibration,
        concepts=inputs.concepts + concepts,
        unlabelled=inputs.unlabelled if needs_unlabelled else None,
    )
