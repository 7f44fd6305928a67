from turnsense import Dialogue, Finding, Turn
from turnsense.calls.rows import build_dialogue_row
from turnsense.dialogue import LabelDetail


def test_row_has_labels_ordered_intents_final_state_findings_and_metrics():
    turns = [
        Turn("Hi", "caller", 0, 1, intent=None, extra={"queue": "A", "row": 1}),
        Turn("Pay it", "caller", 1, 2, intent="pay", state={"amount": "5"}, extra={"queue": "", "row": 2}),
        Turn(
            "Ten", "caller", 2, 3, intent="pay", state={"amount": "10"}, findings=[Finding("cough", "absent")]
        ),
        Turn("Close it", "caller", 3, 4, intent="close"),
    ]
    details = {"reason": LabelDetail(0.9, [1])}
    row = build_dialogue_row(
        Dialogue(turns, "c1", {"date": "2026-03-02"}, labels={"reason": "pay"}, label_details=details)
    )
    assert dict(list(row.items())[:12]) == {
        "id": "c1",
        "queue": "A",
        "date": "2026-03-02",
        "reason": "pay",
        "reason_confidence": 0.9,
        "reason_turns": [1],
        "intent": "pay",
        "intents": ["pay", "close"],
        "state": {"amount": "10"},
        "findings": {"cough": "absent"},
        "turn_count": 4,
        "duration": 4,
    }


def test_colliding_field_names_get_prefixes():
    dialogue = Dialogue(
        [Turn("Hi")], 7, {"Duration": 60, "reason": "old"}, labels={"id": "x", "reason": None}
    )
    row = build_dialogue_row(dialogue)
    assert [row[name] for name in ("id", "labels.id", "duration", "meta.Duration")] == [7, "x", None, 60]
    assert (row["reason"], row["meta.reason"]) == (None, "old")


def test_redacted_metadata_has_no_placeholder_numbers():
    row = build_dialogue_row(Dialogue([Turn("Hi", extra={"agent": "Dr. [NAME_2]"})]))
    assert row["agent"] == "Dr. [NAME]"
