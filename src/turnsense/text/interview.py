"""Tell a clinician's clauses from a patient's, and read the polarity of answers.

Both depend on the words alone, so they hold when speaker tags are swapped or one turn has both speakers.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import cast

from msgspec import Struct

from turnsense.dialogue import Status, Turn
from turnsense.text.clauses import Clause, split_clauses

MAX_SPEAKER_COUNT = 16
_SCORE_DECAY = 0.8
_MAX_TURN_SCORE = 3
_NAME_PRIOR_SCORE = 1.5
_PATIENT_NAME = re.compile(r"patient|carer|caregiver|family|parent|mother|father", re.IGNORECASE)
_CLINICIAN_NAME = re.compile(r"doctor|\bdr\b|clinician|physician|nurse|provider", re.IGNORECASE)
_ANSWER_PREFIX = r"(?:(?:well|okay|so|actually|like|and|but|honestly) )*"
_ANSWER_SUBJECT = r"(?:i|he|she|it|we|they)"
_ANSWER = re.compile(
    _ANSWER_PREFIX + r"(?:(?P<uncertain>(?:i am )?not sure|i (?:do|can) not (?:know(?! of)|remember|recall)"
    r"|maybe|possibly|perhaps|i would (?:rather|prefer) not|no idea)"
    r"|(?P<absent>(?:(?:absolutely|definitely|certainly|of course|god|gosh|heavens) )?(?:no|not|never)"
    rf"|nope|nah|none|nothing|neither|{_ANSWER_SUBJECT} (?:do|does|did|am|is|have|has|was|would) (?:not"
    r"|never))"
    r"|(?P<present>yes|yeah|yep|yup|correct|right$|exactly|definitely|absolutely|mhm|mhmm|(?:mm|huh)$"
    r"|sometimes|occasionally|socially|rarely|a (?:little|bit)|that is (?:right|correct|it)|of course"
    r"|i (?:think|would say) so|i (?:take|use) (?:it|them|that|a|one)|most of the time|every day"
    rf"|{_ANSWER_SUBJECT} (?:do|does|did|am|is|have|has)(?: been)?$))\b"
)
_INLINE_ANSWER = re.compile(
    r"(?:yes|yeah|yep|no|nope|never|none|not really|not that i know of)$"
    r"|(?:just|only) |my |i (?:take|am (?:on|taking|allergic)|have (?!you|to|a question))"
)


class SpeakerScores(Struct):
    """A decayed score for each speaker name. It is positive if the speaker talks like a clinician."""

    scores: dict[str, float] = {}

    def attribute_clauses(self, turn: Turn) -> Sequence[tuple[Clause, bool]]:
        """Update the score of the speaker of `turn`. Return each clause, and whether it is a clinician's."""
        score = _score_text(turn.text)
        if turn.speaker:
            previous_score = self.scores.pop(turn.speaker, None)
            if previous_score is None:
                name = turn.speaker_role or turn.speaker
                prior = bool(_CLINICIAN_NAME.search(name)) - bool(_PATIENT_NAME.search(name))
                previous_score = _NAME_PRIOR_SCORE * prior
                if len(self.scores) >= MAX_SPEAKER_COUNT:
                    del self.scores[next(iter(self.scores))]
            score = self.scores[turn.speaker] = _SCORE_DECAY * previous_score + score
        return _assign_roles(turn.text, score > 0)


def get_answer_status(clause: Clause) -> Status | None:
    """Return the status that `clause` gives as the answer to a yes-no question, or None."""
    match = _ANSWER.match(clause.text)
    return cast(Status, match.lastgroup) if match else None


@lru_cache(maxsize=128)
def _score_text(text: str) -> float:
    score, clauses = 0.0, split_clauses(text)
    for clause in clauses:
        words = clause.word_set
        if ("you" in words or "your" in words) and "thank" not in words:
            is_about_speaker = "me" in words or "my" in words or "am" in words
            score += 0 if is_about_speaker else 2 if clause.is_question else 1
        elif "my" in words:
            score -= 1.5
        elif "i" in words:
            score -= 0.5
        elif clause.is_question:
            score += 1
        elif clause is clauses[0] and get_answer_status(clause):
            score -= 0.5
    return max(-_MAX_TURN_SCORE, min(score, _MAX_TURN_SCORE))


@lru_cache(maxsize=128)
def _assign_roles(text: str, is_clinician_turn: bool) -> Sequence[tuple[Clause, bool]]:
    roles = []
    is_clinician, follows_question = is_clinician_turn, False
    for clause in split_clauses(text):
        words = clause.word_set
        has_first_person = "i" in words or "my" in words
        has_second_person = "you" in words or "your" in words
        if clause.is_question and not has_first_person:
            is_clinician = is_clinician_turn or has_second_person or "any" in words
        elif follows_question and is_clinician and _is_inline_answer(clause):
            is_clinician = False
        elif is_clinician != is_clinician_turn:
            is_clinician = is_clinician_turn and (
                has_second_person or ("okay" in words and not has_first_person)
            )
        follows_question = clause.is_question
        roles.append((clause, is_clinician))
    return roles


def _is_inline_answer(clause: Clause) -> bool:
    """Return whether `clause`, which follows a question in the same turn, is the patient's answer."""
    return not clause.is_question and bool(_INLINE_ANSWER.match(clause.text))
