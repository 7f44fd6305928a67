import pytest

import turnsense
from turnsense import Concept, Dialogue, Finding, InputError, Turn
from turnsense.config import TrainingConfig
from turnsense.starter import ADAPTER_FILE
from turnsense.starter.selection import uses_cross_encoder
from turnsense.training.inputs import TrainingInputs

SYMPTOMS = [Concept("Fever"), Concept("cough")]


def create_dialogue(answer="No fever at all.", **labels):
    findings = [Finding("Fever", "absent")]
    return Dialogue(
        [Turn("Any fever?", "nurse", findings=[]), Turn(answer, "caller", findings=findings, **labels)]
    )


@pytest.mark.parametrize(
    ("dialogue", "concepts", "encoder", "expected"),
    [
        (create_dialogue(), SYMPTOMS, None, True),
        (create_dialogue(), SYMPTOMS, "another/encoder", False),
        (create_dialogue(), [Concept("late delivery")], None, False),
        (create_dialogue(intent="report"), SYMPTOMS, None, False),
        (create_dialogue("Nein, überhaupt kein Fieber während der Nacht."), SYMPTOMS, None, False),
    ],
)
def test_only_english_symptom_findings_start_from_the_starter(dialogue, concepts, encoder, expected):
    inputs = TrainingInputs([dialogue], concepts=concepts)
    assert uses_cross_encoder(inputs, TrainingConfig(encoder=encoder)) == expected


def test_starter_as_base_refuses_other_tasks(findings_model_path, tmp_path):
    with pytest.raises(InputError, match="intent labels"):
        turnsense.train(
            [create_dialogue(intent="report")], tmp_path / "model", base_model=findings_model_path
        )


def test_fine_tuned_model_keeps_the_starters_knowledge_and_the_users_names(
    findings_model_path, tmp_path, monkeypatch
):
    monkeypatch.setattr("turnsense.models.get_starter_directory", lambda: findings_model_path)
    model = turnsense.train(
        [create_dialogue()],
        tmp_path / "model",
        concepts=[*SYMPTOMS, Concept("ankle clonus")],
        config=TrainingConfig(tasks={"findings": {"max_fine_tuning_step_count": 3}}),
        device="cpu",
        progress=False,
    )
    assert [concept.name for concept in model.card.concepts] == ["Fever", "cough", "ankle clonus"]
    assert model.card.speakers == {"nurse": [], "caller": ["findings"]}
    assert model.card.training["all_steps"] == 3 and ADAPTER_FILE in model.card.training_files
    (tagged,) = model.tag(Dialogue([Turn("Have you been coughing?", "nurse"), Turn("No.", "caller")]))
    assert [(item.concept, item.status) for item in tagged.turns[1].findings] == [("cough", "absent")]
