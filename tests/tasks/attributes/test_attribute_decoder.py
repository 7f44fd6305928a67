"""Each turn is "speaker: text", followed by its findings as `concept+`, `concept-` or `concept?`."""

import re

import msgspec
import pytest

from turnsense.concepts import Concept
from turnsense.dialogue import Dialogue, Finding, Turn
from turnsense.tasks.attributes.decoder import WARNING_KEY, AttributeDecoder, VisitMemory

CONCEPTS = [
    Concept("headache", ("headaches",)),
    Concept("knee pain", ("knee hurts",)),
    Concept("chest pain", ("pain in your chest",)),
    Concept("numbness or tingling", ("numbness", "tingling")),
    *map(Concept, ("cough", "fever", "rash")),
]
STATUSES = {"+": "present", "-": "absent", "?": "uncertain"}


def parse_turn(line):
    speaker, _, text = line.partition(": ")
    text, *labels = text.split(" | ")
    return Turn(text, speaker, findings=[Finding(label[:-1], STATUSES[label[-1]]) for label in labels])


def tag_turns(turns, memory=None):
    decoder, memory, dialogue = AttributeDecoder(CONCEPTS), memory or VisitMemory(), Dialogue(turns)
    for turn_index, turn in enumerate(turns):
        decoder.annotate_turn(turn_index, turn, memory)
    decoder.annotate_dialogue(dialogue, memory)
    return dialogue


def remove_punctuation(turn):
    return msgspec.structs.replace(turn, text=re.sub(r"[.,?]", "", turn.text.lower()))


def swap_speaker(turn):
    return msgspec.structs.replace(turn, speaker={"doctor": "patient", "patient": "doctor"}[turn.speaker])


@pytest.mark.parametrize("transform", [lambda turn: turn, remove_punctuation, swap_speaker])
def test_follow_up_answers_describe_concept_under_discussion(transform):
    lines = [
        "doctor: How can I help you?",
        "patient: I think my knee hurts more than my age explains. | knee pain+",
        "doctor: When did you first notice it?",
        "patient: Three weeks ago.",
        "doctor: Which side is it?",
        "patient: The left.",
        "doctor: How would you rate it out of ten?",
        "patient: Six or seven.",
        "doctor: Does anything make it worse?",
        "patient: Climbing ladders.",
        "doctor: Do you smoke?",
        "patient: I did for ten years.",
    ]
    dialogue = tag_turns([transform(parse_turn(line)) for line in lines])
    attributes = dialogue.findings[0].attributes
    assert [(item.type, item.turn, item.text.lower()) for item in attributes] == [
        ("onset", 3, "three weeks ago"),
        ("side", 5, "left"),
        ("severity", 7, "six or seven"),
        ("condition", 9, "climbing ladders"),
    ]
    assert all(dialogue.turns[item.turn].text[item.start : item.end] == item.text for item in attributes)
    assert dialogue.turns[1].findings[0].attributes is None


@pytest.mark.parametrize(
    ("lines", "expected_attributes"),
    [
        (
            ["patient: I have a severe headache and a slight cough. | headache+ | cough+"],
            {"headache": ["severe"], "cough": ["slight"]},
        ),
        (
            ["patient: I've had a fever and a cough since Monday. | fever+ | cough+"],
            {"fever": ["since Monday"], "cough": ["since Monday"]},
        ),
        (["patient: For the past week, I've had a cough. | cough+"], {"cough": ["For the past week"]}),
        (["patient: I have a cough. It got worse yesterday. | cough+"], {"cough": []}),
        (["patient: I have a cough, and I'm really tired. | cough+"], {"cough": []}),
        (["patient: I have a rash and an awful lot to do. | rash+"], {"rash": []}),
        (["patient: My fever was 39.2 degrees. | fever+"], {"fever": ["39.2 degrees"]}),
        (["patient: I have a rash on my right wrist. | rash+"], {"rash": ["on my right wrist", "right"]}),
        (["patient: I have chest pain in my chest, right? | chest pain+"], {"chest pain": []}),
        (["patient: My headache is better when I lie down. | headache+"], {"headache": []}),
        (["patient: I have a cough. I moved house two months ago. | cough+"], {"cough": []}),
        (
            ["patient: I have a cough. | cough+", "doctor: Is it worse at night?", "patient: Yes."],
            {"cough": ["at night"]},
        ),
        (
            ["patient: I have a cough. | cough+", "doctor: Is it worse at night?", "patient: No."],
            {"cough": []},
        ),
    ],
)
def test_attributes_are_linked_to_their_concepts(lines, expected_attributes):
    findings = tag_turns([parse_turn(line) for line in lines]).findings
    assert {
        item.concept: [attribute.text for attribute in item.attributes or ()] for item in findings
    } == expected_attributes


@pytest.mark.parametrize(
    ("concept", "question", "answer", "expected_scope"),
    [
        (
            "chest pain",
            "Do you get chest pain while resting in bed or at night?",
            "No, not at night.",
            "at night",
        ),
        ("numbness or tingling", "Any numbness in your feet?", "No.", "in your feet"),
        ("headache", "Did you usually have headaches?", "Never.", "usually"),
        ("cough", "And the cough?", "No cough during exercise.", "during exercise"),
        ("headache", "Is the headache severe?", "No.", "severe"),
    ],
)
def test_scoped_denial_leaves_concept_present(concept, question, answer, expected_scope):
    lines = [f"patient: I have it. | {concept}+", f"doctor: {question}", f"patient: {answer} | {concept}-"]
    dialogue = tag_turns([parse_turn(line) for line in lines])
    assert expected_scope in [attribute.text for attribute in dialogue.turns[2].findings[0].attributes]
    assert (dialogue.findings[0].status, dialogue.findings[0].conflict) == ("present", None)


@pytest.mark.parametrize(
    "question",
    ["Any pain in your chest?", "Any chest pain this week?", "Any chest pain, or a rash on your arms?"],
)
def test_unscoped_denial_conflicts(question):
    lines = ["patient: I have it. | chest pain+", f"doctor: {question}", "patient: No. | chest pain-"]
    assert tag_turns([parse_turn(line) for line in lines]).findings[0].conflict


def test_unreadable_dialogue_gets_warning():
    assert WARNING_KEY in tag_turns([parse_turn("patient: Ho la febbre da ieri sera.")]).extra


def test_memory_is_bounded_and_serialisable():
    memory = VisitMemory()
    tag_turns(
        [parse_turn(f"patient: I had a cough {count} days ago. | cough+") for count in range(500)], memory
    )
    saved = msgspec.json.encode(memory)
    assert len(saved) < 3000 and msgspec.json.decode(saved, type=VisitMemory) == memory
