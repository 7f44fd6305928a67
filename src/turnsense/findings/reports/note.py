"""A review as plain text to paste into a clinical note."""

import re
from collections.abc import Iterable

from turnsense.dialogue import Status
from turnsense.findings.review import RED_FLAG_SECTION, Item, Review, group_by_system
from turnsense.tasks.history import allergies, medications
from turnsense.tasks.history.conditions import HYPOTHETICAL_SUFFIX
from turnsense.tasks.history.reconciliation import remove_suffix
from turnsense.tasks.history.relatives import UNNAMED_RELATIVE
from turnsense.text.clauses import NUMBER_PATTERN, split_clauses

NOTE_TITLE = "Note"
_FINDING_VERBS: dict[Status, str] = {"present": "Reports", "absent": "Denies", "uncertain": "Unsure of"}
_MAX_ATTRIBUTE_COUNTS = {"site": 2, "side": 1, "onset": 2, "duration": 1, "severity": 1, "condition": 2}
_ONSET_MANNER = re.compile(r"sudden|gradual|abrupt|out of")
_RATING = re.compile(rf"{NUMBER_PATTERN}(?: (?:to |or )?(?:an? )?{NUMBER_PATTERN})?(?:/10| out of \w+)?")
# The words that introduce a history line's entries. Those that are present need none.
_TAKEN_RECENTLY, _STOPPED, _POSSIBLY = "Taken recently:", "No longer takes", "Possibly"
_DENIALS = {"medication": "Not taking", "allergy": "Not allergic to"}
_GENERAL_DENIALS = {
    medications.GENERAL_KEY: "none",
    allergies.GENERAL_KEY: "no known allergies",
    allergies.GENERAL_DRUG_KEY: "no known drug allergies",
}


def format_note(review: Review) -> list[str]:
    """Return the lines of the note. Items that need a check are on the last line, and not stated as facts."""
    findings = sorted(review.items, key=lambda item: item.section != RED_FLAG_SECTION)
    history = [item for item in review.history if not item.name.endswith(HYPOTHETICAL_SUFFIX)]
    lines = []
    for status, verb in _FINDING_VERBS.items():
        items = [item for item in findings if item.final.status == status and not item.needs_check]
        lines += _format_line(verb, map(format_name, items))
    for title, items in group_by_system(item for item in history if not item.needs_check):
        lines.append(f"{title.capitalize()}: {_format_history(items)}")
    unchecked_items = [item for item in (*findings, *history) if item.needs_check]
    lines += _format_line("To check:", map(_format_unchecked_item, unchecked_items))
    return [review.warning, *lines] if review.warning and lines else lines


def format_name(item: Item) -> str:
    """Return the name of `item` with its main attributes, as in "cough (for a week, at night)"."""
    phrases: list[str] = []
    for attribute_type, max_count in _MAX_ATTRIBUTE_COUNTS.items():
        texts = [
            _normalise_attribute(attribute.text or "")
            for attribute in item.attributes
            if attribute.type == attribute_type
        ]
        if attribute_type == "severity":  # a measurement says more than an adjective
            texts.sort(key=lambda text: not re.match(NUMBER_PATTERN, text))
        if attribute_type == "onset":  # one manner, and one time: a period if there is one
            texts.sort(key=lambda text: not text.endswith(" ago"))
            texts = list({bool(_ONSET_MANNER.search(text)): text for text in reversed(texts)}.values())[::-1]
        # A side is often part of a site, as in "my left arm".
        texts = [text for text in texts if not any(text in phrase for phrase in phrases)]
        phrases += [_format_attribute(attribute_type, text) for text in texts[:max_count]]
    return f"{item.name} ({', '.join(phrases)})" if phrases else item.name


def _normalise_attribute(text: str) -> str:
    """Return `text` without fillers, in lower case except for the names after its first word."""
    names = {word.lower(): word for word in re.findall(r"(?<=\s)[A-Z][a-z]*\b", text)}
    return " ".join(names.get(word, word) for clause in split_clauses(text) for word in clause.words)


def _format_attribute(attribute_type: str, text: str) -> str:
    """Return the normalised `text` without possessives, and with its type where it would be unclear."""
    text = re.sub(r"\b(?:my|your|his|her) ", "", text)
    text = re.sub(r"\bi\b", "I", text)
    if attribute_type == "severity" and _RATING.fullmatch(text):
        return f"severity {text}"
    return f"onset {text}" if attribute_type == "onset" and not text.startswith("since") else text


def _format_line(prefix: str, phrases: Iterable[str]) -> list[str]:
    text = "; ".join(phrases)
    return [f"{prefix} {text}."] if text else []


def _format_history(items: list[Item]) -> str:
    """Return a sentence for each status, as in "ramipril; insulin. No longer takes aspirin."."""
    names_by_prefix: dict[str, list[str]] = {"": []}
    for item in items:
        names_by_prefix.setdefault(_get_history_prefix(item), []).append(_format_history_name(item))
    return " ".join(
        line.strip() for prefix, names in names_by_prefix.items() for line in _format_line(prefix, names)
    )


def _get_history_prefix(item: Item) -> str:
    status = item.final.status
    if status == "present" or (status == "absent" and item.name in _GENERAL_DENIALS):
        return ""
    if status == "uncertain":
        return _TAKEN_RECENTLY if item.name.endswith(medications.RECENT_SUFFIX) else _POSSIBLY
    return (
        _STOPPED
        if item.name.endswith(medications.PAST_SUFFIX)
        else _DENIALS.get(item.category or "", "Denies")
    )


def _format_history_name(item: Item) -> str:
    if item.name in _GENERAL_DENIALS:
        return _GENERAL_DENIALS[item.name] if item.final.status == "absent" else f"unspecified {item.name}"
    subject, _, detail = remove_suffix(item.name).partition(": ")
    if not detail or subject == "occupation":
        return remove_suffix(item.name)
    if item.category == "family":
        return detail if subject == UNNAMED_RELATIVE else f"{detail} ({subject})"
    return f"{subject} ({detail})"


def _format_unchecked_item(item: Item) -> str:
    status = "conflicting evidence" if item.conflicting else item.final.status
    if not item.category:
        return f"{format_name(item)} [{status}]"
    name = (
        item.name
        if item.final.status == "absent" and item.name in _GENERAL_DENIALS
        else _format_history_name(item)
    )
    return f"{name} [{item.category}, {status}]"


def arrange_sections(review: Review) -> list[tuple[str, list[Item]]]:
    """Return the titles and items of a readable report. The note follows the red flags and has no items."""
    sections = list(review.get_sections().items())
    if format_note(review):
        sections.insert(sections[0][0] == RED_FLAG_SECTION, (NOTE_TITLE, []))
    return sections
