"""Merge the statements about each history entry, with the same votes as findings."""

from functools import cache

from msgspec.structs import replace

from turnsense.dialogue import HistoryEntry
from turnsense.tasks.findings.reconciliation import CORRECTED_VOTE_WEIGHT, select_status
from turnsense.tasks.history import allergies, conditions, medications, social
from turnsense.tasks.history.drug_names import is_drug_name
from turnsense.tasks.history.relatives import UNNAMED_RELATIVE
from turnsense.tasks.history.terms import load_terms

MAX_ENTRY_COUNT = 200
MAX_STATEMENT_COUNT = 6  # for each entry
GENERAL_KEYS = (medications.GENERAL_KEY, allergies.GENERAL_KEY, allergies.GENERAL_DRUG_KEY)
_NEARBY_TURN_COUNT = 4  # a drug class within this distance of a named drug is that drug


def add_statement(
    statements_by_key: dict[str, list[HistoryEntry]],
    key: str,
    entry: HistoryEntry,
    is_correction: bool = False,
) -> None:
    if key not in statements_by_key and len(statements_by_key) >= MAX_ENTRY_COUNT:
        return
    statements = statements_by_key.setdefault(key, [])
    if is_correction:
        statements[:] = [
            item
            if item.status == entry.status
            else replace(item, confidence=_get_weight(item) * CORRECTED_VOTE_WEIGHT)
            for item in statements
        ]
    statements.append(entry)
    if len(statements) > MAX_STATEMENT_COUNT:
        statements.remove(min(reversed(statements[:-1]), key=_get_weight))


def merge_history(statements_by_key: dict[str, list[HistoryEntry]]) -> list[HistoryEntry]:
    """Return one new entry for each key, in the order of first mention."""
    entries = {key: _merge_statements(statements) for key, statements in statements_by_key.items()}
    cannabis, other_drugs = entries.get("social cannabis"), entries.get(f"social {social.DRUGS_KEY}")
    if cannabis and other_drugs and (cannabis.status, other_drugs.status) == ("present", "absent"):
        other_drugs.text = f"other {other_drugs.text}"
    return [entry for key, entry in entries.items() if not _is_superseded(key, entries)]


def remove_suffix(text: str) -> str:
    """Return a medication's `text` without the period of its use."""
    return text.removesuffix(medications.RECENT_SUFFIX).removesuffix(medications.PAST_SUFFIX)


def _merge_statements(statements: list[HistoryEntry]) -> HistoryEntry:
    # "I don't smoke" agrees with "I used to smoke", and "I take it" with "I took it years ago".
    if any(entry.text.endswith(social.FORMER_SUFFIX) and entry.status == "present" for entry in statements):
        statements = [entry for entry in statements if entry.status != "absent"]
    elif statements[-1].status == "present" and statements[-1].text == remove_suffix(statements[-1].text):
        statements = [entry for entry in statements if not entry.text.endswith(medications.PAST_SUFFIX)]
    status, share = select_status([(entry.status, _get_weight(entry)) for entry in statements])
    supporting_entries = [entry for entry in statements if entry.status == status]
    best_entry = max(reversed(supporting_entries), key=_rank_statement)
    text = best_entry.text
    if best_entry.category in ("medication", "allergy"):
        name = remove_suffix(text)
        other_names = [entry.text for entry in statements if entry.text[:1].lower() != text[:1].lower()]
        text = name + "".join(f" ({remove_suffix(item)})" for item in other_names[:1]) + text[len(name) :]
    evidence = list(best_entry.evidence or ())
    if share < 1:
        evidence += next(entry.evidence or [] for entry in statements if entry.status != status)
    confidence = round(_get_weight(best_entry) * share, 4)
    return HistoryEntry(best_entry.category, text, status, confidence, [replace(item) for item in evidence])


def _rank_statement(entry: HistoryEntry) -> tuple[float, int]:
    """Prefer the higher weight, then more detail, as in "smoking: 10 a day"."""
    detail = ":" in entry.text if entry.category == "social" else len(entry.text)
    return _get_weight(entry), detail


def _is_superseded(key: str, entries: dict[str, HistoryEntry]) -> bool:
    """Return whether the entry `key` is a general term that a more specific entry contradicts or names."""
    entry, name = entries[key], key.partition(" ")[2]
    if key.endswith(conditions.HYPOTHETICAL_SUFFIX):
        return key.removesuffix(conditions.HYPOTHETICAL_SUFFIX) in entries
    if entry.category in ("condition", "family"):
        return _has_specific_condition(name, entry, entries)
    if entry.category == "medication" and (allergy := entries.get(f"allergy {name}")):
        return allergy.status == "present" and _get_turn(allergy) == _get_turn(entry)
    class_keys = _get_class_keys()
    if name not in GENERAL_KEYS and key not in class_keys:
        return False
    specific_entries = [
        other
        for other_key, other in entries.items()
        if other.category == entry.category and other.status != "absent"
        if other_key.partition(" ")[2] not in GENERAL_KEYS
        if other_key not in class_keys or key not in class_keys
    ]
    if name == allergies.GENERAL_DRUG_KEY:
        has_drug_allergy = any(is_drug_name(other.text.lower()) for other in specific_entries)
        return has_drug_allergy or (not specific_entries and f"allergy {allergies.GENERAL_KEY}" in entries)
    if name in GENERAL_KEYS:
        return any(other.status == "present" or entry.category == "allergy" for other in specific_entries)
    # "No blood thinners" cannot be trusted beside a drug that may be one.
    if entry.status == "absent" and not entry.text.endswith(medications.PAST_SUFFIX):
        return bool(specific_entries)
    return any(abs(_get_turn(other) - _get_turn(entry)) <= _NEARBY_TURN_COUNT for other in specific_entries)


def _has_specific_condition(name: str, entry: HistoryEntry, entries: dict[str, HistoryEntry]) -> bool:
    """Return whether `entries` has a kind of the condition `name`, or a named relative who has it."""
    relative, _, condition = name.rpartition(": ")
    for key, other in entries.items():
        if other is not entry and other.category == entry.category and other.status == "present":
            other_relative, _, other_condition = key.partition(" ")[2].rpartition(": ")
            is_group = relative == UNNAMED_RELATIVE or (relative == "parents" and entry.status == "uncertain")
            is_same_person = is_group or relative == other_relative
            if is_same_person and f" {other_condition}".endswith(f" {condition}"):
                return True
            if is_same_person and condition == "heart disease" and other_condition.startswith("heart "):
                return entry.status != "present" or is_group
    return False


@cache
def _get_class_keys() -> frozenset[str]:
    return frozenset(f"medication {names[0]}" for names in load_terms()["drug_classes"])


def _get_weight(entry: HistoryEntry) -> float:
    return entry.confidence or 0


def _get_turn(entry: HistoryEntry) -> int:
    return entry.evidence[0].turn if entry.evidence else 0
