from turnsense import Turn
from turnsense.logs import redirect_warnings
from turnsense.tasks.classification.fields import build_vocabularies


def test_vocabulary_merges_spellings_and_extends_base():
    turns = [
        Turn("", labels={"reason": value})
        for value in ("Pay bill", "pay  bill ", "Pay bill", "", None, "ask")
    ]
    assert build_vocabularies(turns, {}) == {"reason": ["ask", "Pay bill"]}
    assert build_vocabularies(turns, {"reason": ["close", "ASK"]}) == {"reason": ["close", "ASK", "Pay bill"]}


def test_constants_and_identifiers_are_skipped_with_warning():
    turns = [Turn("", labels={"source": "web", "ticket": index, "urgent": index < 5}) for index in range(30)]
    warnings = []
    with redirect_warnings(warnings.append):
        assert build_vocabularies(turns, {}) == {"urgent": [False, True]}
    assert ["'source'" in warnings[0], "'ticket'" in warnings[1]] == [True, True]
