from types import SimpleNamespace

import pytest
from msgspec.structs import replace

import turnsense
from turnsense import Dialogue, Slot, Turn
from turnsense.labelling import project as project_module


def test_review_list_has_check_problems_model_errors_and_uncertain_predictions(
    open_project, wait_until, tiny_model, monkeypatch
):
    def predict_pay(_, dialogue):
        return replace(dialogue, turns=[replace(turn, intent="pay") for turn in dialogue.turns])

    monkeypatch.setattr(project_module, "predict_labels", predict_pay)
    dialogues = [
        Dialogue([Turn("pay the bill", intent="pay")], "correct"),
        Dialogue([Turn("pay Nadia", intent="pay", slots=[Slot("payee", 5, 9)])], "shifted"),
        Dialogue([Turn("hello"), Turn("settle my invoice", intent="greet")], "mislabelled"),
        Dialogue([Turn("hmm", intent="pay", confidence=0.3)], "uncertain"),
        Dialogue([Turn("pay now", intent="pay", confidence=0.99)], "confident"),
    ]
    project = open_project(dialogues, model=tiny_model)
    project.start_review()
    wait_until(lambda: not project.get_overview().reviewing)

    entries = project.list_entries("review", 10)
    assert [entry.id for entry in entries] == ["shifted", "mislabelled", "uncertain"]
    turns = project.get_dialogue_view(entries[1].key).turns
    assert [turn.review_reasons for turn in turns] == [[], ["The model predicts pay"]]

    project.close_dialogues([entries[1].key])
    assert [entry.id for entry in project.list_entries("review", 10)] == ["shifted", "uncertain"]


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_review_list_has_the_wrong_turns_of_an_errors_file(open_project, wait_until, tmp_path, suffix):
    def predict_pay(dialogues, speakers):
        return [
            replace(item, turns=[replace(turn, intent="pay") for turn in item.turns]) for item in dialogues
        ]

    dialogues = [Dialogue([Turn("pay it", "user", intent="pay"), Turn("hi", "user", intent="greet")], "c1")]
    errors = []
    turnsense.evaluate(SimpleNamespace(tag=predict_pay), dialogues, on_error=errors.append)
    turnsense.write(errors, errors_path := tmp_path / f"errors.{suffix}")

    project = open_project(list(turnsense.read(errors_path)))
    [entry] = project.list_entries("review", 10)
    project.start_review()
    wait_until(lambda: not project.get_overview().reviewing)
    turns = project.get_dialogue_view(entry.key).turns
    assert [turn.review_reasons for turn in turns] == [[], ["The model predicts pay"]]
    [saved] = turnsense.read(project.get_overview().file)
    assert [turn.extra for turn in saved.turns] == [{}, {}]
