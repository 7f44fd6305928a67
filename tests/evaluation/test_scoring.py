import runpy
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense.dialogue import from_dict
from turnsense.errors import InputError
from turnsense.evaluation import Confusion, Example, LabelScore, evaluate, score

INDEPENDENT_SCORER = Path(__file__).parents[2].parent / "shared" / "score.py"

NAMES = st.sampled_from(["a", "b", "c"])
VALUES = st.sampled_from(["Oslo", " oslo", "two", 2, "2", True, None])
SLOTS = st.fixed_dictionaries({"name": NAMES, "start": st.integers(0, 1), "end": st.integers(2, 3)})
FINDINGS = st.fixed_dictionaries(
    {"concept": NAMES, "status": st.sampled_from(["present", "absent", "uncertain"])}
)
TURNS = st.fixed_dictionaries(
    {"text": st.just("text")},
    optional={
        "intent": st.none() | NAMES,
        "confidence": st.sampled_from([0.0, 0.125, 0.5, 0.9375, 1.0]),
        "intent_changed": st.booleans(),
        "slots": st.lists(SLOTS, max_size=3),
        "state": st.dictionaries(NAMES, VALUES | st.lists(VALUES.filter(bool), min_size=1, max_size=2)),
        "findings": st.lists(FINDINGS, max_size=3),
    },
)


def create_dialogue(*turns, **fields):
    return from_dict({"turns": [{"text": "to Oslo", **turn} for turn in turns], **fields})


@pytest.mark.skipif(not INDEPENDENT_SCORER.exists(), reason="needs ../shared")
@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.lists(st.lists(st.tuples(TURNS, TURNS), max_size=5), max_size=3))
def test_scores_equal_the_independent_scorers(pairs):
    gold, predicted = ([{"turns": [pair[side] for pair in turns]} for turns in pairs] for side in (0, 1))
    expected = runpy.run_path(str(INDEPENDENT_SCORER))["score"](gold, predicted)
    actual = score(map(from_dict, gold), map(from_dict, predicted)).scores
    # That scorer takes each concept's last status, where turnsense reconciles the statuses.
    assert actual.keys() <= expected.keys()
    assert actual | {"dialogue_finding_f1": 0} == {name: expected[name] for name in actual} | {
        "dialogue_finding_f1": 0
    }
    assert expected.keys() - actual.keys() <= {"overall_accuracy", "intent_mcc"}


def test_intents_get_scores_per_label_and_confusions_with_examples():
    gold = create_dialogue({"intent": "book"}, {"intent": "book"}, {"intent": None}, {}, id="call-1")
    predicted = create_dialogue({"intent": "book"}, {"intent": "pay"}, {"intent": None}, {"intent": "pay"})
    result = score([gold], [predicted])
    assert result.scores["intent_accuracy"] == 50
    assert result.scores["out_of_scope_recall"] == 100
    assert result.labels["intent"] == [
        LabelScore(None, 100, 100, 100, 1),
        LabelScore("book", 100, 50, 66.67, 2),
        LabelScore("pay", 0, 0, 0, 0),
    ]
    assert result.confusions == [Confusion("intent", "book", "pay", 1, [Example("call-1", 1, "to Oslo")])]


def test_a_missing_intent_is_not_out_of_scope():
    assert score([create_dialogue({"intent": None})], [create_dialogue({})]).scores == {
        "out_of_scope_recall": 0
    }


@pytest.mark.parametrize(
    ("predicted", "confusions"),
    [
        ([("city", 3, 7)], []),
        ([], [("city", None)]),
        ([("payee", 3, 7)], [("city", "payee")]),
        ([("city", 0, 7)], [("city", "city (other span)")]),
        ([("payee", 0, 2)], [("city", None), (None, "payee")]),
    ],
)
def test_slot_confusions_are_classified(predicted, confusions):
    gold = create_dialogue({"slots": [{"name": "city", "start": 3, "end": 7}]})
    slots = [{"name": name, "start": start, "end": end} for name, start, end in predicted]
    result = score([gold], [create_dialogue({"slots": slots})])
    assert [(confusion.gold, confusion.predicted) for confusion in result.confusions] == confusions


def test_a_state_value_may_be_any_gold_spelling():
    gold = create_dialogue({"state": {"seats": ["two", "2"], "city": "Oslo"}})
    result = score([gold], [create_dialogue({"state": {"seats": 2, "city": "Bergen"}})])
    assert result.scores == {"joint_state_accuracy": 0, "state_f1": 50}
    assert [(row.label, row.f1) for row in result.labels["state"]] == [("city", 0), ("seats", 100)]


def test_wrong_status_counts_for_the_concept_but_not_the_finding():
    gold = create_dialogue({"findings": [{"concept": "fever", "status": "absent"}]})
    result = score([gold], [create_dialogue({"findings": [{"concept": "fever", "status": "present"}]})])
    assert (result.scores["concept_f1"], result.scores["finding_f1"]) == (100, 0)
    assert [(c.gold, c.predicted) for c in result.confusions] == [("fever absent", "fever present")]


def test_concepts_match_in_any_letter_case():
    gold, predicted = (
        create_dialogue({"findings": [{"concept": name, "status": "absent"}]}) for name in ("Fever", "fever")
    )
    assert set(score([gold], [predicted]).scores.values()) == {100}


@pytest.mark.parametrize(("state", "expected"), [({}, 100), ({"city": None}, 100), ({"city": "none"}, 0)])
def test_null_state_value_means_unset(state, expected):
    result = score([create_dialogue({"state": {"city": None}})], [create_dialogue({"state": state})])
    assert result.scores["joint_state_accuracy"] == expected


def test_confusion_keeps_three_examples():
    result = score([create_dialogue({"intent": "book"})] * 50, [create_dialogue({"intent": "pay"})] * 50)
    assert [(confusion.count, len(confusion.examples)) for confusion in result.confusions] == [(50, 3)]


@pytest.mark.parametrize(
    "predicted", [[], [create_dialogue({}, {})], [create_dialogue({}), create_dialogue({})]]
)
def test_predictions_for_other_dialogues_are_refused(predicted):
    with pytest.raises(InputError, match="same order"):
        score([create_dialogue({})], predicted)


def test_evaluate_hides_the_labels_from_the_model():
    class Echo:
        def tag(self, dialogues, *, speakers=None):
            return dialogues

    assert evaluate(Echo(), iter([create_dialogue({"intent": "book"})])).scores == {"intent_accuracy": 0}
