import pytest

from turnsense.tasks.findings.cross_encoder.evidence import find_deciding_span


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("No.", None, "No."),
        ("No. Only on the stairs.", None, "No. Only on the stairs."),
        (
            "Yes, it was 38.5 last night and again today. My bus is late.",
            None,
            "Yes, it was 38.5 last night and again today.",
        ),
        (
            "I teach. I have never had a rash this bad. It is Monday.",
            "rash",
            "I have never had a rash this bad.",
        ),
        ("Okay. Any rash? No. Do you smoke?", "rash", "Any rash? No."),
        ("so " * 40 + "no rash" + " and" * 40, "rash", "so " * 13 + "no rash" + " and" * 28),
        ("...", None, "..."),
    ],
)
def test_deciding_span_includes_the_words_that_set_the_status(text, name, expected):
    start, end = find_deciding_span(text, name and (text.index(name), text.index(name) + len(name)))
    assert text[start:end] == expected
