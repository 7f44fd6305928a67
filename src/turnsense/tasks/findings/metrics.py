"""Finding F1 by turn and by dialogue. Concepts are compared without regard to letter case."""

from collections.abc import Iterable

from turnsense.dialogue import Dialogue, Finding, Turn
from turnsense.tasks.findings.reconciliation import reconcile_findings
from turnsense.tasks.metrics import Example, Metrics


class FindingMetrics(Metrics):
    kind = "concept"
    heading = "Concept"
    score_names = ("finding_f1", "concept_f1", "absent_finding_f1", "has_finding_f1", "dialogue_finding_f1")

    def __init__(self) -> None:
        super().__init__()
        self._spellings: dict[str, str] = {}  # case-folded concept -> its first spelling

    def update_turn(self, expected: Turn, predicted: Turn, example: Example) -> None:
        if expected.findings is None:
            return
        expected_pairs, predicted_pairs = (
            self._get_pairs(expected.findings),
            self._get_pairs(predicted.findings or ()),
        )
        self.f1_scores["finding_f1"].add_sets(expected_pairs, predicted_pairs)
        self.f1_scores["concept_f1"].add_sets(dict(expected_pairs).keys(), dict(predicted_pairs).keys())
        self.f1_scores["has_finding_f1"].add_flags(bool(expected_pairs), bool(predicted_pairs))
        for pair in expected_pairs | predicted_pairs:
            flags = pair in expected_pairs, pair in predicted_pairs
            self.labels[pair[0]].add_flags(*flags)
            if pair[1] == "absent":
                self.f1_scores["absent_finding_f1"].add_flags(*flags)
        missed = {name: f"{name} {status}" for name, status in sorted(expected_pairs - predicted_pairs)}
        spurious = {name: f"{name} {status}" for name, status in sorted(predicted_pairs - expected_pairs)}
        for name in missed | spurious:
            self.add_confusion(missed.get(name), spurious.get(name), example)

    def update_dialogue(self, expected: Dialogue, predicted: Dialogue, dialogue_id: str | int) -> None:
        indices = [index for index, turn in enumerate(expected.turns) if turn.findings is not None]
        expected_pairs, predicted_pairs = (
            self._get_pairs(reconcile_findings([dialogue.turns[index] for index in indices]))
            for dialogue in (expected, predicted)
        )
        self.f1_scores["dialogue_finding_f1"].add_sets(expected_pairs, predicted_pairs)

    def _get_pairs(self, findings: Iterable[Finding]) -> set[tuple[str, str]]:
        return {
            (self._spellings.setdefault(one.concept.casefold(), one.concept), one.status) for one in findings
        }
