import json
import re
import runpy
from collections import Counter
from copy import deepcopy
from pathlib import Path

import pytest

from turnsense.dialogue import Evidence, Finding, from_dict

ROOT = Path(__file__).parents[2]
CONCEPTS = ROOT.parent / "shared/data/consultations/concepts.yml"
LINES = (ROOT / "benchmarks/challenge.jsonl").read_text(encoding="utf-8").splitlines()
GOLD = [from_dict(json.loads(line)) for line in LINES]
FINDINGS = [(d, index, f) for d in GOLD for index, turn in enumerate(d.turns) for f in turn.findings]
score_cases = runpy.run_path(str(ROOT / "benchmarks/challenge.py"))["score_cases"]


def test_every_case_has_at_least_12_dialogues():
    cases = Counter(dialogue.meta["case"] for dialogue in GOLD)
    assert len(cases) == 9
    assert min(cases.values()) >= 12
    assert len({dialogue.id for dialogue in GOLD}) == len(GOLD)


def test_evidence_quotes_the_naming_turn_and_ends_at_the_patients_answer():
    for dialogue, index, finding in FINDINGS:
        name = finding.evidence[0]
        assert dialogue.turns[name.turn].text[name.start : name.end] == name.text != ""
        assert name.turn <= finding.evidence[-1].turn == index
        assert dialogue.turns[index].speaker == "patient"


@pytest.mark.skipif(not CONCEPTS.exists(), reason="needs the consultations data")
def test_concepts_have_the_names_that_the_consultations_use():
    names = set(re.findall(r"name: ([^,]+),", CONCEPTS.read_text(encoding="utf-8")))
    assert {finding.concept for _, _, finding in FINDINGS} <= names


def test_the_gold_labels_score_100():
    assert {row[2:] for row in score_cases(GOLD, GOLD).values()} == {(100, 100, 100)}


def test_spurious_finding_lowers_f1_and_exact_match():
    predicted = deepcopy(GOLD[:2])
    predicted[0].turns[1].findings.append(Finding("rash", "present"))
    assert score_cases(GOLD[:2], predicted)["all"] == (2, 2, 80, 50, 100)


@pytest.mark.parametrize(
    ("evidence", "percentage"),
    [
        ([Evidence(0, 22, 28), Evidence(1)], 100),
        ([Evidence(0, 0, 4), Evidence(1)], 0),
        ([Evidence(0, 22, 28)], 0),
        ([Evidence(0), Evidence(1)], 0),
        (None, 0),
    ],
)
def test_evidence_needs_the_gold_turns_and_an_overlapping_span(evidence, percentage):
    predicted = deepcopy(GOLD[:1])
    predicted[0].turns[1].findings[0].evidence = evidence
    assert score_cases(GOLD[:1], predicted)["all"][-1] == percentage
