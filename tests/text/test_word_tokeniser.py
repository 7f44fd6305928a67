import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors

from turnsense import InputError
from turnsense.text.tokens import tokenise_text
from turnsense.text.word_tokeniser import _is_split_at_spaces, create_text_tokeniser
from turnsense.training.encoder_loader import load_encoder
from turnsense.training.hub import ENGLISH

PIECES = [*"abE1.'-é\u0301\u200b\x00\t\n\xa0中😀İ", " ", "  ", "[noise]", "[SEP]", "a" * 41]


def create_tokenizer(splits_symbols=True):
    vocabulary = ["[UNK]", "[CLS]", "[SEP]", "a", "b", "e", "ab", "##a", "##b", "##e", "##1", "1", ".", "中"]
    tokenizer = Tokenizer(models.WordPiece({token: index for index, token in enumerate(vocabulary)}))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    if splits_symbols:
        symbols = pre_tokenizers.Split(Regex(r"\p{S}"), "isolated")
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([tokenizer.pre_tokenizer, symbols])
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.add_special_tokens(["[CLS]", "[SEP]"])
    tokenizer.encode_special_tokens = True
    return tokenizer


TOKENIZER = create_tokenizer()
TOKENISE = create_text_tokeniser(TOKENIZER)
PLAIN_TOKENIZER = create_tokenizer(splits_symbols=False)
PLAIN_TOKENISE = create_text_tokeniser(PLAIN_TOKENIZER)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_cached_words_give_the_tokens_of_the_whole_text(text):
    assert TOKENISE(text) == tokenise_text(TOKENIZER, text)
    assert PLAIN_TOKENISE(text) == tokenise_text(PLAIN_TOKENIZER, text)


def test_default_encoder_uses_the_word_cache():
    assert _is_split_at_spaces(load_encoder(ENGLISH).tokenizer)


def test_added_token_with_a_space_stays_one_token():
    tokenizer = create_tokenizer()
    tokenizer.add_tokens(["a b"])
    assert create_text_tokeniser(tokenizer)("e a b").offsets[1:-1] == [(0, 1), (2, 5)]


def test_lone_surrogate_is_refused():
    with pytest.raises(InputError, match="valid Unicode"):
        TOKENISE("a \ud800")
