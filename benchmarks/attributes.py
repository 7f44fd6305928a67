"""Score finding attributes: python benchmarks/attributes.py CONSULTATIONS... [--model MODEL]

attribute_labels.jsonl holds model-labelled offsets into consultations of PriMock57 and Fareez et al. 2022,
by dialogue id. The development split, from the training file, fits the linker. The held-out split was
labelled first, and is not for tuning.

A label is one fact: a concept, an attribute type, and each span that states it. A predicted attribute of a
reconciled finding is correct if it has a label's concept and type and overlaps one of its spans. Several
predictions of one fact count once. Without --model, the attributes are linked to the labelled findings.
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from msgspec.structs import replace

import turnsense
from turnsense.dialogue import Dialogue
from turnsense.findings.review import reviews
from turnsense.findings.vocabulary import symptoms

LABELS_PATH = Path(__file__).with_name("attribute_labels.jsonl")


def count_outcomes(labels: list[dict[str, Any]], dialogue: Dialogue) -> Counter[tuple[str, str]]:
    """Return the number of correct, spurious and missed attributes of `dialogue`, by type and outcome."""
    counts: Counter[tuple[str, str]] = Counter()
    matched_indices = set()
    for item in next(reviews([dialogue], symptoms())).items:
        for attribute in item.attributes if item.final.status != "absent" else ():
            indices = {
                index
                for index, label in enumerate(labels)
                if (label["concept"], label["type"]) == (item.name, attribute.type)
                for turn, start, end in label["spans"]
                if turn == attribute.turn and start < attribute.end and attribute.start < end
            }
            matched_indices |= indices
            counts[attribute.type, "spurious"] += not indices
    counts.update(
        (label["type"], "correct" if index in matched_indices else "missed")
        for index, label in enumerate(labels)
    )
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("consultations", nargs="+", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--split", choices=("held-out", "development"), default="held-out")
    arguments = parser.parse_args()
    dialogues = {
        dialogue.id: dialogue for path in arguments.consultations for dialogue in turnsense.read(path)
    }
    model = turnsense.load(arguments.model) if arguments.model else None
    counts_by_type: dict[str, Counter[str]] = defaultdict(Counter)
    for record in map(json.loads, LABELS_PATH.read_text(encoding="utf-8").splitlines()):
        if record["split"] != arguments.split:
            continue
        dialogue = dialogues[record["id"]]
        dialogue = replace(dialogue, turns=dialogue.turns[: record["turn_count"]])
        outcomes = count_outcomes(record["attributes"], next(model.tag(dialogue)) if model else dialogue)
        for (attribute_type, outcome), count in outcomes.items():
            counts_by_type[attribute_type][outcome] += count
    print("| Type | Correct | Spurious | Missed | F1 |\n|---|--:|--:|--:|--:|")
    for name, counts in [*sorted(counts_by_type.items()), ("all", sum(counts_by_type.values(), Counter()))]:
        correct_count, spurious_count, missed_count = counts["correct"], counts["spurious"], counts["missed"]
        f1 = 200 * correct_count / (2 * correct_count + spurious_count + missed_count)
        print(f"| {name} | {correct_count} | {spurious_count} | {missed_count} | {f1:.1f} |")


if __name__ == "__main__":
    main()
