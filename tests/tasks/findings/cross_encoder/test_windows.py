import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense import Concept
from turnsense.tasks.findings.cross_encoder.windows import TOPIC_SEGMENT, SpeakerType, WindowBuilder
from turnsense.text.tokens import WINDOW_TOKEN_COUNT

CONCEPTS = [Concept("fever"), Concept("chest pain", ("pain in my chest",)), Concept("cough"), Concept("rash")]
TEXTS = st.lists(st.sampled_from(["fever", "no", ".", "?", "xylographically", "😀", " "]), max_size=300).map(
    " ".join
)


@pytest.fixture(scope="module")
def builder(tokenizer):
    return WindowBuilder(tokenizer, CONCEPTS)


def build_windows(builder, texts, mention_counts=None):
    turns = [builder.tokenise_turn(index, text, SpeakerType.PATIENT) for index, text in enumerate(texts)]
    return turns, list(builder.build_windows(turns, mention_counts or {}))


def test_window_has_topics_then_context_then_the_turn(builder, tokenizer):
    _, (window,) = build_windows(builder, ["Any pain in your chest?", "No."], {0: 1, 2: 5, 99: 9})
    text = tokenizer.decode(window.inputs[:, 0].tolist(), skip_special_tokens=False)
    assert text == "[CLS] cough fever any pain in your chest? [SEP] no. [SEP]"
    assert window.inputs[:, 2].tolist() == [0, 3, 1, 0, 2, 2, 2, 2, 0, 0, 0, 0, 0]
    assert (window.inputs[:3, 1] == TOPIC_SEGMENT).all() and len(set(window.inputs[:, 1])) == 3


def test_long_turn_is_split_after_a_statement_and_not_after_a_question(builder, tokenizer):
    text = "word " * 50 + ". " + "word " * 20 + "any fever ? no " + "word " * 30
    _, (first, second) = build_windows(builder, [text])
    assert tokenizer.decode(first.inputs[-2:, 0].tolist()) == "word."
    assert "any fever? no" in tokenizer.decode(second.inputs[-second.piece_size :, 0].tolist())


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(TEXTS, min_size=1, max_size=4))
def test_pieces_cover_the_turn_once_within_the_length_limit(builder, texts):
    turns, windows = build_windows(builder, texts, dict.fromkeys(range(4), 1))
    assert all(len(window.inputs) <= WINDOW_TOKEN_COUNT for window in windows)
    pieces = [token for window in windows for token in window.inputs[-window.piece_size :, 0].tolist()]
    assert pieces == turns[-1].tokens.ids[1:]
