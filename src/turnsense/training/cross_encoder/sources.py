"""The sources of the cross-encoder's training dialogues."""

from collections.abc import Collection, Mapping, Sequence

from turnsense.concepts import Concept
from turnsense.dialogue import Dialogue
from turnsense.findings.synthetic.bindings import ConceptCatalogue
from turnsense.findings.synthetic.generator import generate_turns
from turnsense.tasks.findings.cross_encoder.windows import SpeakerType
from turnsense.training.cross_encoder.augmenter import convert_dialogue
from turnsense.training.cross_encoder.trainer import DataSource

_SYNTHETIC_SPEAKER_TYPES: dict[str, SpeakerType] = {
    "doctor": SpeakerType.CLINICIAN,
    "patient": SpeakerType.PATIENT,
}


def create_synthetic_source(concepts: Sequence[Concept], weight: float) -> DataSource:
    catalogue, indices = ConceptCatalogue(concepts), _index_concepts(concepts)
    return DataSource(
        lambda random: convert_dialogue(
            Dialogue(generate_turns(catalogue, random)), indices, _SYNTHETIC_SPEAKER_TYPES
        ),
        weight,
    )


def create_dialogue_source(
    dialogues: Sequence[Dialogue],
    concepts: Sequence[Concept],
    speaker_types: Mapping[str, SpeakerType],
    weight: float,
    unlabelled_concepts: Collection[int] = (),
) -> DataSource:
    """At least one turn of `dialogues` must be labelled."""
    indices = _index_concepts(concepts)
    labelled = [item for item in dialogues if any(turn.findings is not None for turn in item.turns)]
    return DataSource(
        lambda random: convert_dialogue(random.choice(labelled), indices, speaker_types),
        weight,
        unlabelled_concepts,
    )


def _index_concepts(concepts: Sequence[Concept]) -> dict[str, int]:
    return {concept.name.casefold(): index for index, concept in enumerate(concepts)}
