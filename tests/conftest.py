"""Models and data that tests share. Each model is trained once a run, or kept in $TURNSENSE_TEST_MODELS."""

import os
import re
from itertools import accumulate, pairwise
from pathlib import Path

import pytest
from filelock import FileLock

import turnsense
from turnsense.config import ScheduleConfig, TrainingConfig

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture(scope="session")
def train_once(tmp_path_factory):
    run_directory = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:  # workers share their models
        run_directory = run_directory.parent
    models_directory = Path(os.environ.get("TURNSENSE_TEST_MODELS") or run_directory / "models")

    def get_model_path(name, data, **options):
        with FileLock(run_directory / f"{name}.lock"):
            if not (models_directory / name / "card.json").exists():
                import torch

                torch.set_num_threads(1)  # the same model whatever the number of cores
                options.setdefault(
                    "config", TrainingConfig(schedule=ScheduleConfig(encoder_step_fraction=0.5))
                )
                turnsense.train(data, models_directory / name, device="cpu", progress=False, **options)
        return models_directory / name

    return get_model_path


@pytest.fixture(scope="session")
def sample_model_path(train_once):
    return train_once("sample", EXAMPLES / "sample.jsonl")


@pytest.fixture(scope="session")
def assistant_model_path(train_once):
    return train_once("assistant", EXAMPLES / "assistant" / "dialogues.jsonl")


@pytest.fixture(scope="session")
def sample_model(sample_model_path):
    return turnsense.load(sample_model_path)


@pytest.fixture(scope="session")
def assistant_model(assistant_model_path):
    return turnsense.load(assistant_model_path)


@pytest.fixture(scope="session")
def findings_model_path(tmp_path_factory):
    """The `symptoms` starter, installed from the shipped weights."""
    from turnsense.starter.install import install_starter

    directory = tmp_path_factory.mktemp("starter") / "findings"
    install_starter(directory)
    return directory


@pytest.fixture(scope="session")
def findings_model(findings_model_path):
    return turnsense.load(findings_model_path)


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """A random one-layer encoder with the real tokenizer, for tests of logic and not of accuracy."""
    import torch

    from turnsense.nn.backbone import Backbone
    from turnsense.nn.encoder import Encoder, EncoderConfig
    from turnsense.training.encoder_loader import PretrainedEncoder, load_encoder, save_encoder
    from turnsense.training.hub import ENGLISH

    torch.manual_seed(0)
    tokenizer = load_encoder(ENGLISH).tokenizer
    encoder = Encoder(EncoderConfig(tokenizer.get_vocab_size(), 32, 1, 2, 64, 1e-12))
    torch.nn.init.normal_(encoder.words.weight)
    torch.nn.init.normal_(encoder.positions.weight, std=0.1)
    directory = tmp_path_factory.mktemp("tiny-encoder")
    save_encoder(PretrainedEncoder("tiny", tokenizer, Backbone(encoder)), directory, {})
    return directory


@pytest.fixture(scope="session")
def short_config():
    """A schedule of 10 steps."""
    return TrainingConfig(
        schedule=ScheduleConfig(epoch_count=0, min_step_count=10, synthetic_token_count=2000)
    )


@pytest.fixture
def train_tiny_model(tiny_encoder, short_config, tmp_path):
    """A function that trains on `tiny_encoder` with `short_config`, unless its keywords say otherwise."""

    def train_model(data, name="model", **options):
        defaults = {"encoder": None if "base_model" in options else tiny_encoder, "config": short_config}
        return turnsense.train(
            data, tmp_path / name, **defaults | {"device": "cpu", "progress": False} | options
        )

    return train_model


@pytest.fixture(scope="session")
def create_chunk():
    """A function that builds a decoder's input from fixed network `outputs`, with one token for each word."""
    from turnsense.schema import Role
    from turnsense.tasks.chunk import TurnChunk
    from turnsense.text.tokens import Tokens

    def tokenise_words(text):
        offsets = [(0, 0), *(word.span() for word in re.finditer(r"\w+|\S", text)), (0, 0)]
        return Tokens([0] * len(offsets), offsets, [0, *[1] * (len(offsets) - 2), 0])

    def create_turn_chunk(turns, task_names, first_index=0, now=None, **outputs):
        tokens = [tokenise_words(turn.text) for turn in turns]
        offsets = accumulate((len(item.ids) for item in tokens), initial=0)
        return TurnChunk(
            first_index=first_index,
            turns=turns,
            texts=[turn.text for turn in turns],
            prefixes=[""] * len(turns),
            tokens=tokens,
            token_slices=[slice(*pair) for pair in pairwise(offsets)],
            role_indices=[0] * len(turns),
            roles=[Role("user", list(task_names), 1.0, [1.0])] * len(turns),
            outputs=outputs,
            now=now,
        )

    return create_turn_chunk


@pytest.fixture(scope="session")
def sample():
    return list(turnsense.read(EXAMPLES / "sample.jsonl"))


@pytest.fixture(scope="session")
def assistant_dialogues():
    return list(turnsense.read(EXAMPLES / "assistant" / "dialogues.jsonl"))
