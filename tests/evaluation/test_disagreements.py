import pytest

from turnsense import Dialogue, Finding, Slot, Turn
from turnsense.evaluation.disagreements import describe_disagreement


@pytest.mark.parametrize(
    ("labels", "predictions", "expected"),
    [
        ({"intent": "pay"}, {"intent": None, "slots": []}, "(out of scope)"),
        ({"slots": []}, {"intent": "pay", "slots": [Slot("city", 3, 7)]}, "city “Oslo”"),
        ({"findings": [Finding("Fever", "absent")]}, {"findings": []}, "no findings"),
        ({"state": {"to": "Oslo"}}, {"state": {"from": "Oslo"}}, "the state from=Oslo; no state for to"),
        ({"labels": {"tone": "calm"}}, {"labels": {"tone": "angry"}}, "tone: angry"),
        ({"state": {"to": ["OSL", "oslo"], "from": None}}, {"state": {"to": "Oslo"}}, None),
        ({"intent": "pay", "labels": {"tone": "Calm", "queue": "a"}}, {"labels": {"tone": "calm"}}, None),
    ],
)
def test_only_differing_predictions_are_described(labels, predictions, expected):
    actual = describe_disagreement(Turn("To Oslo", **labels), Turn("To Oslo", **predictions))
    assert actual == (expected and f"The model predicts {expected}")


def test_dialogue_labels_are_described():
    expected, predicted = (Dialogue([], labels={"reason": reason}) for reason in ("pay", "cancel"))
    assert describe_disagreement(expected, predicted) == "The model predicts reason: cancel"
