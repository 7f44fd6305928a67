import pytest
import torch

from turnsense import Dialogue, InputError, Turn
from turnsense.config import read_config

DATA = [Dialogue([Turn("hello", intent="greet")]), Dialogue([Turn("goodbye", intent="leave")])]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config.yml", "optimiser: {encoder_learning_rate: 1e-4}"),
        ("config.toml", "[optimiser]\nencoder_learning_rate = 1e-4"),
        ("config.json", '\ufeff{"optimiser": {"encoder_learning_rate": 0.0001}}'),
    ],
)
def test_config_is_read_by_its_suffix(tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8")
    assert read_config(tmp_path / name).optimiser.encoder_learning_rate == 1e-4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("schedule: {epochs: 3}", "unknown field `epochs`"),
        ("device: tpu", "device"),
        ("tasks: {intnet: {}}", "Unknown task 'intnet'"),
        ("tasks: {intent: {loss_weight: -1}}", "tasks.intent"),
        ("seed: [", "Cannot read"),
    ],
)
def test_invalid_config_is_refused(train_tiny_model, tmp_path, text, message):
    (tmp_path / "config.yml").write_text(text)
    with pytest.raises(InputError, match=message):
        train_tiny_model(DATA, config=tmp_path / "config.yml")


def test_stored_config_reproduces_the_model_and_keywords_override_it(train_tiny_model, tiny_encoder):
    model = train_tiny_model(DATA, seed=3)
    path = model.path / "training_config.json"
    assert str(tiny_encoder.parent) not in path.read_text()
    assert train_tiny_model(DATA, "same", config=path).card == model.card
    assert train_tiny_model(DATA, "other", config=path, seed=4).card.training["seed"] == 4


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_unavailable_device_is_refused(train_tiny_model):
    with pytest.raises(InputError, match="--device cpu"):
        train_tiny_model(DATA, device="cuda")
