import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense.dialogue import STATUSES, Attribute, Evidence, Finding, Turn
from turnsense.tasks.findings.reconciliation import collect_votes, reconcile_findings


def create_turn(status, confidence=None, text="…", **fields):
    return Turn(text, findings=[Finding("fever", status, confidence, **fields)])


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("votes", "expected_status", "expected_conflict"),
    [
        ([("present", 0.9), ("absent", 0.9)], "present", True),
        ([("present", 0.45), ("absent", 0.99)], "absent", True),
        ([("present", 0.7), ("uncertain", 0.9)], "present", None),
        ([("uncertain", 0.9), ("absent", 0.9)], "absent", True),
        ([("absent", 0.9), ("absent", 0.8)], "absent", None),
    ],
)
def test_status_depends_on_confidence_in_either_order(votes, expected_status, expected_conflict, step):
    (finding,) = reconcile_findings(create_turn(*vote) for vote in votes[::step])
    assert (finding.status, finding.conflict) == (expected_status, expected_conflict)


def test_conflict_lowers_confidence_and_keeps_both_turns_as_evidence():
    (finding,) = reconcile_findings([create_turn("absent", 0.9), create_turn("present", 0.9)])
    assert finding.evidence == [Evidence(1), Evidence(0)]
    assert finding.confidence < 0.6


def test_explicit_correction_overrides_earlier_status():
    correction = create_turn("absent", text="Sorry, I was wrong, it was never raised.")
    (finding,) = reconcile_findings([create_turn("present"), correction])
    assert (finding.status, finding.conflict) == ("absent", True)


def test_scoped_denial_neither_overrides_nor_conflicts():
    denial = create_turn("absent", 0.99, attributes=[Attribute("condition", 1, 0, 1)])
    (finding,) = reconcile_findings([create_turn("present", 0.5), denial, denial])
    assert (finding.status, finding.conflict, finding.attributes) == ("present", None, None)
    assert reconcile_findings([denial])[0].attributes == denial.findings[0].attributes


def test_concept_names_ignore_letter_case():
    turns = [Turn("…", findings=[Finding(name, "present")]) for name in ("Fever", "cough", "fever")]
    assert [finding.concept for finding in reconcile_findings(turns)] == ["Fever", "cough"]


def test_memory_is_bounded():
    turns = [create_turn(status, 0.9) for status in STATUSES] * 500
    assert len(msgspec.json.encode(collect_votes(turns))) < 2000


@settings(derandomize=True, max_examples=50, database=None, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(STATUSES), st.sampled_from([0, 0.25, 0.5, 1])), min_size=1))
def test_reversing_turns_preserves_status(votes):
    forward, backward = (reconcile_findings(create_turn(*vote) for vote in votes[::step]) for step in (1, -1))
    assert (forward[0].status, forward[0].conflict) == (backward[0].status, backward[0].conflict)
