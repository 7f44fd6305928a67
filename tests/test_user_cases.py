"""Inputs on which similar tools fail their users. All are model-written, and none is in the training data."""

import gc
import json
import subprocess
import sys
from itertools import cycle
from pathlib import Path

import pytest

import turnsense
from turnsense import Dialogue, Slot, Turn


def tag_last_turn(model, *texts, speakers=("user", "agent")):
    conversation = model.conversation()
    return [conversation.add(speaker, text) for speaker, text in zip(cycle(speakers), texts)][-1]


def tag_finding_statuses(model, *texts):
    turn = tag_last_turn(model, *texts, speakers=("doctor", "patient") if len(texts) > 1 else ("patient",))
    return {finding.concept: finding.status for finding in turn.findings}


def get_slot_pairs(turn):
    return [(slot.name, slot.text) for slot in turn.slots]


def test_short_reply_intent_depends_on_context(sample_model):
    questions = ("Shall I move it to Friday?", "How is the knee today?")
    intents = [
        tag_last_turn(sample_model, question, "fine", speakers=("agent", "user")).intent
        for question in questions
    ]
    assert intents == ["move_appointment", "report_health"]


def test_bare_value_fills_requested_slot(sample_model):
    turn = tag_last_turn(sample_model, "I need to send money to Ana", "How much?", "40")
    assert (turn.intent, turn.intent_changed) == ("send_money", False)
    assert [(slot.name, slot.value) for slot in turn.slots] == [("amount", 40)]
    assert turn.state == {"payee": "Ana", "amount": "40"}


def test_slot_offsets_count_code_points(sample_model, sample_model_path):
    assert [(slot.start, slot.end) for slot in tag_last_turn(sample_model, "🙂🙂 fly to Oslo").slots] == [
        (10, 14)
    ]
    line = json.dumps({"turns": [{"speaker": "user", "text": "🙂🙂 fly to Oslo"}]})
    command = [sys.executable, "-m", "turnsense", "tag", sample_model_path, "-"]
    tagged = json.loads(subprocess.run(command, input=line.encode(), capture_output=True, check=True).stdout)
    assert [(slot["start"], slot["end"]) for slot in tagged["turns"][0]["slots"]] == [(10, 14)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Is it open in Leeds?", ("city", "Leeds")),
        ("ask Dr. Okoye, please", ("doctor", "Dr. Okoye")),
        ("fly to Oslo🙂", ("city", "Oslo")),
        ("fly to Bogota\u0301", ("city", "Bogota\u0301")),
    ],
)
def test_slot_excludes_adjacent_punctuation(sample_model, text, expected):
    assert get_slot_pairs(tag_last_turn(sample_model, text)) == [expected]


@pytest.mark.parametrize("text", ["how long do I boil an egg", "qwpf zzkt", "", "  "])
def test_nonsense_is_out_of_scope(sample_model, text):
    assert tag_last_turn(sample_model, text).intent is None
    turn = tag_last_turn(sample_model, "I need to send money to Ana", "How much?", text)
    assert (turn.intent, turn.slots, turn.state) == (None, [], {"payee": "Ana"})


@pytest.mark.parametrize(
    "text", ["a flight to Porto from Lyon", "a flight from Lyon to Porto", "to Porto from Lyon"]
)
def test_same_type_values_get_distinct_roles(sample_model, text):
    turn = tag_last_turn(sample_model, "I need a flight", "Where?", text)
    assert {slot.role: slot.text for slot in turn.slots} == {"to": "Porto", "from": "Lyon"}
    assert turn.state == {"city.to": "Porto", "city.from": "Lyon"}


def test_adjacent_slots_are_not_merged(sample_model):
    turn = tag_last_turn(sample_model, "add ham olives basil")
    assert get_slot_pairs(turn) == [("topping", "ham"), ("topping", "olives"), ("topping", "basil")]
    assert turn.state_details["topping"].value == ["ham", "olives", "basil"]


@pytest.mark.parametrize("text", ["um send twenty five dollars to uh maria", "Send $25 to Maria."])
def test_spoken_and_written_forms_give_same_values(sample_model, text):
    turn = tag_last_turn(sample_model, text)
    assert turn.intent == "send_money"
    assert {slot.name: str(slot.value).lower() for slot in turn.slots} == {"amount": "25", "payee": "maria"}


RASA_NLU = """
nlu:
- intent: took_medicine
  examples: |
    - I took [aspirin](drug)
    - I had some [aspirin](drug) this morning
    - took [aspirin](drug) and went to bed
- intent: track_order
  examples: |
    - where is order [AB-1234](order_id)
    - it is order [QT-9001](order_id)
    - my order number is [LM-5520](order_id)
- lookup: drug
  examples: |
    - naproxen
- synonym: ibuprofen
  examples: |
    - advil
- regex: order_id
  examples: |
    - [A-Z]{2}-\\d{4}
"""


@pytest.fixture(scope="module")
def rasa_model(train_once, tmp_path_factory):
    path = tmp_path_factory.mktemp("rasa") / "nlu.yml"
    path.write_text(RASA_NLU)
    trip = Turn(
        "我想明天去成都 by train", "user", intent="travel", slots=[Slot("day", 2, 4), Slot("city", 5, 7)]
    )
    data = [*turnsense.read(path), Dialogue([trip])]
    return turnsense.load(train_once("rasa", data))


def test_lookup_and_synonym_values_are_found(rasa_model):
    turn = tag_last_turn(rasa_model, "I took naproxen and Advil")
    assert [(slot.name, slot.value) for slot in turn.slots] == [("drug", "naproxen"), ("drug", "ibuprofen")]


def test_pattern_and_model_match_give_one_slot(rasa_model):
    assert get_slot_pairs(tag_last_turn(rasa_model, "it's order ZX-4471")) == [("order_id", "ZX-4471")]


def test_span_in_unspaced_text_is_learned(rasa_model):
    assert get_slot_pairs(tag_last_turn(rasa_model, "我想明天去成都 by train")) == [
        ("day", "明天"),
        ("city", "成都"),
    ]


def test_negation_in_answer_applies_to_question(findings_model):
    statuses = tag_finding_statuses(findings_model, "Any fever or chills?", "No. Bit of a cough though.")
    assert statuses == {"fever": "absent", "chills": "absent", "cough": "present"}


def test_negation_scope_ends_at_conjunction(findings_model):
    assert tag_finding_statuses(findings_model, "no nausea but I'm dizzy") == {
        "nausea": "absent",
        "dizziness": "present",
    }


def test_other_persons_symptom_is_ignored(findings_model):
    statuses = tag_finding_statuses(
        findings_model, "Any cough?", "My dad has one, I don't. My flatmate has a rash."
    )
    assert statuses == {"cough": "absent"}


def test_evidence_cites_question_and_answer(findings_model):
    (finding,) = tag_last_turn(
        findings_model, "Headaches?", "Never.", speakers=("doctor", "patient")
    ).findings
    assert (finding.concept, finding.status) == ("headache", "absent")
    cited = [(evidence.turn, evidence.text) for evidence in finding.evidence]
    assert cited == [(0, "Headaches"), (1, "Never.")]


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="reads memory use from /proc")
def test_reloading_model_leaks_no_memory(sample_model_path, sample):
    page_counts = []
    for _ in range(10):
        list(turnsense.load(sample_model_path).tag(sample[:1]))
        gc.collect()
        page_counts.append(int(Path("/proc/self/statm").read_text().split()[1]))
    # One leaked model would be 10,000 pages.
    assert min(page_counts[-3:]) - max(page_counts[:4]) < 10_000
