import os
import re
import subprocess
import sys
from collections import Counter
from random import Random

import pytest

from turnsense.concepts import Concept
from turnsense.dialogue import Finding
from turnsense.errors import InputError
from turnsense.findings.synthetic.bindings import ConceptBindings, ConceptCatalogue
from turnsense.findings.synthetic.generator import MAX_TURN_COUNT, generate_dialogues
from turnsense.findings.synthetic.renderer import Phrase, Speaker, SpeechStyle, render_turns
from turnsense.findings.synthetic.templates import add_digressions, expand_template, load_rules
from turnsense.findings.vocabulary import FORMS, get_lexical_entry, symptoms

FLUENT_STYLE = SpeechStyle(0, 0, "OK")
CATALOGUE = ConceptCatalogue(symptoms())


@pytest.fixture(scope="module")
def dialogues():
    return generate_dialogues(symptoms(), 1000, seed=1)


def list_findings(dialogues):
    return [finding for dialogue in dialogues for turn in dialogue.turns for finding in turn.findings]


def render_scenes(rule, count, present_concept="knee pain"):
    random = Random(0)
    for _ in range(count):
        bindings = ConceptBindings(CATALOGUE, random)
        bindings.record_findings([Finding(present_concept, "present")])
        yield render_turns(
            add_digressions(expand_template(rule, bindings), bindings), 0, FLUENT_STYLE, random
        )


def test_every_turn_is_labelled_and_has_no_template_notation(dialogues):
    for dialogue in dialogues:
        assert len(dialogue.turns) <= MAX_TURN_COUNT
        for turn in dialogue.turns:
            assert turn.text and isinstance(turn.findings, list)
            assert not re.search(r"[][{}()|*]|  ", turn.text), turn.text


def test_evidence_is_the_naming_span_then_the_answering_turn(dialogues):
    for dialogue in dialogues:
        for index, turn in enumerate(dialogue.turns):
            for finding in turn.findings:
                name = finding.evidence[0]
                assert finding.evidence[-1].turn == index
                if name.start is not None:
                    assert dialogue.turns[name.turn].text[name.start : name.end] == name.text != ""
                    assert index - 4 <= name.turn <= index


def test_all_statuses_occur_and_common_symptoms_are_most_frequent(dialogues):
    assert {finding.status for finding in list_findings(dialogues)} == {"present", "absent", "uncertain"}
    counts = Counter(finding.concept for finding in list_findings(dialogues))
    assert len(counts) > 190
    assert counts["cough"] > 5 * counts["hiccups"]


def test_seed_determines_dialogues_across_processes():
    code = (
        "from turnsense.findings.synthetic.generator import generate_dialogues;"
        "from turnsense.findings.vocabulary import symptoms; print(generate_dialogues(symptoms(), 20, 7))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment)
    assert result.stdout.strip() == str(generate_dialogues(symptoms(), 20, 7))
    assert generate_dialogues(symptoms(), 5, 7)[0].turns != generate_dialogues(symptoms(), 5, 8)[0].turns


@pytest.mark.parametrize(
    "concepts",
    [[Concept("cough")], [Concept("late delivery", ("a delay",)), Concept("wrong charge"), Concept("Fever")]],
)
def test_only_listed_concepts_are_labelled(concepts):
    findings = list_findings(generate_dialogues(concepts, 60, 0))
    assert {finding.concept for finding in findings} == {concept.name for concept in concepts}


def test_user_synonym_is_not_parsed_as_notation():
    name = "P: {error} [E|4] (router"
    assert name in {item.evidence[0].text for item in list_findings(generate_dialogues([Concept(name)], 20))}


def test_empty_concept_list_is_refused():
    with pytest.raises(InputError, match="at least one concept"):
        generate_dialogues([], 1, 0)


def test_templates_reference_only_existing_rules_and_symptoms():
    names = {concept.name for concept in symptoms()}
    rules = {*load_rules(), *FORMS, "any", "the", "theirs", "they_do", "they_feel", "thread"}
    text = "\n".join(line for lines in load_rules().values() for line in set(lines))
    assert set(re.findall(r"\{([a-z_]+)", text)) <= rules
    assert set(re.findall(r"\{(?:[A-Z]=|[-+?])([^}]{2,})", text)) <= names
    assert {f"thread_{get_lexical_entry(concept).thread or 'any'}" for concept in symptoms()} <= rules


def test_follow_up_question_is_labelled_with_its_specific_concept():
    concepts = {
        finding.concept
        for question, answer in render_scenes("follow_up", 200, "vomiting")
        if re.search(r"blood(?! pressure| test)[^.]*\?", question.text)
        for finding in answer.findings
    }
    assert concepts == {"vomiting blood"}


@pytest.mark.parametrize(
    "rule",
    [
        *("body_part", "about_pain", "about_known", "self_exam", "everyday_sense", "long_term"),
        *("hypothetical", "exam_report"),
    ],
)
def test_negative_scene_has_no_finding(rule):
    for turns in render_scenes(rule, 100):
        assert turns and not any(turn.findings for turn in turns)


def test_declined_answer_is_uncertain():
    scenes = render_scenes("declined", 50)
    assert {item.status for turns in scenes for turn in turns for item in turn.findings} == {"uncertain"}


def test_carer_style_converts_only_the_patients_pronouns():
    style = FLUENT_STYLE._replace(pronouns={"he": "she", "his": "her", "him": "her"})
    parts = [Speaker("doctor"), Phrase("do you hold your ear?"), Speaker("patient"), Phrase("I think I do.")]
    texts = [turn.text for turn in render_turns(parts, 0, style, Random(0))]
    assert texts == ["Does she hold her ear?", "I think she does."]


def test_both_speakers_have_some_long_turns(dialogues):
    for speaker in ("doctor", "patient"):
        turns = [turn for dialogue in dialogues for turn in dialogue.turns if turn.speaker == speaker]
        assert sum(len(turn.text.split()) >= 40 for turn in turns) > 0.02 * len(turns)
