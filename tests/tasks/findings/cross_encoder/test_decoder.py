"""The cross-encoder's decoder, on stub graphs."""

import msgspec
import numpy as np
import pytest

from turnsense import Concept, Turn
from turnsense.schema import Role
from turnsense.tasks.findings.cross_encoder import decoder as decoder_module
from turnsense.tasks.findings.cross_encoder.decoder import GATE_FILE, CrossEncoderDecoder, CrossEncoderMemory
from turnsense.tasks.findings.schema import CrossEncoderSettings, FindingsSchema

ROLES = {"doctor": Role("doctor", [], 0.5, []), "patient": Role("patient", ["findings"], 0.5, [])}


@pytest.fixture
def tag_turns(tokenizer, create_chunk, monkeypatch, tmp_path):
    """The stub finds a matched "fever": absent if the window has "no", and else present if it has "yes"."""

    def run_graph(inputs):
        words, is_match = tokenizer.decode(inputs[0, :, 0].tolist()).split(), inputs[0, :, 2:] > 0
        odds = [["yes" in words and "no" not in words, "no" in words, 0]]
        return {"odds": 9.0 * np.array(odds) * is_match.any(), "token_logits": 10.0 * is_match}

    def run_gate(inputs):
        """Certain of a fever if the window has "certainly", and else undecided."""
        odds = 99 if "certainly" in tokenizer.decode(inputs[0, :, 0].tolist()) else 1.5
        return {"odds": np.array([[odds, 0.0, 0.0]]), "token_logits": 10.0 * (inputs[0, :, 2:] > 0)}

    monkeypatch.setattr(decoder_module, "load_tokenizer", lambda path: tokenizer)
    monkeypatch.setattr(
        decoder_module, "OnnxGraph", lambda path, *_: run_gate if path.name == GATE_FILE else run_graph
    )

    def annotate_turns(*pairs, chunk_size=32, min_gate_certainty=0.95):
        settings = CrossEncoderSettings(0.5, min_gate_certainty)
        decoder = CrossEncoderDecoder(FindingsSchema([Concept("fever")]), settings, tmp_path)
        turns, memory = [Turn(text, speaker) for speaker, text in pairs], CrossEncoderMemory()
        for start in range(0, len(turns), chunk_size):
            chunk = create_chunk(turns[start : start + chunk_size], [], start)
            chunk.roles = [ROLES[turn.speaker] for turn in chunk.turns]
            decoder.annotate_turns(chunk, memory)
            memory = msgspec.json.decode(msgspec.json.encode(memory), type=CrossEncoderMemory)
        return [turn.findings for turn in turns], memory

    return annotate_turns


def test_evidence_is_the_name_in_the_question_then_the_answer(tag_turns):
    (question, (finding,)), _ = tag_turns(("doctor", "Any fever?"), ("patient", "No thanks"))
    assert question is None and (finding.status, finding.confidence) == ("absent", 0.9)
    assert [(item.turn, item.start, item.text) for item in finding.evidence] == [
        (0, 4, "fever"),
        (1, 0, "No thanks"),
    ]


def test_clinician_turn_gets_only_new_findings(tag_turns):
    findings, _ = tag_turns(
        ("doctor", "yes fever"), ("doctor", "yes fever"), ("patient", "yes"), ("doctor", "no fever")
    )
    assert [item and item[0].status for item in findings] == ["present", None, "present", "absent"]


def test_encoder_rescores_only_windows_where_the_gate_is_uncertain(tag_turns):
    assert tag_turns(("patient", "no fever"))[0][0][0].confidence == 0.9
    assert tag_turns(("patient", "no fever certainly"))[0][0][0].confidence == 0.99


def test_student_uses_the_gate_alone_and_skips_unlikely_turns(tag_turns):
    pairs = [
        ("doctor", "Good morning, what can I do for you today?"),
        ("patient", "Hello."),
        ("patient", "I have been burning up for three days now."),
        ("doctor", "A fever?"),
        ("patient", "No."),
    ]
    findings, _ = tag_turns(*pairs, min_gate_certainty=None)
    assert [item and item[0].confidence for item in findings] == [None, [], 0.6, None, 0.6]


def test_blank_turn_has_no_findings(tag_turns):
    assert tag_turns(("patient", "no fever"), ("patient", " "))[0][1] == []


def test_result_is_independent_of_chunk_size_and_memory_is_bounded(tag_turns):
    long_question = "We talked about it. " * 200 + "Any fever?"
    pairs = [("doctor", long_question), ("patient", "no")] * 5
    findings, memory = tag_turns(*pairs, chunk_size=1)
    assert findings == tag_turns(*pairs)[0]
    name = findings[-1][0].evidence[0]
    assert long_question[name.start : name.end] == "fever"
    assert len(msgspec.json.encode(memory)) < 3000


def test_clinician_who_contradicts_the_patient_gets_half_the_confidence(tag_turns):
    ((denial,), (recap,)), _ = tag_turns(("patient", "no fever"), ("doctor", "certainly a fever"))
    assert (denial.confidence, recap.status, recap.confidence) == (0.9, "present", 0.495)


@pytest.mark.parametrize(
    ("probabilities", "expected"),
    [([0.48, 0.42, 0.0], "uncertain"), ([0.25, 0.6, 0.0], "absent"), ([0.2, 0.0, 0.7], "uncertain")],
)
def test_status_is_uncertain_if_present_and_absent_are_about_as_likely(probabilities, expected):
    assert decoder_module._select_status(np.array(probabilities)) == (expected, max(probabilities))
