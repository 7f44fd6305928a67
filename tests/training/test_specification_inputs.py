from pathlib import Path

from msgspec.structs import replace
from typer.testing import CliRunner

import turnsense
from turnsense.cli import app
from turnsense.dialogue import LLM_MODEL_KEY, Dialogue, Turn

EXAMPLES = Path(__file__).parents[2] / "examples"
INTENTS = ["cancel_contract", "change_address", "query_bill", "report_outage"]


def test_schema_model_has_every_label_and_no_dev_scores(train_tiny_model):
    model = train_tiny_model([], schema=EXAMPLES / "schema.yml", unlabelled=EXAMPLES / "calls.csv")
    assert (model.card.intents, model.card.dev_scores) == (INTENTS, {})
    assert "device" in model.card.slots and model.card.speakers["agent"] == []
    output = CliRunner().invoke(app, ["card", str(model.path)]).output
    assert "no measured accuracy" in " ".join(output.split())


def test_llm_labels_are_reported_by_card_and_evaluate(train_tiny_model, tmp_path):
    dialogues = [Dialogue([Turn(f"Request {index}", intent=INTENTS[index % 2])]) for index in range(60)]
    dialogues = [replace(dialogue, extra={LLM_MODEL_KEY: "mock-1"}) for dialogue in dialogues]
    model = train_tiny_model(dialogues, schema=EXAMPLES / "schema.yml")
    assert (model.card.intents, model.card.data["held_out_dialogues"]) == (INTENTS, 12)
    assert model.card.notes == ["The dev scores measure agreement with labels from an LLM (mock-1)."]
    turnsense.write(dialogues[:3], tmp_path / "test.csv")
    result = CliRunner().invoke(app, ["evaluate", str(model.path), str(tmp_path / "test.csv")])
    assert "the LLM mock-1 labelled 3 of the 3 conversations" in result.output
