"""Find the clauses that negate a request, and match their verbs with the names of intents."""

import re
from functools import lru_cache
from typing import NamedTuple

from turnsense.dialogue import split_name_words
from turnsense.entities.lexer import fold_text, split_words

# A negated imperative or wish, followed by its verb. After a subject, "don't" states a fact instead.
_NEGATED_REQUEST = re.compile(
    r"(?:(?:^|[.,;:!?-]|\b(?:please|no|actually|wait|oh|but|and|just|ok|okay|so|hi|hello|hey|yeah|yes|"
    r"then|well|sorry|now|said|uh|um)\b) {0,3}(?:don'?t|do not|never(?! ?mind))|\bno need to|"
    r"\b(?:don'?t|do not|no longer) (?:(?:want|need|wish)(?: you)? to|wanna)|"
    r"\b(?:let'?s|better|rather(?: you)?|please) (?:not|didn'?t)|"
    r"\byou (?:shouldn'?t|should not|don'?t have to)|"
    r"\b(?:didn'?t|did not|never) ask(?:ed)? you to)"
    r"(?: (?:ever|actually|really|uh|um))? (?P<verb>[a-z]+)"
)
_CLAUSE_END = re.compile(r"[;!?]|[.,](?!\d)|\b(?:but|just|instead|i|we)\b|$")
_NEGATION_HINT = re.compile(r"n'?t\b|\bno\b|\bnot\b|\bnever\b")
_SYNONYM_GROUPS = [
    split_words(words)
    for words in (
        "cancel cancellation delete remove terminate",
        "book booking reserve reservation schedule",
        "send transfer wire pay",
        "order buy purchase",
        "change move reschedule modify update",
        "block freeze lock",
        "call phone ring dial",
    )
]
# An intent with one of these in its name is already about a refusal or a problem.
_NEGATIVE_NAME_WORDS = split_words(
    "no not dont never deny refuse reject decline declined stop opt unsubscribe disable keep undo failed"
)
_GENERIC_VERBS = split_words("get do make have be go want need know worry mind")
_MAX_SYNONYM_NAME_LENGTH = 2  # words; in a longer name, a word such as "transfer" is usually a noun


class NegatedClause(NamedTuple):
    start: int
    end: int
    verb: str


def find_negated_clauses(text: str) -> list[NegatedClause]:
    """Return each clause such as "don't cancel it", from its verb to its end."""
    folded = fold_text(text)
    if not _NEGATION_HINT.search(folded):
        return []
    clauses = []
    for match in _NEGATED_REQUEST.finditer(folded):
        if (
            match["verb"] not in _GENERIC_VERBS
            and "why" not in folded[max(match.start() - 4, 0) : match.start()]
        ):
            window = folded[match.end() : match.end() + 200]
            ends = (_CLAUSE_END.search(window), re.search(rf"\b{match['verb']}\b", window))
            end = match.end() + min(found.start() for found in ends if found)
            clauses.append(NegatedClause(match.start("verb"), end, match["verb"]))
    return clauses


@lru_cache(maxsize=1024)
def get_request_verbs(intent: str) -> frozenset[str]:
    """Return the words that ask for `intent`, judged from its name: `cancel_order` gives "cancel"."""
    words = split_name_words(intent.rpartition(".")[2])
    if not _NEGATIVE_NAME_WORDS.isdisjoint(words):
        return frozenset()
    # The first verb is the action: "order" in `cancel_order` is its object.
    group = next((group for word in words for group in _SYNONYM_GROUPS if word in group), None)
    if group and len(words) <= _MAX_SYNONYM_NAME_LENGTH:
        return group | {words[0]}
    return frozenset(words[:1] + (words[-1:] if len(words) <= _MAX_SYNONYM_NAME_LENGTH else []))
