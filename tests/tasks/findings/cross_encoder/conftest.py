import pytest

from turnsense.backend.text_encoder import load_tokenizer
from turnsense.training.hub import ENGLISH, fetch_encoder_file


@pytest.fixture(scope="session")
def tokenizer():
    return load_tokenizer(fetch_encoder_file(ENGLISH, "tokenizer.json"))
