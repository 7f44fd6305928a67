import pytest

import turnsense
from turnsense import Dialogue, Turn
from turnsense.errors import InputError
from turnsense.findings.synthetic.generator import generate_dialogues
from turnsense.findings.vocabulary import symptoms
from turnsense.tasks.findings.cross_encoder.decoder import GRAPH_FILE


def test_student_of_the_starter_tags_without_the_cross_encoder(findings_model, tmp_path):
    transcripts = [dialogue.unlabelled() for dialogue in generate_dialogues(symptoms(), 50, seed=7)]
    student = turnsense.distill(
        findings_model.path, transcripts, tmp_path / "student", steps=3, device="cpu", progress=False
    )
    assert not (student.path / GRAPH_FILE).exists()
    assert student.card.distillation.teacher == findings_model.card.fingerprint
    assert student.card.distillation.agreement["finding_f1"] > 70
    (tagged,) = student.tag(Dialogue([Turn("Any fever?", "doctor"), Turn("No.", "patient")]))
    assert [(item.concept, item.status) for item in tagged.findings] == [("fever", "absent")]
    with pytest.raises(InputError, match="already a student"):
        turnsense.distill(student, transcripts, tmp_path / "second")
