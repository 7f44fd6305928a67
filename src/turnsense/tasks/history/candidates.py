"""What the extractors of each history category receive and return."""

import re
from typing import NamedTuple

from turnsense.dialogue import HistoryCategory, Status
from turnsense.text.clauses import Clause

HIGH_CONFIDENCE = 0.9
MEDIUM_CONFIDENCE = 0.75
LOW_CONFIDENCE = 0.6
NEGATION = re.compile(
    r"\b(?:no|not(?! (?:know|sure|remember)\b)|never|none|nor|denies|denied|without|negative(?: for)?)\b"
)
_OPEN_QUESTION = re.compile(r"(?:\w+ ){0,2}(?:(?:how|what)(?! about| bout)|when|where|why|which|who)\b")

# The offset of a subject in a clause, and the relative whom it denotes, or None for the patient.
Subject = tuple[int, str | None]


class ClauseContext(NamedTuple):
    """A clause, and the state of the interview before it."""

    clause: Clause
    is_clinician: bool
    topic: HistoryCategory | None  # the category of the clinician's latest question
    question: str  # the normalised text of that question
    subjects: list[Subject]  # in order; empty if the whole clause is about the patient
    previous_text: str  # the same speaker's previous clause in this turn
    previous_candidate: "Candidate | None"  # the last of that clause, whose list this one can continue

    @property
    def text(self) -> str:
        return self.clause.text

    @property
    def is_clinician_question(self) -> bool:
        return self.is_clinician and self.clause.is_question

    @property
    def is_open_question(self) -> bool:
        """Whether the clause is a question that a yes or a no cannot answer."""
        return self.clause.is_question and bool(_OPEN_QUESTION.match(self.clause.text))

    def get_relative(self, offset: int) -> str | None:
        """Return the person other than the patient whom the words at `offset` are about."""
        return next((relative for start, relative in reversed(self.subjects) if start <= offset), None)


class Candidate(NamedTuple):
    """A possible history entry, at `start` to `end` of a clause's normalised text.

    With `needs_answer`, `status` holds only if the patient agrees. Entries with one `key` are merged.
    """

    category: HistoryCategory
    key: str
    text: str
    status: Status | None  # None for a proposed drug, or for a general question that a "yes" does not answer
    start: int
    end: int
    confidence: float = HIGH_CONFIDENCE
    needs_answer: bool = False
    is_correction: bool = False  # it outweighs earlier statements, as "I stopped it" does
    suffix: str = ""  # qualifies `text`, as " (past use)" does


def find_last_end(pattern: re.Pattern[str], text: str) -> int:
    """Return the end offset of the last match of `pattern` in `text`, or -1."""
    return max((match.end() for match in pattern.finditer(text)), default=-1)
