"""Augmentation for findings: other concepts in place of the mentioned ones, and homophones."""

import re
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from turnsense.concepts import Concept
from turnsense.tasks.examples import DialogueSegment, Example, Span
from turnsense.tasks.findings.schema import FindingsTarget
from turnsense.tasks.text_edits import apply_edits
from turnsense.text.homophones import HomophoneIndex

_ENGLISH_WORD = re.compile(r"\b[A-Za-z]+(?:'[a-z]+)?\b")
_WORD_SWAP_PROBABILITY = 0.15


def swap_concepts(
    segment: DialogueSegment, concepts: Sequence[Concept], probability: float, random: Random
) -> DialogueSegment:
    """Replace each mentioned concept with `probability`, so that concepts with few labels are trained too."""
    used = {span.label for example in segment for span in _get_mentions(example)}
    unmentioned = set()
    for index, example in enumerate(segment):
        if target := example.targets.get("findings"):
            nearby = segment[max(index - 1, 0) : index + 1]
            unmentioned |= target.statuses.keys() - {
                span.label for turn in nearby for span in _get_mentions(turn)
            }
    new_labels, new_texts = {}, {}
    for label in sorted(used - unmentioned):
        new_label = random.randrange(len(concepts))
        if random.random() < probability and new_label not in used | unmentioned:
            new_labels[label] = new_label
            new_texts[label] = random.choice((concepts[new_label].name, *concepts[new_label].synonyms))
            used.add(new_label)
    return (
        [_replace_concepts(example, new_labels, new_texts) for example in segment] if new_labels else segment
    )


def swap_homophones(example: Example, homophones: HomophoneIndex, random: Random) -> Example:
    boundaries = {offset for spans in example.spans.values() for span in spans for offset in span[:2]}
    edits = [
        (*word.span(), random.choice(candidates))
        for word in _ENGLISH_WORD.finditer(example.text)
        if random.random() < _WORD_SWAP_PROBABILITY
        and boundaries.isdisjoint(range(word.start() + 1, word.end()))
        and (candidates := homophones.find_homophones(word[0].lower()))
    ]
    return apply_edits(example, edits)


def _get_mentions(example: Example) -> list[Span]:
    return example.spans.get("findings", [])


def _replace_concepts(example: Example, new_labels: dict[int, int], new_texts: dict[int, str]) -> Example:
    edits = [(*span[:2], new_texts[span.label]) for span in _get_mentions(example) if span.label in new_texts]
    example = apply_edits(example, edits)
    spans = [span._replace(label=new_labels.get(span.label, span.label)) for span in _get_mentions(example)]
    targets = dict(example.targets)
    if target := targets.get("findings"):
        targets["findings"] = FindingsTarget(
            {new_labels.get(label, label): status for label, status in target.statuses.items()},
            [new_labels.get(label, label) for label in target.recent_concepts],
        )
    return replace(example, targets=targets, spans=example.spans | {"findings": spans})
