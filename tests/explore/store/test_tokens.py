import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense.explore.store.tokens import find_phrase_spans, tokenise_text


@pytest.mark.parametrize(
    ("first", "second", "is_equal"),
    [
        ("Can’t find AB-12", "can't  FIND ab12!", True),
        ("Straße Zoë", "strasse Zoe\u0308", True),
        ("किताब", "कताब", False),
    ],
)
def test_tokens_ignore_case_latin_accents_and_punctuation(first, second, is_equal):
    assert (tokenise_text(first) == tokenise_text(second)) == is_equal


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.text())
def test_span_of_whole_text_has_its_tokens(text):
    tokens = tokenise_text(text)
    assert '"' not in "".join(tokens)
    if tokens:
        ((start, end),) = find_phrase_spans(text, [tokens, tokens[:1]])
        assert tokenise_text(text[start:end]) == tokens
