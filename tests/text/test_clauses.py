import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense.text.clauses import MAX_CLAUSE_WORD_COUNT, split_clauses


def get_texts(text):
    return [clause.text for clause in split_clauses(text)]


@pytest.mark.parametrize(
    "text",
    ["I don't, um, take it", "i do n't take it", "I I dont [noise] take it", "I don’t, you know, take it."],
)
def test_transcription_variants_have_one_normalised_form(text):
    assert get_texts(text) == ["i do not take it"]


def test_unpunctuated_text_is_split_at_subjects_questions_and_answers():
    clauses = split_clauses("we checked the chart do you smoke no but it hurts when i walk")
    assert [(clause.text, clause.is_question) for clause in clauses] == [
        ("we checked the chart", False),
        ("do you smoke", True),
        ("no", False),
        ("but it hurts when i walk", False),
    ]


def test_offsets_convert_in_both_directions():
    text = "It's in my, uh, LEFT arm"
    (clause,) = split_clauses(text)
    span = clause.text.index("my"), len(clause.text)
    assert text[slice(*clause.get_source_span(*span))] == "my, uh, LEFT arm"
    assert clause.get_normalised_span(text.index("my"), len(text)) == span


def test_clause_length_is_bounded():
    clauses = split_clauses("north south east west " * 500)
    assert max(len(clause.words) for clause in clauses) == MAX_CLAUSE_WORD_COUNT


@settings(derandomize=True, max_examples=100, database=None, deadline=None)
@given(
    st.lists(st.sampled_from(["I'm", "no", "and", "so", "do you", ",", "?", "um", "İ", "1.5", "okay", "but"]))
)
def test_word_offsets_are_ordered_and_inside_text(words):
    text = " ".join(words)
    spans = [
        clause.get_source_span(offset, offset + len(word))
        for clause in split_clauses(text)
        for word, offset, _ in clause.iterate_words()
    ]
    assert spans == sorted(spans) and all(0 <= start < end <= len(text) for start, end in spans)
