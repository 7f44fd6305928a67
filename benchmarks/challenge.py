"""Score a findings model on the challenge set: python benchmarks/challenge.py MODEL

challenge.jsonl holds short model-written, model-labelled consultations, each built around one hard
case. It was written apart from the starter's training patterns. Keep it out of training and tuning.

For each case this prints:

- Finding F1, over concept and status on each turn. Some cases hold few findings, as their point is
  that nothing should be found: read the next column for those.
- Exact match: the percentage of dialogues with no finding missed and none added.
- Evidence: of the correct findings, the percentage whose evidence has exactly the gold turns and a span that
  overlaps the gold one. The gold turns are the latest that names the concept, and the one that answers.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import turnsense
from turnsense.dialogue import Dialogue, Finding, Turn
from turnsense.errors import TurnsenseError
from turnsense.evaluation import score

CHALLENGE_PATH = Path(__file__).with_name("challenge.jsonl")
COLUMNS = ("Case", "Dialogues", "Findings", "Finding F1", "Exact match", "Evidence")

Pair = tuple[Dialogue, Dialogue]
Row = tuple[int, int, float | None, float | None, float | None]


def score_cases(gold: Iterable[Dialogue], predicted: Iterable[Dialogue]) -> dict[str, Row]:
    """Return each case's scores in the order of `COLUMNS`, and "all" last."""
    pairs = list(zip(gold, predicted, strict=True))
    cases = defaultdict(list)
    for expected, actual in pairs:
        cases[expected.meta["case"]].append((expected, actual))
    return {case: _score_pairs(members) for case, members in {**cases, "all": pairs}.items()}


def _score_pairs(pairs: Sequence[Pair]) -> Row:
    dialogue_results, evidence_results, finding_count = [], [], 0
    for gold, predicted in pairs:
        turns = [
            (_index_findings(g), _index_findings(p)) for g, p in zip(gold.turns, predicted.turns, strict=True)
        ]
        dialogue_results.append(all(expected.keys() == actual.keys() for expected, actual in turns))
        for expected, actual in turns:
            finding_count += len(expected)
            evidence_results += [
                _has_correct_evidence(expected[key], actual[key]) for key in expected if key in actual
            ]
    f1 = score(*zip(*pairs, strict=True)).scores.get("finding_f1")
    return (
        len(pairs),
        finding_count,
        f1,
        _compute_percentage(dialogue_results),
        _compute_percentage(evidence_results),
    )


def _index_findings(turn: Turn) -> dict[tuple[str, str], Finding]:
    return {(finding.concept, finding.status): finding for finding in turn.findings or ()}


def _has_correct_evidence(gold: Finding, predicted: Finding) -> bool:
    name, spans = gold.evidence[0], predicted.evidence or []
    return {item.turn for item in spans} == {item.turn for item in gold.evidence} and any(
        item.turn == name.turn and item.start is not None and item.start < name.end and name.start < item.end
        for item in spans
    )


def _compute_percentage(results: Sequence[bool]) -> float | None:
    return 100 * sum(results) / len(results) if results else None


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", help='a model directory, or "symptoms"')
    try:
        model = turnsense.load(parser.parse_args().model)
    except TurnsenseError as error:
        parser.exit(1, f"{error}\n")
    gold = list(turnsense.read(CHALLENGE_PATH))
    predicted = model.tag(Dialogue([turn.unlabelled() for turn in item.turns]) for item in gold)
    print(f"| {' | '.join(COLUMNS)} |\n|{'---|' * len(COLUMNS)}")
    for case, (dialogues, findings, *percentages) in score_cases(gold, predicted).items():
        cells = " | ".join("-" if value is None else f"{value:.1f}" for value in percentages)
        print(f"| {case} | {dialogues} | {findings} | {cells} |")


if __name__ == "__main__":
    main()
