"""Apply a patient's yes or no to the statements in the clinician's question."""

import re

from msgspec import Struct
from msgspec.structs import replace

from turnsense.dialogue import Evidence, HistoryEntry, Status
from turnsense.tasks.history import allergies
from turnsense.tasks.history.candidates import LOW_CONFIDENCE, Candidate, Subject
from turnsense.tasks.history.reconciliation import GENERAL_KEYS, add_statement, remove_suffix
from turnsense.tasks.history.social import FORMER_SUFFIX
from turnsense.tasks.history.topics import HistoryMemory, Statement
from turnsense.text.clauses import Clause
from turnsense.text.interview import get_answer_status

_MAX_PREAMBLE_WORD_COUNT = 3  # words before a yes or no that still answers the question
_MAX_CLAUSE_COUNT = 6
_CONTRADICTION = re.compile(r"\b(?:i|he|she) (?:do|does|am|is|have|has)$")
# These turn a "no" about a habit into "seldom".
_QUALIFIER = re.compile(
    r"\b(?:sometimes|occasion\w+|socially|rarely|once (?:a|in)|not (?:very |that |too )?(?:often|much"
    r"|frequently|regularly))\b"
)


class Answer(Struct):
    """What the patient has said since the clinician's last clause in this turn."""

    status: Status | None = None
    evidence: Evidence | None = None
    texts: list[str] = []  # of its first clauses
    is_about_relative: bool = False  # as in "Yes, my sister"
    candidates: list[Candidate] = []

    def add_clause(
        self, memory: HistoryMemory, turn_index: int, text: str, clause: Clause, subjects: list[Subject]
    ) -> None:
        status = get_answer_status(clause)
        if status is None and memory.pending[-1].entry.category == "allergy":
            status = "present" if allergies.is_reaction(clause.text) else None
        if len(self.texts) < _MAX_CLAUSE_COUNT:
            # In "Yeah, no", the second word is the answer.
            is_first = self.status is None or (self.texts == ["yeah"] and status == "absent")
            if status and is_first and len(" ".join(self.texts).split()) <= _MAX_PREAMBLE_WORD_COUNT:
                self.status = status
                self.evidence = create_evidence(turn_index, text, clause, 0, len(clause.text))
            if len(self.texts) <= 1 and subjects and subjects[-1][1] and "i" not in clause.word_set:
                self.is_about_relative = True
            self.texts.append(clause.text)


def resolve_pending(memory: HistoryMemory, answer: Answer) -> None:
    """Apply `answer` to the clinician's question, except to the entries that the patient named."""
    if answer.status is None or answer.evidence is None:
        return
    pending, memory.pending = memory.pending, []
    named = {f"{item.category} {item.key}": item.status for item in answer.candidates}
    # "No, I don't smoke" leaves the other half of "Do you smoke or drink?" unanswered.
    is_partial = any(named.get(statement.key) == "absent" for statement in pending if statement.is_affirmable)
    has_several = len({statement.key for statement in pending}) > 1
    for statement in pending:
        if statement.key in named or (is_partial and statement.is_affirmable):
            continue
        if answer.status == "present":
            entry = _apply_agreement(statement, answer, has_several)
        else:
            entry = _apply_denial(statement.entry, answer)
        if entry:
            entry = replace(entry, evidence=[*(entry.evidence or ()), answer.evidence])
            is_correction = not statement.is_affirmable and answer.status == "absent"
            add_statement(memory.statements, statement.key, entry, is_correction)


def _apply_agreement(statement: Statement, answer: Answer, has_several: bool) -> HistoryEntry | None:
    entry = statement.entry
    has_detail = any(item.category == entry.category for item in answer.candidates)
    if not statement.is_affirmable:
        # "Yes" to "Any allergies?" is to be checked, unless a later answer names them.
        is_general = entry.text in GENERAL_KEYS and not has_several and not has_detail
        return replace(entry, status="uncertain", confidence=LOW_CONFIDENCE) if is_general else None
    if (statement.is_alternative and has_detail) or (answer.is_about_relative and entry.category != "family"):
        return None
    if statement.is_alternative and has_several:
        return replace(entry, status="uncertain", confidence=LOW_CONFIDENCE)
    # "Yes, I do" contradicts "You don't smoke?", and a bare "Yes" agrees with it.
    is_denial = entry.status == "absent" and entry.text == remove_suffix(entry.text)
    if is_denial and any(map(_CONTRADICTION.search, answer.texts[:2])):
        return replace(entry, status="uncertain" if entry.text in GENERAL_KEYS else "present")
    return entry


def _apply_denial(entry: HistoryEntry, answer: Answer) -> HistoryEntry:
    text = remove_suffix(entry.text).removesuffix(FORMER_SUFFIX)
    if entry.category == "social" and not any(item.category == "social" for item in answer.candidates):
        if any(item.startswith("not since") for item in answer.texts[:2]):
            return replace(entry, text=text + FORMER_SUFFIX, status="present")
        if any(map(_QUALIFIER.search, answer.texts)):
            return replace(entry, text=text, status="uncertain", confidence=LOW_CONFIDENCE)
    if answer.status == "uncertain":
        return replace(entry, text=text, status="uncertain", confidence=LOW_CONFIDENCE)
    return replace(entry, text=text, status="absent")


def create_evidence(turn_index: int, text: str, clause: Clause, start: int, end: int) -> Evidence:
    source_start, source_end = clause.get_source_span(start, end)
    return Evidence(turn_index, source_start, source_end, text[source_start:source_end])
