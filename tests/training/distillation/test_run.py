"""Runs of a few steps, which test the logic and not what a student learns."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import turnsense
from turnsense import Dialogue, InputError, Turn
from turnsense.cli import app
from turnsense.training.distillation.run import DistillationRun

FORMAT_1_MODELS = Path(__file__).parents[2] / "compatibility" / "fixtures" / "v1" / "models"
TRANSCRIPTS = Path(__file__).parents[3] / "examples" / "assistant" / "dialogues.jsonl"


@pytest.fixture(scope="module")
def distillation_result(assistant_model_path, tmp_path_factory):
    directory = tmp_path_factory.mktemp("distillation") / "student"
    arguments = ["distill", assistant_model_path, TRANSCRIPTS, "--out", directory, "--steps", 4]
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return turnsense.load(directory), result.output


@pytest.fixture
def student(distillation_result):
    return distillation_result[0]


@pytest.fixture
def single_turns():
    return [Dialogue([Turn(f"pay {index} pounds")]) for index in range(220)]


def test_card_compares_the_student_with_its_teacher(distillation_result, assistant_model):
    student, output = distillation_result
    distillation = student.card.distillation
    assert distillation.teacher == assistant_model.card.fingerprint != student.card.fingerprint
    assert distillation.agreement.keys() >= {"intent_accuracy", "slot_f1", "joint_state_accuracy"}
    assert 32 <= distillation.held_out_turns < 50
    assert (student.card.intents, student.card.dev_scores) == (assistant_model.card.intents, {})
    assert "Agreement with the teacher" in output
    assert "often disagrees" in student.card.notes[0]  # after 4 steps
    assert [path.name for path in student.path.parent.iterdir() if path.is_dir()] == ["student"]


def test_student_vectors_do_not_depend_on_the_batch(student):
    texts = ["book a table", "find a taxi", "", "word " * 300]
    np.testing.assert_array_equal(student.embed(texts), np.concatenate(list(map(student.embed, texts))))


def test_student_can_be_fine_tuned(student, assistant_dialogues, train_tiny_model):
    model = train_tiny_model(assistant_dialogues, base_model=student.path)
    assert (model.card.base_model, model.card.distillation) == (student.card.fingerprint, None)
    assert (model.path / "encoder.onnx").stat().st_size < 6e6


def test_student_is_refused_as_a_teacher(student, tmp_path):
    with pytest.raises(InputError, match="already a student"):
        turnsense.distill(student, TRANSCRIPTS, tmp_path / "out")


@pytest.mark.parametrize(
    ("teacher", "options", "message"),
    [
        ("mensio", {}, "cannot be a teacher"),
        ("single-turn", {"minutes": 0}, "minutes above 0"),
        ("single-turn", {"steps": 0}, "steps"),
        ("single-turn", {"device": "tpu"}, "device"),
        ("single-turn", {}, "at least 200"),
    ],
)
def test_invalid_input_writes_nothing(teacher, options, message, single_turns, tmp_path):
    with pytest.raises(InputError, match=message):
        turnsense.distill(FORMAT_1_MODELS / teacher, single_turns[:50], tmp_path / "out", **options)
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]


def test_teacher_is_never_overwritten(single_turns, tmp_path):
    teacher = shutil.copytree(FORMAT_1_MODELS / "single-turn", tmp_path / "teacher")
    with pytest.raises(InputError):
        turnsense.distill(teacher, single_turns, teacher)
    assert turnsense.load(teacher).card.format == 1


def test_format_1_teacher_keeps_its_heads_and_time_limit_ends_the_run(single_turns, tmp_path):
    teacher = turnsense.load(FORMAT_1_MODELS / "learned-state")
    student = turnsense.distill(teacher, iter(single_turns), tmp_path / "out", minutes=1e-6, progress=False)
    assert (student.card.format, student.card.training["steps"]) == (2, 1)
    assert student.schema == teacher.schema
    assert (student.path / "state.onnx").read_bytes() == (teacher.path / "state.onnx").read_bytes()


def test_interrupted_run_resumes_with_the_same_result(single_turns, tmp_path, monkeypatch):
    def run_distillation(name):
        teacher = FORMAT_1_MODELS / "single-turn"
        return turnsense.distill(teacher, single_turns, tmp_path / name, steps=4, progress=False)

    def compute_loss(run, segments):
        if len(batches) == interrupted_step:
            run._trainer._save_checkpoint()
            raise KeyboardInterrupt
        batches.append(segments)
        return original(run, segments)

    expected = run_distillation("expected")
    batches, interrupted_step, original = [], 3, DistillationRun._compute_vector_loss
    monkeypatch.setattr(DistillationRun, "_compute_vector_loss", compute_loss)
    with pytest.raises(KeyboardInterrupt):
        run_distillation("resumed")
    assert not (tmp_path / "resumed").exists()
    interrupted_step = None
    assert run_distillation("resumed").card.fingerprint == expected.card.fingerprint
    assert len(batches) == 4
