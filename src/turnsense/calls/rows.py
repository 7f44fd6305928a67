"""Summarise a tagged or labelled dialogue as one table row."""

from collections import Counter
from itertools import groupby
from typing import Any

import msgspec

from turnsense.calls.metrics import compute_call_metrics
from turnsense.dialogue import Dialogue, Finding
from turnsense.tasks.findings.reconciliation import reconcile_findings
from turnsense.text.placeholders import PLACEHOLDER


def build_dialogue_row(dialogue: Dialogue) -> dict[str, Any]:
    """Return the id, metadata, labels, intents, final state, findings and call metrics of `dialogue`.

    A label or metadata field whose name is already a column gets the prefix `labels.` or `meta.`.
    """
    results: dict[str, Any] = {}
    turns = dialogue.turns
    if any(turn.intent is not msgspec.UNSET for turn in turns):
        results["intent"] = get_main_intent(dialogue)
        names = (name for turn in turns for name in (turn.intents if turn.intents else (turn.intent,)))
        intents = (name for name in names if isinstance(name, str))
        results["intents"] = [name for name, _ in groupby(intents)]
    if (state := next((turn.state for turn in reversed(turns) if turn.state is not None), None)) is not None:
        results["state"] = state
    if dialogue.findings is not None or any(turn.findings is not None for turn in turns):
        results["findings"] = {finding.concept: finding.status for finding in get_findings(dialogue)}
    results["turn_count"] = len(turns)
    results |= msgspec.structs.asdict(compute_call_metrics(dialogue))

    reserved_names = {"id", "intent", "intents", "state", "findings", *results}
    labels: dict[str, Any] = {}
    for field, value in (dialogue.labels or {}).items():
        name = f"labels.{field}" if field.casefold() in reserved_names else field
        labels[name] = value
        if detail := (dialogue.label_details or {}).get(field):
            labels[f"{name}_confidence"] = detail.confidence
            labels[f"{name}_turns"] = detail.turns or []
    reserved_names.update(map(str.casefold, labels))
    metadata = {
        f"meta.{field}" if field.casefold() in reserved_names else field: _remove_placeholder_numbers(value)
        for field, value in _get_metadata(dialogue).items()
    }
    return {"id": dialogue.id} | metadata | labels | results


def get_main_intent(dialogue: Dialogue) -> str | None:
    """Return the intent of the most turns, or the earliest on a tie, or None if no turn has one."""
    counts = Counter(turn.intent for turn in dialogue.turns if isinstance(turn.intent, str))
    return max(counts, key=counts.__getitem__, default=None)


def get_findings(dialogue: Dialogue) -> list[Finding]:
    """Return the dialogue-level findings, or else those of the turns, reconciled."""
    return reconcile_findings(dialogue.turns) if dialogue.findings is None else dialogue.findings


def _remove_placeholder_numbers(value: Any) -> Any:
    """Numbering restarts in each dialogue, so a query that grouped rows by `[NAME_1]` would merge people."""
    return PLACEHOLDER.sub(r"[\1]", value) if isinstance(value, str) else value


def _get_metadata(dialogue: Dialogue) -> dict[str, Any]:
    """Return `meta`, and the scalar pass-through fields that have one value in the whole dialogue.

    The columns of an input table, such as a queue or a date, are pass-through fields of its turns.
    """
    values: dict[str, Any] = {}
    varying_fields = set()
    for fields in (dialogue.extra, *(turn.extra for turn in dialogue.turns)):
        for field, value in fields.items():
            if isinstance(value, list | dict) or (
                value not in (None, "") and values.setdefault(field, value) != value
            ):
                varying_fields.add(field)
    return {field: value for field, value in values.items() if field not in varying_fields} | (
        dialogue.meta or {}
    )
