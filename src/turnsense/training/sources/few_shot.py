"""Pseudo-label single turns from a few labelled examples of each intent."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec import UNSET

from turnsense.backend.neighbours import find_nearest
from turnsense.dialogue import Dialogue
from turnsense.formats.label_specification import LabelDefinition, LabelSpecification
from turnsense.training.sources.frozen_encoders import FrozenEncoders
from turnsense.training.sources.label_propagation import assign_labels
from turnsense.training.teachers.speaker_selection import select_turn_indices

_MIN_EXAMPLE_COUNT = 3  # of each intent
_MAX_LABELLED_COUNT, _MIN_UNLABELLED_COUNT = 3000, 500
# Quantiles of the labelled turns' similarities to their nearest labelled neighbours.
_OUTLIER_QUANTILE, _DISSIMILAR_QUANTILE = 0.02, 0.1
_MAX_DISSIMILAR_FRACTION = 0.2  # of the unlabelled turns; more indicates out-of-scope traffic


def is_few_shot_data(labelled: Sequence[Dialogue]) -> bool:
    """Return whether `labelled` is a small set of single turns that have an intent and no other label."""
    turns = [turn for dialogue in labelled for turn in dialogue.turns]
    return (
        len(turns) <= _MAX_LABELLED_COUNT
        and any(turn.intent for turn in turns)
        and not any(len(dialogue.turns) > 1 or dialogue.labels for dialogue in labelled)
        and not any(
            turn.intents or turn.slots or turn.state or turn.findings or turn.labels for turn in turns
        )
    )


def label_few_shot_intents(
    specification: LabelSpecification,
    labelled: Sequence[Dialogue],
    sample: Sequence[Dialogue],
    encoders: FrozenEncoders,
) -> bool:
    """Set the confident intents of the single turns in `sample`, and return True.

    Return False, with `sample` unchanged, if self-training suits the data better: it learns slots too, and
    estimates how much of the traffic is out of scope.
    """
    turns = [
        dialogue.turns[index]
        for dialogue in sample
        for index in select_turn_indices(dialogue, specification.speaker)
    ]
    if specification.slots or specification.labels or not is_few_shot_data(labelled):
        return False
    examples: defaultdict[str | None, list[str]] = defaultdict(list)
    for turn in (turn for dialogue in labelled for turn in dialogue.turns):
        if turn.intent is not UNSET:
            examples[turn.intent].append(turn.text)
    definitions = {name: LabelDefinition(name) for name in examples if name is not None}
    definitions |= {intent.name: intent for intent in specification.intents}
    min_example_count = min((len(examples[name]) for name in definitions), default=0)
    if min_example_count < _MIN_EXAMPLE_COUNT or len(turns) < max(_MIN_UNLABELLED_COUNT, len(labelled)):
        return False

    texts = [turn.text for turn in turns]
    vectors = encoders.embed_texts([text for group in examples.values() for text in dict.fromkeys(group)])
    similarities = find_nearest(encoders.embed_texts(texts), vectors, 1)[1][:, 0]
    outlier_threshold, dissimilar_threshold = np.quantile(
        find_nearest(vectors, vectors, 2)[1][:, -1], [_OUTLIER_QUANTILE, _DISSIMILAR_QUANTILE]
    )
    if (similarities < dissimilar_threshold).mean() > _MAX_DISSIMILAR_FRACTION:
        return False

    for name, definition in definitions.items():
        examples[name] += definition.list_texts()
    prototypes, names = list(map(encoders.embed_with_ensemble, examples.values())), list(examples)
    assignments = assign_labels(encoders.embed_with_ensemble(texts), prototypes, has_examples=True)
    for turn, assignment, similarity in zip(turns, assignments, similarities, strict=True):
        if assignment.is_confident and similarity >= outlier_threshold:
            turn.intent = names[assignment.label_index]
    return True
