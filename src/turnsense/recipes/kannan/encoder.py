"""The encoder that pretraining and supervised training share, and the loading of its pretrained weights."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from safetensors import SafetensorError
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn

from turnsense.card import Card
from turnsense.errors import InputError, ModelError
from turnsense.recipes.kannan.decoder import OTHER_SPEAKER, SPEAKER_TOKEN_COUNT, TokenisedTurn
from turnsense.recipes.options import KannanOptions
from turnsense.recipes.recurrent import BiLSTM
from turnsense.recipes.vocabulary import count_words, create_word_tokenizer
from turnsense.runtime.model import Model
from turnsense.tasks.examples import DialogueSegment
from turnsense.text.tokens import tokenise_texts

PRETRAINED_FILE = "pretrained.safetensors"
_MAX_WORD_COUNT = 10_000


class WindowEncoder(nn.Module):
    """Maps token ids [rows, tokens] and lengths to the paper's turn embeddings [rows, 2 * hidden_size]."""

    def __init__(self, vocabulary: int, hidden_size: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, hidden_size // 2)
        self.dropout = nn.Dropout(0.1)
        self.recurrent = BiLSTM(hidden_size // 2, hidden_size)
        nn.init.normal_(self.tokens.weight, std=0.5)

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        encodings: Tensor = self.dropout(self.recurrent(self.dropout(self.tokens(ids)), lengths)[1])
        return encodings


class PretrainedWindowEncoder(NamedTuple):
    tokenizer: Tokenizer
    encoder: WindowEncoder
    card: Card


def build_tokenizer(dialogues: Sequence[DialogueSegment]) -> Tokenizer:
    """Return a tokenizer of the speaker tokens, then the most frequent words that occur twice or more."""
    counts = count_words(turn.text for dialogue in dialogues for turn in dialogue)
    words = [word for word, count in counts.most_common(_MAX_WORD_COUNT) if count > 1]
    return create_word_tokenizer([*(f"[SPEAKER {index}]" for index in range(SPEAKER_TOKEN_COUNT)), *words])


def tokenise_dialogue(
    dialogue: DialogueSegment, tokenizer: Tokenizer, role_count: int
) -> list[TokenisedTurn]:
    return [
        (turn.role if turn.role < role_count else OTHER_SPEAKER, tokens.ids[1:-1])
        for turn, tokens in zip(
            dialogue, tokenise_texts(tokenizer, [turn.text for turn in dialogue]), strict=True
        )
    ]


def load_pretrained(model_directory: Path, speakers: Sequence[str]) -> PretrainedWindowEncoder:
    """Load a model's pretrained encoder, with its speaker tokens in the order of `speakers`."""
    if not (model_directory / PRETRAINED_FILE).is_file():
        raise InputError(
            f"{KannanOptions.name} starts only from its own encoders, and {model_directory} has none. "
            "Give the directory of a "
            f"{KannanOptions.name} model that was trained with unlabelled data, "
            "or leave the encoder out."
        )
    card = Model(model_directory).card
    tokenizer = Tokenizer.from_file(str(model_directory / "tokenizer.json"))
    encoder = WindowEncoder(tokenizer.get_vocab_size(), int(card.variant["width"]))
    try:
        encoder.load_state_dict(load_file(model_directory / PRETRAINED_FILE))
    except (RuntimeError, SafetensorError):
        raise ModelError(
            f"{model_directory / PRETRAINED_FILE} is damaged. Copy or train the model again."
        ) from None
    speaker_ids = {name.casefold(): token for token, name in enumerate(card.speakers)}
    table = encoder.tokens.weight.data
    table[: len(speakers)] = table[[speaker_ids.get(name.casefold(), OTHER_SPEAKER) for name in speakers]]
    return PretrainedWindowEncoder(tokenizer, encoder, card)
