from turnsense import Dialogue, Turn
from turnsense.dialogue import LabelDetail
from turnsense.tasks.classification.metrics import DialogueLabelMetrics


def test_scores_cover_predicted_fields_and_count_missing_predictions_as_none():
    metrics = DialogueLabelMetrics()
    pairs = [("pay", {}), ("pay", {"reason": "PAY"}), ("pay", {"reason": "ask"}), (None, {"reason": None})]
    for index, (expected, predicted) in enumerate(pairs):
        turns, details = [Turn("Hi"), Turn("Pay it")], {field: LabelDetail(0.95, [1]) for field in predicted}
        metrics.update_counts(
            Dialogue(turns, labels={"reason": expected, "queue": "A"}),
            Dialogue(turns, labels=predicted, label_details=details),
            index,
        )
    assert metrics.compute_scores() == {
        "dialogue_reason_accuracy": 33.33,
        "dialogue_reason_null_recall": 100,
        "dialogue_reason_calibration_error": 28.33,
    }
    (confusion,) = metrics.get_confusions()
    assert (confusion.gold, confusion.predicted) == ("reason: pay", "reason: ask")
    assert confusion.examples[0].text == "Pay it"
