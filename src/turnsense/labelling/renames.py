"""Rename, merge or delete a label throughout a dialogue."""

from collections.abc import Iterable, Mapping
from typing import Literal, TypeAlias, TypeVar

from msgspec import UNSET, Struct
from msgspec.structs import replace

from turnsense.concepts import Concept
from turnsense.dialogue import Dialogue, Finding, Scalar, Slot, Turn

LabelType: TypeAlias = Literal["intent", "slot", "concept", "label"]
_Value = TypeVar("_Value")


class Rename(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """Replaces the label `old` with `new`, which may exist already. A `new` of None deletes the label.

    The type `label` is a value of the `field` of a dialogue's or a turn's `labels`.
    """

    type: LabelType
    old: Scalar
    new: str | None
    field: str | None = None


def apply_renames(dialogue: Dialogue, renames: Iterable[Rename]) -> Dialogue:
    for rename in renames:
        dialogue = replace(dialogue, turns=[_rename_in_turn(turn, rename) for turn in dialogue.turns])
        if rename.type == "concept":
            dialogue.findings = _rename_findings(dialogue.findings, rename)
        elif rename.type == "label":
            dialogue.labels = _rename_label_value(dialogue.labels, rename)
        elif rename.type == "slot" and (lexicon := dialogue.lexicon):
            lookups, patterns = (_merge_lists(lists, rename) for lists in (lexicon.lookups, lexicon.patterns))
            dialogue.lexicon = replace(lexicon, lookups=lookups, patterns=patterns)
    return dialogue


def rename_concepts(concepts: Iterable[Concept], rename: Rename) -> list[Concept]:
    """Return `concepts` after `rename`. A merged concept keeps the target's code, and both synonym lists."""
    concepts_by_name = {concept.name.casefold(): concept for concept in concepts}
    source = concepts_by_name.pop(str(rename.old).casefold(), None) if rename.type == "concept" else None
    if source and rename.new:
        target = concepts_by_name.get(rename.new.casefold(), source)
        synonyms = dict.fromkeys([*target.synonyms, source.name, *source.synonyms])
        concepts_by_name[rename.new.casefold()] = replace(
            target,
            name=rename.new,
            synonyms=tuple(synonym for synonym in synonyms if synonym.casefold() != rename.new.casefold()),
        )
    return list(concepts_by_name.values())


def _rename_in_turn(turn: Turn, rename: Rename) -> Turn:
    turn = replace(turn)
    if rename.type == "intent":
        if turn.intents:
            names = (rename.new if name == rename.old else name for name in turn.intents)
            turn.intents = list(dict.fromkeys(filter(None, names))) or None
        if turn.intent == rename.old:
            turn.intent = rename.new or (turn.intents[0] if turn.intents else UNSET)
    elif rename.type == "slot":
        turn.slots = _rename_slots(turn.slots, rename)
        turn.rejected_slots = _rename_slots(turn.rejected_slots, rename)
        turn.state = turn.state and _rename_state_keys(turn.state, rename)
    elif rename.type == "concept":
        turn.findings = _rename_findings(turn.findings, rename)
    else:
        turn.labels = _rename_label_value(turn.labels, rename)
    return turn


def _rename_slots(slots: list[Slot] | None, rename: Rename) -> list[Slot] | None:
    return slots and [
        replace(slot, name=rename.new) if slot.name == rename.old else slot
        for slot in slots
        if rename.new or slot.name != rename.old
    ]


def _rename_state_keys(state: Mapping[str, _Value], rename: Rename) -> dict[str, _Value]:
    """A state key is a slot name, or `name.role`. In a merge, the target's value is kept."""
    renamed_state: dict[str, _Value] = {}
    for key, value in state.items():
        if rename.old not in (key, key.rpartition(".")[0]):
            renamed_state[key] = value
        elif rename.new:
            renamed_state.setdefault(rename.new + key.removeprefix(str(rename.old)), value)
    return renamed_state


def _merge_lists(lists: Mapping[str, list[str]], rename: Rename) -> dict[str, list[str]]:
    merged_lists: dict[str, list[str]] = {}
    for name, items in lists.items():
        if new_name := (rename.new if name == rename.old else name):
            merged_lists.setdefault(new_name, []).extend(items)
    return merged_lists


def _rename_findings(findings: list[Finding] | None, rename: Rename) -> list[Finding] | None:
    """Concept names are case-insensitive. In a merge, a finding that repeats the target's is dropped."""
    if not findings:
        return findings
    old_name = str(rename.old).casefold()
    other_findings = {
        (finding.concept, finding.status) for finding in findings if finding.concept.casefold() != old_name
    }
    renamed_findings = []
    for finding in findings:
        if finding.concept.casefold() != old_name:
            renamed_findings.append(finding)
        elif rename.new and (rename.new, finding.status) not in other_findings:
            renamed_findings.append(replace(finding, concept=rename.new))
    return renamed_findings


def _rename_label_value(
    labels: dict[str, Scalar | None] | None, rename: Rename
) -> dict[str, Scalar | None] | None:
    if not labels or rename.field is None or labels.get(rename.field) != rename.old:
        return labels
    if rename.new:
        return labels | {rename.field: rename.new}
    return {field: value for field, value in labels.items() if field != rename.field} or None
