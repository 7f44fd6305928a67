"""Track which history category the interview is about, and the statements that await an answer."""

import re

from msgspec import Struct, field

from turnsense.dialogue import HistoryCategory, HistoryEntry
from turnsense.tasks.history import allergies, conditions, medications, social
from turnsense.tasks.history.relatives import RelativeMemory
from turnsense.tasks.history.terms import Term
from turnsense.text.clauses import Clause
from turnsense.text.interview import SpeakerScores

_TOPICS: list[tuple[HistoryCategory, frozenset[str], re.Pattern[str]]] = [
    ("allergy", allergies.TOPIC_KEYWORDS, allergies.TOPIC),
    ("family", conditions.FAMILY_TOPIC_KEYWORDS, conditions.FAMILY_TOPIC),
    ("social", social.KEYWORDS, social.TOPIC),
    ("medication", medications.TOPIC_KEYWORDS, medications.TOPIC),
    ("condition", conditions.TOPIC_KEYWORDS, conditions.TOPIC),
]
_TOPIC_KEYWORDS = frozenset().union(*(keywords for _, keywords, _ in _TOPICS))
_FOLLOW_UP = re.compile(
    r"\b(?:what else|anything else|any others?|which|names?|called|what (?:are|is) (?:they|it)"
    r"|how (?:much|many)(?! times))\b"
)
_REQUEST = re.compile(
    r"\b(?:tell me|any|in terms of|family history|go over|list|review|confirm|in (?:the|your) family)\b"
)
_CONTINUATION = re.compile(r"(?:like|to|\w+ about)\b")


class Statement(Struct):
    """One statement about a history entry. `entry.confidence` is its weight as a vote."""

    key: str
    entry: HistoryEntry
    is_affirmable: bool = True  # whether a "yes" to it states anything
    is_alternative: bool = False  # whether it is one of several items, so that a "yes" is ambiguous


class HistoryMemory(Struct):
    """The statements so far, by category and key, and the state of the interview."""

    speakers: SpeakerScores = field(default_factory=SpeakerScores)
    relatives: RelativeMemory = field(default_factory=RelativeMemory)
    statements: dict[str, list[HistoryEntry]] = {}
    pending: list[Statement] = []  # in the clinician's question, until the patient answers
    proposed_drugs: list[str] = []
    asserted: list[Statement] = []  # by the clinician since the patient last spoke
    last_drug: Statement | None = None
    topic: HistoryCategory | None = None
    question: str = ""
    is_question_answered: bool = False


def update_topic(memory: HistoryMemory, clause: Clause, terms: list[Term]) -> None:
    """Set the topic from a clinician's `clause`. An echo or a follow-up question keeps the present one."""
    topic = _find_topic(clause, terms)
    if not (topic or memory.topic or memory.pending):
        return
    text, word_count = clause.text, len(clause.words)
    is_follow_up = word_count <= (2 if clause.is_question else 4) or bool(_FOLLOW_UP.search(text))
    # After "Any family history?", a question such as "Any cancers?" is about the family too.
    if memory.topic == "family" and terms and clause.word_set.isdisjoint(("you", "your", "he", "she")):
        is_follow_up = True
    # In "Any allergies? To medications?", the second question is about allergies too.
    if (topic, memory.topic) == ("medication", "allergy") and word_count <= 4:
        is_continuation = not memory.is_question_answered or _CONTINUATION.match(text)
        if is_continuation and clause.word_set.isdisjoint(("on", "take", "taking")):
            topic = "allergy"
    if memory.is_question_answered and (clause.is_question or not is_follow_up):
        memory.pending, memory.is_question_answered = [], False
        if not is_follow_up:
            memory.topic, memory.question = None, ""
    if topic and (clause.is_question or word_count == 1 or _REQUEST.search(text)):
        if topic != memory.topic:
            memory.pending = []
        memory.topic, memory.question = topic, text
    elif (
        clause.is_question
        and not is_follow_up
        and "any" in clause.words[:-1]
        and memory.topic in ("medication", "social")
    ):
        memory.pending, memory.topic, memory.question = [], None, ""


def _find_topic(clause: Clause, terms: list[Term]) -> HistoryCategory | None:
    if not _TOPIC_KEYWORDS.isdisjoint(clause.word_set):
        for category, keywords, pattern in _TOPICS:
            if not keywords.isdisjoint(clause.word_set) and pattern.search(clause.text):
                return category
    if terms and clause.is_question and any(term.kind == "drug_classes" for term in terms):
        return "medication"
    return None
