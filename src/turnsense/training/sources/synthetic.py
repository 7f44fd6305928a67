"""Synthetic consultations from model-written templates, as extra training data for symptom concepts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random

from msgspec.structs import replace

from turnsense.concepts import Concept
from turnsense.dialogue import Dialogue
from turnsense.findings.synthetic.generator import generate_dialogues
from turnsense.findings.vocabulary import symptoms
from turnsense.schema import get_speaker_name

_EPOCH_DIALOGUE_COUNT = 300


def are_mostly_symptoms(concepts: Sequence[Concept]) -> bool:
    names = {symptom.name for symptom in symptoms()} if concepts else set()
    return sum(concept.name.casefold() in names for concept in concepts) > len(concepts) / 2


class SyntheticDialogueSource:
    """`is_enabled` is true if most of the concepts are in the symptom vocabulary."""

    def __init__(self, concepts: Sequence[Concept], dialogues: Sequence[Dialogue]) -> None:
        symptoms_by_name = {concept.name: concept for concept in symptoms()} if concepts else {}
        self.is_enabled = are_mostly_symptoms(concepts)
        surface_forms = {
            surface_form.casefold()
            for concept in concepts
            for surface_form in (concept.name, *concept.synonyms)
        }
        self.concepts = list(concepts)
        for index, concept in enumerate(concepts):
            if self.is_enabled and (symptom := symptoms_by_name.get(concept.name.casefold())):
                new_synonyms = [
                    surface_form
                    for surface_form in symptom.synonyms
                    if surface_form.casefold() not in surface_forms
                ]
                self.concepts[index] = replace(concept, synonyms=(*concept.synonyms, *new_synonyms))
        # The templates' two speakers take the names that the user's own data has for them.
        turns = [turn for dialogue in dialogues for turn in dialogue.turns]
        finding_speakers = Counter(get_speaker_name(turn) for turn in turns if turn.findings).most_common(1)
        self._speaker_names = {"patient": "patient", "doctor": "doctor"}
        if finding_speakers:
            patient = finding_speakers[0][0]
            others = Counter(
                name for name in map(get_speaker_name, turns) if name.casefold() != patient.casefold()
            )
            self._speaker_names = {
                "patient": patient,
                "doctor": others.most_common(1)[0][0] if others else patient,
            }

    def iterate_epochs(self, random: Random) -> Iterator[list[Dialogue]]:
        while True:
            dialogues = generate_dialogues(self.concepts, _EPOCH_DIALOGUE_COUNT, random.getrandbits(32))
            for turn in (turn for dialogue in dialogues for turn in dialogue.turns):
                if turn.speaker == "doctor":  # the findings head labels one role, so it cannot learn recaps
                    turn.findings = []
                turn.speaker = self._speaker_names[turn.speaker or "doctor"]
            yield dialogues
