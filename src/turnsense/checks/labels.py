"""Count the labels, and find the rare, empty and inconsistently spelt ones."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from turnsense.checks.report import Example
from turnsense.checks.turns import IndexedTurn, normalise_text
from turnsense.dialogue import OUT_OF_SCOPE
from turnsense.formats.intent_names import get_intent_names

Counts: TypeAlias = dict[str, dict[str, int]]
MIN_EXAMPLE_COUNT = 5
_LABEL_KINDS = ("intents", "slots", "state", "findings", "labels")


def count_labels(turns: Iterable[IndexedTurn]) -> Counts:
    counts: dict[str, Counter[str]] = {kind: Counter() for kind in ("speakers", *_LABEL_KINDS, "statuses")}
    for indexed in turns:
        turn = indexed.turn
        counts["speakers"][turn.speaker or "(none)"] += 1
        counts["intents"].update(get_intent_names(turn))
        counts["slots"].update(slot.name for slot in turn.slots or ())
        counts["state"].update(list(turn.state or ()))
        counts["findings"].update(finding.concept for finding in turn.findings or ())
        counts["statuses"].update(finding.status for finding in turn.findings or ())
        counts["labels"].update(indexed.labels)
    return {kind: dict(counter.most_common()) for kind, counter in counts.items() if counter}


def get_retrieval_intents(intents: Iterable[str]) -> set[str]:
    """Return `faq` for each of `intents` such as `faq/hours`. Rasa's stories omit the key."""
    return {intent.partition("/")[0] for intent in intents if "/" in intent}


def find_rare_labels(counts: Counts) -> Iterator[Example]:
    exempt_labels = _get_exempt_labels(counts)
    for kind, label, count in _iterate_labels(counts):
        if count < MIN_EXAMPLE_COUNT and (kind, label) not in exempt_labels:
            yield Example(f"{kind}: {label} ({count})")


def find_unnamed_labels(counts: Counts) -> Iterator[Example]:
    for kind, label, count in _iterate_labels(counts):
        if not label.strip():
            yield Example(f"{kind}: {label!r} ({count})")


def find_spelling_variants(counts: Counts) -> Iterator[Example]:
    variants_by_key: dict[tuple[str, str], list[str]] = {}
    for kind, label, count in _iterate_labels(counts):
        if label != OUT_OF_SCOPE:
            # The sign of a number is not punctuation: `sentiment=-1` differs from `sentiment=1`.
            key = normalise_text(label.replace("=-", "=\N{MINUS SIGN}")).replace(" ", "")
            variants_by_key.setdefault((kind, key), []).append(f"{label!r} ({count})")
    for (kind, _), variants in variants_by_key.items():
        if len(variants) > 1:
            yield Example(f"{kind}: {' and '.join(variants)}")


def find_test_only_labels(training_counts: Counts, test_counts: Counts) -> Iterator[Example]:
    exempt_labels = _get_exempt_labels(training_counts)
    for kind, label, count in _iterate_labels(test_counts):
        if label not in training_counts.get(kind, {}) and (kind, label) not in exempt_labels:
            yield Example(f"{kind}: {label} ({count})")


def _get_exempt_labels(counts: Counts) -> set[tuple[str, str]]:
    """Return the kind and name of each label that needs no examples of its own."""
    return {("intents", name) for name in (OUT_OF_SCOPE, *get_retrieval_intents(counts.get("intents", ())))}


def _iterate_labels(counts: Counts) -> Iterator[tuple[str, str, int]]:
    for kind in _LABEL_KINDS:
        for label, count in counts.get(kind, {}).items():
            yield kind, label, count
