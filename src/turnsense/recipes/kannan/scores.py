"""The paper's three metrics, for the findings of any model."""

from collections.abc import Iterable

from turnsense.dialogue import Turn
from turnsense.tasks.counters import PRFCounter


def compute_paper_scores(gold: Iterable[Turn], predicted: Iterable[Turn]) -> dict[str, float]:
    """SPF1, SympAcc and StatusAcc, as percentages.

    A turn's prediction is its most confident finding. Its concept, and apart from that its status, is correct
    if any of the turn's gold findings has it.
    """
    presence, concept, status = PRFCounter(), PRFCounter(), PRFCounter()
    for expected, actual in zip(gold, predicted, strict=True):
        if expected.findings is None:
            continue
        best = max(actual.findings or (), key=lambda finding: finding.confidence or 0, default=None)
        presence.add_flags(bool(expected.findings), best is not None)
        concept.add_flags(
            bool(expected.findings),
            any(best and best.concept == finding.concept for finding in expected.findings),
        )
        status.add_flags(
            bool(expected.findings),
            any(best and best.status == finding.status for finding in expected.findings),
        )
    return {
        "has_finding_f1": presence.f1,
        "concept_accuracy": concept.recall,
        "status_accuracy": status.recall,
    }
