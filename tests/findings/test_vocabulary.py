import re
from collections import Counter
from pathlib import Path

import pytest

from turnsense.concepts import Concept
from turnsense.findings.alternatives import list_expansions
from turnsense.findings.vocabulary import SENTENCE_FORMS, get_lexical_entry, symptoms
from turnsense.formats.concepts import read_concepts

CONSULTATION_CONCEPTS_PATH = Path(__file__).parents[3] / "shared/data/consultations/concepts.yml"


def test_every_symptom_has_a_system_and_synonyms_but_no_code():
    assert len(symptoms()) >= 200
    assert all(concept.system and concept.code is None for concept in symptoms())
    assert {"temperature", "feverish", "running a fever"} <= set(symptoms()[0].synonyms)


def test_no_synonym_belongs_to_two_symptoms():
    counts = Counter(term.casefold() for concept in symptoms() for term in (concept.name, *concept.synonyms))
    assert [term for term, count in counts.items() if count > 1] == []


def test_synonyms_contain_no_notation():
    assert [term for concept in symptoms() for term in concept.synonyms if re.search(r"[][()|;]", term)] == []


def test_every_sentence_form_marks_one_naming_span():
    for concept in symptoms():
        for form in SENTENCE_FORMS:
            for template in get_lexical_entry(concept).forms.get(form, ()):
                for text in list_expansions(template):
                    assert re.fullmatch(r"[^][()]*\[[^][()]+\][^][()]*", text), text


def test_user_synonyms_extend_the_bundled_forms():
    entry = get_lexical_entry(Concept("Fever", ("calentura", "feverish")))
    assert entry.user_nouns == ("calentura",)
    assert "feverish" in entry.forms["adj"]


@pytest.mark.skipif(not CONSULTATION_CONCEPTS_PATH.exists(), reason="needs the consultation data")
def test_vocabulary_includes_the_concepts_of_the_labelled_consultations():
    bundled = {concept.name: concept for concept in symptoms()}
    for concept in read_concepts(CONSULTATION_CONCEPTS_PATH):
        assert bundled[concept.name].system == concept.system
        assert set(concept.synonyms) <= set(bundled[concept.name].synonyms)
