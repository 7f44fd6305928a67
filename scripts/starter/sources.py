"""Build the starter's data sources from its corpus."""

from collections.abc import Collection
from random import Random

from corpus import Corpus

from turnsense.findings.vocabulary import symptoms
from turnsense.tasks.findings.cross_encoder.windows import SpeakerType
from turnsense.training.cross_encoder.augmenter import LabelledTurn
from turnsense.training.cross_encoder.sources import create_dialogue_source, create_synthetic_source
from turnsense.training.cross_encoder.trainer import DataSource

SPEAKER_TYPES = {
    "doctor": SpeakerType.CLINICIAN,
    "guest_clinician": SpeakerType.CLINICIAN,
    "patient": SpeakerType.PATIENT,
    "patient_guest": SpeakerType.PATIENT,
    "guest_family": SpeakerType.PATIENT,
}
_JOINED_EXCHANGE_COUNTS = (1, 1, 2, 4)


def create_sources(corpus: Corpus, labelled_names: Collection[str]) -> list[DataSource]:
    """`labelled_names` are the concepts for which `corpus.consultations` is labelled."""
    concepts = symptoms()
    unlabelled_concepts = {index for index, item in enumerate(concepts) if item.name not in labelled_names}
    respiratory = [item for item in corpus.reviewed if str(item.id).startswith("RES")]
    visits = [item for item in corpus.reviewed if not str(item.id).startswith("RES")]
    draw_exchange = create_dialogue_source(corpus.exchanges, concepts, SPEAKER_TYPES, 1).draw_dialogue

    def join_exchanges(random: Random) -> list[LabelledTurn]:
        return [turn for _ in range(random.choice(_JOINED_EXCHANGE_COUNTS)) for turn in draw_exchange(random)]

    return [
        create_synthetic_source(concepts, 0.26),
        create_dialogue_source(corpus.consultations, concepts, SPEAKER_TYPES, 0.2, unlabelled_concepts),
        create_dialogue_source(respiratory, concepts, SPEAKER_TYPES, 0.18),
        create_dialogue_source(visits, concepts, SPEAKER_TYPES, 0.2),
        DataSource(join_exchanges, 0.16),
    ]
