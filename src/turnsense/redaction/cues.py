"""Find the phrases that announce or request personal data, and the tokens to which each applies."""

import re
from bisect import bisect_left
from itertools import accumulate
from typing import NamedTuple

from turnsense.entities.lexer import split_words
from turnsense.redaction.tokens import BOUNDARIES, Transcript, is_placeholder
from turnsense.redaction.vocabulary import CONNECTORS, NUMBER_WORDS

_NUMBER = r"(?:numbers?|num|no(?= [.:\d])|#)"
_ENDING = r"(?:that )?end(?:ing|s)(?: in| with)?"
_PATTERNS = {
    "EMAIL": r"e(?: - | )?mail(?: address| id)?",
    "PHONE": rf"(?:\w*phone|cell|mobile|contact|callback|fax|home|work|best|good|your|my|his|her) {_NUMBER}"
    r"|(?:phone|mobile|cell|tel)(?= (?:is|:|please|\?))",
    "CARD": rf"card (?:{_NUMBER}|details|{_ENDING})|long number|number on (?:the|your|my) (?:\w+ ){{0,3}}card"
    r"|cv[vc]2?|security code|(?:exp|expiry|expiration)(?: date)?",
    "ACCOUNT": rf"(?:account|acct|routing|member|membership|policy|customer|patient|record|insurance) "
    rf"(?:{_NUMBER}|id|{_ENDING})|account(?= (?:is |: )?\d{{5}})|sort code|iban|mrn",
    "NUMBER": rf"social security(?: number)?|(?:your|my) social|ssn|pin(?: {_NUMBER}| code)?|passcode"
    rf"|(?:passport|licen[cs]e|nhs|id|identification|tax) {_NUMBER}|(?:verification|access|time) code"
    r"|last (?:three|four|six|\d)(?: digits| numbers|(?= (?:of|are|is|\?|<)))|digits|ending (?:in|with)",
    "BIRTH_DATE": r"date of birth|birth ?date|dob|d (?:\. )?o (?:\. )?b|born|(?:year|day|month) of birth"
    r"|birthday(?= (?:is|'s|please|[?:<]))",
    "ADDRESS": r"(?<!\bip )(?<!web )(?<!\bto )address|zip(?: ?code)?|post(?:al)? ?code"
    r"|where do you live|(?:live|located)(?= at)|(?:house|apartment|flat) number",
    "NAME": r"(?:sur)?name|spell(?:ed|ing|t)?",
}
_CUE = re.compile(" (?:" + "|".join(f"(?P<{key}>{value})" for key, value in _PATTERNS.items()) + ")(?= )")
_QUESTION_WORDS = split_words("what which how when where why anything")
_REPETITION_WORDS = split_words("repeat again rest last sorry next after spell say said was new")
_MAX_SCOPE_TOKEN_COUNT = 150
_MAX_GAP_WORD_COUNT = 25  # consecutive words that are no part of a number


class Cue(NamedTuple):
    """A phrase that starts at token `first`. Data of `type` may be at the token indices in `scope`."""

    type: str
    first: int
    scope: range


def find_cues(transcript: Transcript) -> list[Cue]:
    words = transcript.words
    matches = list(_CUE.finditer(f" {' '.join(words)} <"))
    offsets = list(accumulate((len(word) + 1 for word in words), initial=0)) if matches else []
    cues: list[Cue] = []
    limits: dict[str, int] = {}
    for match in reversed(matches):
        type = str(match.lastgroup)
        first, start = bisect_left(offsets, match.start()), bisect_left(offsets, match.end())
        cues.append(Cue(type, first, find_scope(words, start, limits.get(type, len(words)))))
        limits[type] = first
    return cues[::-1]


def find_scope(words: list[str], start: int, limit: int) -> range:
    """Return the indices from `start` until `limit`, a later turn with another question, or a long gap."""
    limit = min(limit, start + _MAX_SCOPE_TOKEN_COUNT)
    gap_word_count, is_later_turn = 0, False
    for index in range(start, limit):
        word = words[index]
        if word in BOUNDARIES:
            is_later_turn = True
        elif word in NUMBER_WORDS or word[0].isdigit() or is_placeholder(word):
            gap_word_count = 0
        elif word[0].isalpha() and len(word) > 1 and word not in CONNECTORS:
            gap_word_count += 1
            is_new_question = (
                is_later_turn
                and word in _QUESTION_WORDS
                and _REPETITION_WORDS.isdisjoint(words[index - 1 : index + 6])
            )
            if is_new_question or gap_word_count > _MAX_GAP_WORD_COUNT:
                return range(start, index)
    return range(start, limit)
