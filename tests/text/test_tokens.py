import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense.tasks.slots.spans import decode_spans
from turnsense.text.phrase_matcher import PhraseMatcher
from turnsense.text.tokens import WINDOW_TOKEN_COUNT, split_into_windows


@settings(max_examples=200, derandomize=True)
@given(st.integers(2, 1000))
def test_windows_cover_every_token_once(length):
    ids = list(range(length))
    parts = list(split_into_windows(ids))
    assert [token for window, output_slice in parts for token in window[output_slice]] == ids
    assert all(
        len(window) <= WINDOW_TOKEN_COUNT and (window[0], window[-1]) == (0, length - 1)
        for window, _ in parts
    )


def test_phrase_matcher_finds_the_longest_whole_phrase():
    phrases = PhraseMatcher([("pain", 0), ("chest pain", 1), ("can't sleep", 2), ("咳嗽", 3)], plurals=True)
    text = "Chest, um, pains; painting; I can’t sleep; 有咳嗽吗"
    matches = [(text[start:end], label) for start, end, label in phrases.find(text)]
    assert matches == [("Chest, um, pains", 1), ("can’t sleep", 2), ("咳嗽", 3)]


def test_change_of_type_splits_adjacent_spans():
    tags = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0.3, 0.7], [1, 0, 0], [1, 0, 0]])
    shapes = [0, 1, 1, 1, 1, 0]
    same, changed = np.array([[0.99, 0.01]] * 6), np.array([[0.99, 0.01]] * 3 + [[0.01, 0.99]] * 3)
    assert list(decode_spans(shapes, tags, same, whole_words=True)) == [(1, 4)]
    assert list(decode_spans(shapes, tags, changed, whole_words=True)) == [(1, 3), (3, 4)]
