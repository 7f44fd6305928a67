"""Models, pretrained encoders and saved conversations of each release."""

import json
import subprocess
import sys

import pytest
from safetensors.numpy import load_file

import turnsense
from turnsense.dialogue import to_dict

MODEL_NAMES = ["rule-state", "learned-state", "single-turn", "findings", "mensio", "mensio-crf", "kannan"]
MODELS = [
    *(("v1", name) for name in MODEL_NAMES),
    *(("v2", name) for name in ("dialogue", "multi-intent", "student", "cross-encoder")),
]
CONVERSATIONS = [
    *(("v1", name) for name in ("rule-state", "learned-state", "findings", "mensio")),
    *(("v2", name) for name in ("dialogue", "cross-encoder")),
]


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def read_tensor_bytes(path):
    """Omit the tensors' keys, which a later format may rename."""
    return {tensor.tobytes() for tensor in load_file(path).values()}


@pytest.mark.parametrize(("version", "name"), MODELS)
def test_model_predicts_stored_labels(name, copy_fixture, read_fixture, assert_predicted):
    model_directory = copy_fixture(f"models/{name}")
    stored_files = read_files(model_directory)

    dialogues = turnsense.read(copy_fixture(f"tagged/{name}.input.jsonl"))
    predicted = [to_dict(dialogue) for dialogue in turnsense.load(model_directory).tag(dialogues)]

    assert_predicted(predicted, read_fixture(f"tagged/{name}.expected.jsonl"))
    assert read_files(model_directory) == stored_files


@pytest.mark.parametrize(("version", "name"), MODELS)
def test_card_keeps_stored_values(name, copy_fixture, read_fixture, run_command, assert_preserved):
    expected = read_fixture(f"models/{name}/card.json")
    del expected["format"]  # a migration may raise it

    assert_preserved(json.loads(run_command("card", copy_fixture(f"models/{name}"), "--json")), expected)


@pytest.mark.parametrize(("version", "name"), CONVERSATIONS)
def test_saved_conversation_resumes(name, copy_fixture, read_fixture, assert_predicted):
    expected = read_fixture(f"conversations/{name}.expected.json")
    model = turnsense.load(copy_fixture(f"models/{name}"))

    conversation = model.resume(copy_fixture(f"conversations/{name}.saved.json").read_text("utf-8"))
    assert conversation.state == expected["state"]

    for expected_turn in expected["next_turns"]:
        turn = conversation.add(expected_turn["speaker"], expected_turn["text"])
        assert_predicted(to_dict(turn), expected_turn)
        conversation = model.resume(conversation.save())


@pytest.mark.parametrize("version", ["v2"])
def test_training_continues_from_stored_weights(copy_fixture, read_fixture, tmp_path):
    # The layer sizes are constants that other modules import, so only a new process can use the fixture's.
    script = (
        "import sys, turnsense.nn.context as context; context.CONTEXT_SIZE = 32;"
        "import turnsense.nn.token_features as features; features.TOKEN_FEATURE_SIZE = 32;"
        "import turnsense; from turnsense.config import convert_config;"
        "config = convert_config({'schedule': {'epoch_count': 0, 'min_step_count': 2}});"
        "turnsense.train(*sys.argv[1:3], base_model=sys.argv[3], config=config, device='cpu')"
    )
    turn = turnsense.Turn("cancel it", "user", intent="cancel_payment")
    turnsense.write([turnsense.Dialogue([turn])], data_path := tmp_path / "new.jsonl")
    paths = data_path, tmp_path / "output", copy_fixture("models/dialogue")
    subprocess.run([sys.executable, "-c", script, *paths], check=True)

    tagged = turnsense.load(paths[1]).tag(turnsense.read(copy_fixture("tagged/dialogue.input.jsonl")))
    expected = read_fixture("tagged/dialogue.expected.jsonl")
    assert [dialogue.turns[-1].state for dialogue in tagged] == [
        data["turns"][-1]["state"] for data in expected
    ]


def test_pretrained_encoder_loads_every_tensor(copy_fixture, tmp_path):
    encoder_directory, output_directory = copy_fixture("encoder"), tmp_path / "output"
    dialogues = copy_fixture("tagged/rule-state.input.jsonl")

    turnsense.pretrain(dialogues, output_directory, encoder=encoder_directory, steps=[0], progress=False)

    stored_tensors = read_tensor_bytes(encoder_directory / "weights.safetensors")
    assert not stored_tensors - read_tensor_bytes(output_directory / "weights.safetensors")
    stored_config, output_config = (
        json.loads((directory / "encoder.json").read_bytes())["config"]
        for directory in (encoder_directory, output_directory)
    )
    assert stored_config.items() <= output_config.items()


def test_kannan_encoder_initialises_new_model(copy_fixture, tmp_path):
    encoder_directory, output_directory = copy_fixture("models/kannan"), tmp_path / "output"
    finding = turnsense.Finding("cough", "present")
    turns = [turnsense.Turn("Any cough?", "doctor"), turnsense.Turn("Yes.", "patient", findings=[finding])]

    turnsense.train(
        [turnsense.Dialogue(turns)] * 4,
        output_directory,
        recipe="kannan-2018",
        encoder=encoder_directory,
        frozen=True,
        width=32,
        epochs=1,
        progress=False,
    )

    # Export reorders the LSTM's weights, but copies the frozen embedding table unchanged.
    graph = (output_directory / "turns.onnx").read_bytes()
    assert any(tensor in graph for tensor in read_tensor_bytes(encoder_directory / "pretrained.safetensors"))
