"""Rebuild the attribute linker's weights: python scripts/train_attribute_linker.py CONSULTATIONS...

The linker is a logistic regression over pairs of a span and a concept, in which each feature has a shared
weight and a weight for each attribute type. It is fitted to the development split of
benchmarks/attribute_labels.jsonl, which is model-labelled.

The shipped weights use the training consultations from PriMock57 (Babylon Health) and Fareez et al. 2022,
once with their labelled findings and once as `turnsense tag symptoms` tags them.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

import turnsense
from turnsense.dialogue import Dialogue
from turnsense.findings.vocabulary import symptoms
from turnsense.tasks.attributes import linker
from turnsense.tasks.attributes.features import SpanContext
from turnsense.tasks.attributes.spans import AttributeSpan
from turnsense.tasks.attributes.topics import AttributeMemory

LABELS_PATH = Path(__file__).parents[1] / "benchmarks" / "attribute_labels.jsonl"
MIN_DIALOGUE_COUNT = 3  # for a feature
REGULARISATION = 0.15
TYPE_FEATURE_VALUE = 0.8  # below 1, so that a type's own weight is regularised more than the shared one


class Example(NamedTuple):
    dialogue_id: str
    type: str
    features: list[str]
    is_link: bool


class RecordingLinker(linker.AttributeLinker):
    """Accepts every candidate, and records its features by concept, type and source offsets."""

    def __init__(self) -> None:
        super().__init__(symptoms())
        self.candidates: list[tuple[str, str, tuple[int, int], list[str]]] = []

    def select_concepts(self, context: SpanContext, span: AttributeSpan, concepts: list[str]) -> list[str]:
        offsets = context.clause.get_source_span(span.start, span.end)
        for concept in concepts:
            features = context.get_span_features() + context.get_link_features(concept)
            self.candidates.append((concept, span.type, offsets, features))
        return concepts


def create_examples(
    recorder: RecordingLinker, dialogue: Dialogue, record: dict[str, Any]
) -> Iterator[Example]:
    """Yield the candidates that the patient states or confirms, labelled by `record`."""
    memory, candidates_by_turn = AttributeMemory(), {}
    for turn_index, turn in enumerate(dialogue.turns[: record["turn_count"]]):
        reported = {item.concept: item for item in turn.findings or () if item.status != "absent"}
        denials = {item.concept: item for item in turn.findings or () if item.status == "absent"}
        recorder.candidates = candidates_by_turn[turn_index] = []
        for concept, attribute in recorder.link_turn(memory, turn_index, turn, reported, denials):
            is_link = any(
                index == attribute.turn and start < attribute.end and attribute.start < end
                for label in record["attributes"]
                if (label["concept"], label["type"]) == (concept, attribute.type)
                for index, start, end in label["spans"]
            )
            for name, attribute_type, (start, end), features in candidates_by_turn[attribute.turn]:
                is_same_span = attribute_type == attribute.type and start <= attribute.start < end
                if is_same_span and name == concept and concept in memory.attributes:
                    yield Example(record["id"], attribute_type, features, is_link)


def fit_weights(examples: list[Example]) -> dict[str, dict[str, float]]:
    """Return the sum of each feature's shared and type-specific weights, by attribute type."""
    pairs = {(example.dialogue_id, name) for example in examples for name in example.features}
    dialogue_counts = Counter(name for _, name in pairs)
    names = sorted(name for name, count in dialogue_counts.items() if count >= MIN_DIALOGUE_COUNT)
    vectoriser = DictVectorizer()
    matrix = vectoriser.fit_transform(
        {
            f"{prefix}|{name}": value
            for name in example.features
            if dialogue_counts[name] >= MIN_DIALOGUE_COUNT
            for prefix, value in (("", 1.0), (example.type, TYPE_FEATURE_VALUE))
        }
        for example in examples
    )
    classifier = LogisticRegression(C=REGULARISATION, fit_intercept=False, max_iter=500)
    classifier.fit(matrix, np.array([example.is_link for example in examples]))
    coefficients = dict(zip(vectoriser.feature_names_, classifier.coef_[0].tolist(), strict=True))
    weights: dict[str, dict[str, float]] = {}
    for attribute_type in sorted({example.type for example in examples}):
        weights[attribute_type] = {}
        for name in names:
            own_weight = TYPE_FEATURE_VALUE * coefficients.get(f"{attribute_type}|{name}", 0)
            if weight := round(coefficients[f"|{name}"] + own_weight, 2):
                weights[attribute_type][name] = weight
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("consultations", type=Path, nargs="+")
    records = map(json.loads, LABELS_PATH.read_text(encoding="utf-8").splitlines())
    records_by_id = {record["id"]: record for record in records if record["split"] == "development"}
    recorder = RecordingLinker()
    examples = [
        example
        for path in parser.parse_args().consultations
        for dialogue in turnsense.read(path)
        if dialogue.id in records_by_id
        for example in create_examples(recorder, dialogue, records_by_id[dialogue.id])
    ]
    output_path = Path(linker.__file__).parent / "data" / linker.WEIGHTS_FILE_NAME
    output_path.write_text(json.dumps(fit_weights(examples), separators=(",", ":")) + "\n", encoding="utf-8")
    print(f"Wrote {output_path} from {len(examples)} examples.")


if __name__ == "__main__":
    main()
