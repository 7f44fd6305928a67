"""Training and tagging end to end, on the tiny encoder, whose vectors reflect only shared words."""

import json

import pytest
from typer.testing import CliRunner

import turnsense
from turnsense import Dialogue, Turn
from turnsense.cli import app

REQUESTS = {
    "billing": "refund invoice overcharge",
    "outage": "router offline blinking",
    "moving": "relocating house postcode",
    "cancel": "terminate contract notice",
}
NAMES = ["amara", "wei", "ivan", "lucia", "tom"]


def create_call(reason, name, is_labelled=True):
    texts = [("agent", "welcome to northwind"), ("caller", "[noise]"), ("caller", f"my name is {name}")]
    texts += [("caller", REQUESTS[reason]), ("agent", "we have done it goodbye")]
    turns = [Turn(text, speaker) for speaker, text in texts]
    return Dialogue(turns, f"{reason}-{name}", labels={"reason": reason} if is_labelled else None)


def create_calls(*reasons):
    return [create_call(reason, name) for reason in reasons for name in NAMES]


def predict_reasons(model):
    calls = (create_call(reason, "zoe", is_labelled=False) for reason in REQUESTS)
    return [dialogue.labels["reason"] for dialogue in model.tag(calls)]


@pytest.fixture(scope="module")
def model(tiny_encoder, tmp_path_factory):
    calls, directory = create_calls("billing", "outage", "moving"), tmp_path_factory.mktemp("reasons")
    return turnsense.train(calls, directory / "model", encoder=tiny_encoder, device="cpu", progress=False)


def test_dialogue_labels_train_without_gradient_steps_and_reject_unseen_value(model):
    assert predict_reasons(model) == ["billing", "outage", "moving", None]
    assert model.card.labels == {"dialogue_labels.reason": ["billing", "moving", "outage"]}
    assert model.card.training["all_steps"] == 0


def test_roles_of_unnamed_speakers_are_inferred(model):
    turns = create_call("outage", "zoe").turns
    (tagged,) = model.tag(Dialogue([Turn(turn.text, f"spk_{len(turn.speaker)}") for turn in turns]))
    assert [turn.speaker_role for turn in tagged.turns] == ["agent", None, "caller", "caller", "agent"]


def test_live_result_is_none_until_request_and_equals_batch_after_resume(model):
    call = create_call("outage", "zoe", is_labelled=False)
    conversation, reasons = model.conversation(), []
    for turn in call.turns:
        conversation.add(turn.speaker, turn.text)
        conversation = model.resume(conversation.save())
        reasons.append(conversation.get_result().labels["reason"])
    (tagged,) = model.tag(call)
    assert reasons == [None, None, None, "outage", "outage"]
    assert conversation.get_result().label_details == tagged.label_details
    assert tagged.label_details["reason"].turns == [3]


def test_saved_conversation_size_is_bounded(model):
    conversation, sizes = model.conversation(), []
    for _ in range(60):
        conversation.add("caller", REQUESTS["billing"])
        sizes.append(len(conversation.save()))
    assert sizes[-1] == sizes[20]


def test_fine_tuning_adds_value_without_earlier_data(model, train_tiny_model):
    assert predict_reasons(train_tiny_model(create_calls("cancel"), base_model=model.path)) == list(REQUESTS)


def test_turn_labels_are_predicted_for_labelled_speaker_beside_dialogue_labels(train_tiny_model):
    calls = create_calls(*REQUESTS)
    for call in calls:
        call.turns[0].labels, call.turns[4].labels = {"step": "greeting"}, {"step": "closing"}
    (tagged,) = train_tiny_model(calls).tag(create_call("moving", "zoe", is_labelled=False))
    assert [turn.labels for turn in tagged.turns] == [
        {"step": "greeting"},
        None,
        None,
        None,
        {"step": "closing"},
    ]
    assert tagged.labels == {"reason": "moving"}


def test_commands_join_label_table_and_write_row_per_dialogue(tiny_encoder, tmp_path, monkeypatch):
    def run_command(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return [json.loads(line) for line in result.stdout.splitlines()]

    monkeypatch.chdir(tmp_path)
    calls = create_calls("billing", "outage")
    turnsense.write((Dialogue(call.turns, call.id) for call in calls), "calls.jsonl")
    rows = "".join(f"{call.id},{call.labels['reason']}\n" for call in calls)
    (tmp_path / "crm.csv").write_text(f"Call ID,Reason\n{rows}")
    run_command(
        "train", "calls.jsonl", "--labels", "crm.csv", "--encoder", tiny_encoder, "--out", "model", "--quiet"
    )
    (evaluation,) = run_command("evaluate", "model", "calls.jsonl", "--labels", "crm.csv", "--json")
    assert evaluation["scores"]["dialogue_reason_accuracy"] == 100
    rows = run_command("tag", "model", "calls.jsonl", "--per", "dialogue")
    assert [(row["id"], row["reason"]) for row in rows] == [
        (call.id, call.labels["reason"]) for call in calls
    ]
