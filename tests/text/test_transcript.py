import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense.backend.text_encoder import TextEncoder
from turnsense.nn.packed_batch import encode_fragments
from turnsense.text.transcript import Fragment, blank_markers, is_non_speech, link_fragments
from turnsense.training.encoder_loader import load_encoder
from turnsense.training.export import write_encoder


@pytest.mark.parametrize(
    "marker",
    [
        "[noise]",
        "<unk>",
        "(laughs)",
        "[BLANK_AUDIO]",
        "[inaudible 00:12]",
        "<UNIN/>",
        "%HESITATION",
        "*sighs*",
    ],
)
def test_marker_is_blanked_at_the_same_length(marker):
    assert blank_markers(f"to {marker} Oslo") == f"to {' ' * len(marker)} Oslo"
    assert is_non_speech(f"{marker}.") and not is_non_speech(f"{marker} no")


@pytest.mark.parametrize(
    "text", ["send it to (Sam)", "[NAME_1] called", "symptoms (cough)", "a < b > c", "", "?"]
)
def test_other_bracketed_text_stays(text):
    assert blank_markers(text) == text and not is_non_speech(text)


@pytest.mark.parametrize(
    ("turns", "expected_prefix"),
    [
        ([("a", "please post it to"), ("a", "Leeds")], "please post it to"),
        ([("a", "four thousand"), ("a", "and ninety")], "four thousand"),
        ([("a", "i have had no"), ("b", "mm hmm"), ("b", "[noise]"), ("a", "fever")], "i have had no"),
        ([("a", "it is in my"), ("a", "um"), ("a", "knee")], "it is in my um"),
        ([("a", "check my balance"), ("a", "book a table")], ""),
        ([("a", "That is what it is."), ("b", "okay"), ("a", "and more")], ""),
        ([("a", "post it to"), ("b", "which city"), ("a", "Leeds")], ""),
        ([(None, "post it to"), (None, "Leeds")], ""),
    ],
)
def test_fragment_is_linked_only_to_an_unfinished_utterance(turns, expected_prefix):
    assert link_fragments(turns)[-1].prefix == expected_prefix


PIECES = st.sampled_from(["and ", "to", "[noise]", " ", "uh huh", "word " * 40, "."]) | st.text(max_size=5)


@settings(max_examples=200, derandomize=True)
@given(
    st.lists(
        st.tuples(st.sampled_from(["a", "b", None]), st.lists(PIECES, max_size=4).map("".join)), max_size=8
    )
)
def test_linking_is_causal_bounded_and_keeps_texts(turns):
    fragments = link_fragments(turns)
    assert [fragment.text for fragment in fragments] == [text for _, text in turns]
    assert link_fragments(turns[:-1]) == fragments[:-1]
    assert all(len(fragment.prefix) <= 120 for fragment in fragments)
    assert all(len(blank_markers(text)) == len(text) for _, text in turns)


def test_training_and_tagging_encode_fragments_alike(tiny_encoder, tmp_path):
    _, tokenizer, backbone = load_encoder(str(tiny_encoder))
    fragments = [
        Fragment("Leeds"),
        Fragment("[noise] Leeds"),
        Fragment("Leeds", "post it to"),
        Fragment("a b " * 90, "to"),
    ]
    write_encoder(backbone.encoder, tokenizer, [f"{prefix} {text}" for text, prefix in fragments], tmp_path)
    plain, marked, linked, long = (item.vectors for item in TextEncoder(tmp_path).encode(fragments))
    assert np.array_equal(plain, marked)
    assert plain.shape == linked.shape and not np.allclose(plain, linked, atol=0.01)
    with torch.no_grad():
        expected = encode_fragments(backbone.encoder, tokenizer, fragments).vectors
    assert (
        torch.cosine_similarity(
            expected, torch.from_numpy(np.concatenate([plain, marked, linked, long]))
        ).min()
        > 0.999
    )
