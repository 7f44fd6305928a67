import json
import os
import subprocess
import sys

import pytest
from safetensors import safe_open

import turnsense
from turnsense import Dialogue, ModelError, Turn
from turnsense.findings.vocabulary import symptoms
from turnsense.starter import ADAPTER_FILE, DATA_DIRECTORY, install


def test_first_use_installs_the_starter_without_torch(findings_model, tmp_path):
    code = (
        "import sys, turnsense; model = turnsense.load('symptoms');"
        "print(model.card.fingerprint, model.path.parent, {'torch', 'onnx'} & set(sys.modules))"
    )
    environment = os.environ | {"TURNSENSE_CACHE": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment)
    assert result.stdout.split() == [findings_model.card.fingerprint, str(tmp_path), "set()"], result.stderr


def test_shipped_weights_match_the_vocabulary_and_the_size_limit():
    with safe_open(DATA_DIRECTORY / ADAPTER_FILE, "numpy") as adapter:
        assert json.loads(adapter.metadata()["concepts"]) == [concept.name for concept in symptoms()]
    assert sum(path.stat().st_size for path in DATA_DIRECTORY.iterdir()) < 15_000_000


def test_card_credits_the_training_data(findings_model):
    assert "ACI-Bench" in findings_model.card.training["credit"]


def test_damaged_download_is_reported_and_leaves_no_model(tmp_path, monkeypatch):
    (tmp_path / "download").write_bytes(b"damaged")
    monkeypatch.setattr(install, "fetch_encoder_file", lambda *_: tmp_path / "download")
    with pytest.raises(ModelError, match="download it again"):
        install.install_starter(tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Any fever or cough?", "No fever. A bit of a cough."], {"fever": "absent", "cough": "present"}),
        (["Are you breathing okay?", "No."], {"shortness of breath": "present"}),
        (["Any chest pain?", "No, only when I climb stairs."], {"chest pain": "present"}),
        (["What brings you in?", "I've never had a headache this bad."], {"headache": "present"}),
        (["Any thoughts of suicide?", "I'd rather not say."], {"suicidal thoughts": "uncertain"}),
        (["How are you feeling?", "I want to die."], {"suicidal thoughts": "present"}),
        (["Has the cough gone?", "No."], {"cough": "present"}),
        (["If you get a fever, call us.", "Okay."], {}),
        (["Any nausea? No. Any rash? Yes."], {"nausea": "absent", "rash": "present"}),
    ],
)
def test_starter_reads_question_and_answer_together(findings_model, texts, expected):
    dialogue = Dialogue(
        [Turn(text, speaker) for text, speaker in zip(texts, ("doctor", "patient"), strict=False)]
    )
    (tagged,) = findings_model.tag(dialogue)
    assert {finding.concept: finding.status for finding in tagged.turns[-1].findings or ()} == expected


def test_starter_embeds_like_the_pretrained_encoder(findings_model):
    vectors = turnsense.load(findings_model.path).embed(["my head hurts", "I have a headache", "book a taxi"])
    assert vectors[0] @ vectors[1] > 0.6 > 0.3 > vectors[0] @ vectors[2]
