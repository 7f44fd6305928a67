import shutil

import pytest
import torch
import transformers

import turnsense
from turnsense import ModelError
from turnsense.backend.text_encoder import TextEncoder
from turnsense.nn.packed_batch import encode_fragments
from turnsense.text.tokens import WINDOW_TOKEN_COUNT
from turnsense.text.transcript import Fragment
from turnsense.training.encoder_loader import load_encoder
from turnsense.training.export import write_encoder
from turnsense.training.hub import ENGLISH, MULTILINGUAL, select_default_encoder

SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
TEXTS = ["yes", "I need a flight to Oslo on Friday, please", "", "and then some more words " * 40]


def compute_min_similarity(pretrained, sample_texts, directory):
    """Return the lowest cosine between a token's vector in torch and in the int8 runtime."""
    encoder, fragments = pretrained.backbone.encoder, list(map(Fragment, TEXTS))
    write_encoder(encoder, pretrained.tokenizer, sample_texts, directory)
    with torch.no_grad():
        expected = encode_fragments(encoder, pretrained.tokenizer, fragments).vectors
    actual = torch.cat([torch.from_numpy(item.vectors) for item in TextEncoder(directory).encode(fragments)])
    return torch.cosine_similarity(expected, actual).min()


def save_bert(directory, vocabulary):
    torch.manual_seed(0)
    config = transformers.BertConfig(**SIZES, vocab_size=len(vocabulary), initializer_range=0.2)
    reference = transformers.BertModel(config).eval()
    reference.save_pretrained(directory)
    (directory / "vocab.txt").write_text("\n".join(vocabulary))
    return reference


@pytest.mark.parametrize(("word", "text"), [("oslo", "Oslo"), ("Oslo", "Oslo")])
def test_tokenizer_is_built_from_a_vocabulary_file(tmp_path, word, text):
    save_bert(tmp_path, [*SPECIAL_TOKENS, word])
    assert load_encoder(str(tmp_path)).tokenizer.encode(text).tokens == ["[CLS]", word, "[SEP]"]


def test_e5_reads_its_prompt_before_each_text(tmp_path):
    directory = tmp_path / "e5-small-v2"
    reference = save_bert(directory, [*SPECIAL_TOKENS, "query", ":", "yes"])
    pretrained = load_encoder(str(directory))
    with torch.no_grad():
        actual = encode_fragments(
            pretrained.backbone.encoder.eval(), pretrained.tokenizer, [Fragment("yes")]
        ).vectors
        expected = reference(torch.tensor([pretrained.tokenizer.encode("query: yes").ids])).last_hidden_state
    assert torch.cosine_similarity(actual, expected[0, [0, 3, 4]]).min() > 0.999
    assert compute_min_similarity(pretrained, TEXTS, directory) > 0.97


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "distilbert", "mpnet"])
def test_each_family_matches_transformers(family, tiny_encoder, tmp_path):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SIZES, vocab_size=30522, initializer_range=0.2)
    reference = transformers.AutoModel.from_config(config).eval()
    reference.save_pretrained(tmp_path)
    shutil.copy(tiny_encoder / "tokenizer.json", tmp_path)
    pretrained = load_encoder(str(tmp_path))
    ids = torch.randint(10, 30000, (2, WINDOW_TOKEN_COUNT))
    assert torch.allclose(
        pretrained.backbone.encoder.eval()(ids), reference(ids).last_hidden_state, atol=1e-4
    )
    assert compute_min_similarity(pretrained, TEXTS, tmp_path) > 0.97


def test_int8_stays_near_torch(sample, tmp_path):
    texts = [turn.text for dialogue in sample for turn in dialogue.turns][:300]
    assert compute_min_similarity(load_encoder(ENGLISH), texts, tmp_path) > 0.95


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I'd like to top up my card, but it keeps getting declined", ENGLISH),
        ("Ich möchte morgen einen Tisch für zwei Personen reservieren", MULTILINGUAL),
        ("Je voudrais réserver une table pour deux personnes demain soir", MULTILINGUAL),
        ("Quiero reservar una mesa para dos personas mañana por la noche", MULTILINGUAL),
        ("孩子咳嗽三天了 ok", MULTILINGUAL),
    ],
)
def test_the_default_suits_the_language(text, expected):
    assert select_default_encoder([text]) == expected


def test_unusable_directory_is_explained(sample, tmp_path):
    (tmp_path / "encoder").mkdir()
    with pytest.raises(ModelError, match=r"no config\.json"):
        turnsense.train(sample, tmp_path / "model", encoder=tmp_path / "encoder")
    (tmp_path / "encoder" / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(ModelError, match="roberta"):
        turnsense.train(sample, tmp_path / "model", encoder=tmp_path / "encoder")
    assert [path.name for path in tmp_path.iterdir()] == ["encoder"]
