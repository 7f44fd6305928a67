"""Encode labelled findings as training targets, and the mentions of concepts as spans."""

from turnsense.dialogue import STATUSES, Dialogue
from turnsense.schema import Schema
from turnsense.tasks.examples import DialogueSegment, Example, Span
from turnsense.tasks.findings.decoder import PresentFinding, build_concept_matcher, get_recent_concepts
from turnsense.tasks.findings.schema import FindingsTarget


class FindingLabelEncoder:
    def __init__(self, schema: Schema) -> None:
        concepts = schema.tasks["findings"].concepts
        self._indices = {concept.name.casefold(): index for index, concept in enumerate(concepts)}
        self._role_indices = schema.get_role_indices("findings")
        self._matcher = build_concept_matcher(concepts)

    def __call__(self, dialogue: Dialogue, examples: DialogueSegment) -> None:
        present_findings: list[PresentFinding] = []
        for turn_index, (turn, example) in enumerate(zip(dialogue.turns, examples, strict=True)):
            example.spans["findings"] = [Span(*match) for match in self._matcher.find(turn.text)]
            if turn.findings is None or example.role not in self._role_indices:
                continue
            target = FindingsTarget({}, get_recent_concepts(present_findings, turn_index))
            example.targets["findings"] = target
            for finding in turn.findings:
                if (concept := self._indices.get(finding.concept.casefold())) is None:
                    continue
                target.statuses[concept] = STATUSES.index(finding.status)
                present_findings += [PresentFinding(turn_index, concept)] * (finding.status == "present")
                for evidence in finding.evidence or ():
                    if evidence.start is not None and evidence.end and 0 <= evidence.turn <= turn_index:
                        _add_mention(examples[evidence.turn], Span(evidence.start, evidence.end, concept))


def _add_mention(example: Example, span: Span) -> None:
    """Add labelled evidence in place of the matched surface forms that it overlaps."""
    if 0 <= span.start < span.end <= len(example.text):
        others = [
            other for other in example.spans["findings"] if other.end <= span.start or other.start >= span.end
        ]
        example.spans["findings"] = sorted([span, *others])
