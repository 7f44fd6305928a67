import pytest

from turnsense.entities.digits import scan_digit_sequences
from turnsense.entities.lexer import fold_text, tokenise_text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("it's four oh double two, thanks", [("four oh double two", "4022")]),
        ("five five five twelve thirty four", [("five five five twelve thirty four", "5551234")]),
        ("one eight hundred [noise] five 5", [("one eight hundred [noise] five 5", "180055")]),
        ("oh oh oh", []),
        ("two hundred five", []),
    ],
)
def test_scan_digit_sequences_returns_spans_and_digits(text, expected):
    sequences = scan_digit_sequences(tokenise_text(text, fold_text(text)))
    assert [(text[start:end], digits) for start, end, digits in sequences] == expected
