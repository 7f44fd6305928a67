import numpy as np
import pytest

from turnsense import Dialogue, InputError, Turn
from turnsense.backend import embedding, text_encoder
from turnsense.explore.store.rows import build_rows


def test_embedding_is_independent_of_the_batch(sample_model, monkeypatch):
    monkeypatch.setattr(text_encoder, "_CHUNK_LENGTH", 20)
    texts = ["send money to Tom", "", "word " * 300, "yes", "send money to Tom"]
    vectors = sample_model.embed(iter(texts))
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(vectors, np.concatenate([sample_model.embed(text) for text in texts]))
    assert sample_model.embed([]).shape == (0, vectors.shape[1])
    with pytest.raises(InputError, match="not Turn"):
        sample_model.embed([Turn("yes")])


def test_reply_is_mixed_with_its_own_question_only(sample_model):
    dialogues = [Dialogue([Turn("Any fever?"), Turn("No."), Turn("Any cough?")]), Dialogue([Turn("No.")])]
    plain, mixed = (sample_model.embed(dialogues, context=context) for context in (False, True))
    assert (plain == mixed).all(1).tolist() == [True, False, True, True]
    assert mixed[1] @ plain[0] > plain[1] @ plain[0] + 0.3


@pytest.mark.parametrize(
    ("previous_text", "speaker", "text", "is_reply"),
    [
        ("Any fever? Take your time.", "patient", "No.", True),
        ("any fever", "patient", "no", True),
        ("发烧吗？", "patient", "没有", True),
        ("发烧吗？", "patient", "孩子从昨天晚上开始一直咳嗽还流鼻涕", False),
        ("Any fever?", "doctor", "Or chills.", False),
        ("Any fever?", "patient", "What is that?", False),
        ("That is all.", "patient", "Thanks.", False),
    ],
)
def test_only_short_answers_are_replies(previous_text, speaker, text, is_reply):
    assert (
        embedding.find_reply_indices([Turn(previous_text, "doctor"), Turn(text, speaker)]) == [1] * is_reply
    )


def test_tag_collects_the_embedding_of_each_text(sample_model, sample):
    embeddings = {}
    assert list(sample_model.tag(sample[:9], embeddings=embeddings)) == list(sample_model.tag(sample[:9]))
    texts = [turn.text for dialogue in sample[:9] for turn in dialogue.turns]
    assert np.array_equal([embeddings[text] for text in texts], sample_model.embed(texts))


def test_fragment_has_the_vector_of_its_utterance_in_embed_and_in_the_index(sample_model):
    turns = [Turn("i want to cancel", "caller"), Turn("mm hmm", "agent"), Turn("my card", "caller")]
    dialogues = [Dialogue(turns)]
    (expected,) = sample_model.embed("i want to cancel my card")
    np.testing.assert_array_equal(sample_model.embed(dialogues)[2], expected)
    plain = sample_model.embed(dialogues, context=False)
    np.testing.assert_array_equal(plain[2], sample_model.embed("my card")[0])
    rows = build_rows(dialogues, plain, sample_model.embed)
    np.testing.assert_array_equal(rows.vectors[rows.is_reply & (rows.positions == 2)], [expected])
