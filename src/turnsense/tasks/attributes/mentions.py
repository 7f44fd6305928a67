"""Find the mentions of concepts in a turn, and turn a clause's spans into attributes of a concept."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from turnsense.concepts import Concept
from turnsense.dialogue import Attribute, Finding
from turnsense.tasks.attributes.spans import BODY_PART_WORDS, AttributeSpan
from turnsense.tasks.findings.decoder import build_concept_matcher
from turnsense.text.clauses import Clause, create_word_set
from turnsense.text.phrase_matcher import PhraseMatcher

MAX_ATTRIBUTE_COUNT = 4  # for each type of each concept
_MAX_SCANNED_MENTION_COUNT = 8
_MAX_COUNTS = {"onset": 2, "duration": 2}  # later times are seldom about the onset
_LOCALISED_CONCEPT = re.compile(
    r"pain|ache|rash|itch|swell|swollen|numb|weak|lump|bruis|stiff|spasm|tremor|twitch|\bear\b|hearing|eye"
    r"|tinnitus|vision|joint|skin|blister|boil|wart|mole|ulcer|wound|droop|acne|congestion|nosebleed"
)
_EQUIVALENT_BODY_PARTS = {
    "abdominal": ("belly", "stomach", "tummy", "abdomen"),
    "facial": ("face",),
    "hearing": ("ear",),
    "itchy": ("eye",),
    "nasal": ("nose",),
    "tinnitus": ("ear",),
    "vision": ("eye",),
}
_URINATION = r"\b(?:pee|wee|urin|loo|toilet|bathroom|pass water)"
_IMPLIED_CONDITIONS = {
    "difficulty swallowing": "swallow",
    "difficulty walking": "walk",
    "frequent urination": _URINATION,
    "painful urination": _URINATION,
    "shortness of breath": "breath",
    "sleep problems": "night|sleep|bed",
}
_SPECIFIC_SITE = re.compile(
    r"\b(?:lower|low|upper|mid|inner|outer|(?<!side )of|below|under\w*|above|behind|button|blade|kneecap)\b"
)
_LEADING_HEDGES = re.compile(r"(?:(?:like(?! th)|maybe|just|probably|i would say|i think|i guess) )*")
_EMPTY_CONDITION = re.compile(
    r"(?:when|if|while|whenever|after)(?: (?:i|you|he|she)(?: is| have any| have)?)?"
)
_TRAILING_WORDS = create_word_set("i it like the a my to am in on just kind of you do with at")
_FUNCTION_WORDS = create_word_set(
    "my your the a in on to into for of i you about side like am are m re around"
)


class Mention(NamedTuple):
    """A case-folded concept name, and the offsets of the words that name it."""

    concept: str
    start: int
    end: int


@lru_cache(maxsize=2)
def get_concept_matcher(concepts: tuple[Concept, ...]) -> PhraseMatcher[int]:
    """Return the matcher of the wordings of `concepts`, which the rules and the report share."""
    return build_concept_matcher(concepts)


class MentionFinder:
    def __init__(self, concepts: Sequence[Concept]) -> None:
        self._matcher = get_concept_matcher(tuple(concepts))
        self._concept_keys = [concept.name.casefold() for concept in concepts]

    def find(self, turn_index: int, text: str, findings: dict[str, Finding]) -> list[Mention]:
        """Return the naming spans of `findings` in `text`, and the listed wordings outside them."""
        named = [
            Mention(concept, evidence.start, evidence.end)
            for concept, finding in findings.items()
            for evidence in (finding.evidence or [])[:1]
            if evidence.turn == turn_index and evidence.start is not None and evidence.end is not None
        ]
        listed = [
            Mention(self._concept_keys[index], start, end)
            for start, end, index in self._matcher.find(text)
            if not (named and any(start < item.end and item.start < end for item in named))
        ]
        return sorted(named + listed, key=lambda mention: mention.start) if named else listed


class TurnContext(Struct):
    """A turn and its findings by case-folded concept. Its mentions are found on first use."""

    index: int
    text: str
    reported: dict[str, Finding]  # present or uncertain
    denials: dict[str, Finding]
    finder: MentionFinder
    mentions: list[Mention] | None = None

    def get_mentions(self) -> list[Mention]:
        if self.mentions is None:
            self.mentions = self.finder.find(self.index, self.text, self.reported | self.denials)
        return self.mentions

    def get_clause_mentions(self, clauses: list[Clause]) -> list[list[Mention]]:
        """Return the mentions inside each of `clauses`, with offsets in its normalised text."""
        mentions, clause_mentions = self.get_mentions(), []
        for clause in clauses:
            nearby = mentions
            if len(mentions) > _MAX_SCANNED_MENTION_COUNT:
                start, end = clause.get_source_span(0, len(clause.text))
                first, stop = (
                    bisect_left(mentions, offset, key=attrgetter("start")) for offset in (start, end)
                )
                nearby = mentions[max(first - 1, 0) : stop]
            clause_mentions.append(
                [
                    Mention(concept, *span)
                    for concept, start, end in nearby
                    if (span := clause.get_normalised_span(start, end))
                ]
            )
        return clause_mentions

    def sort_reported(self) -> list[str]:
        """Return the reported concepts, with those that the turn names first, in their order."""
        named = [mention.concept for mention in self.get_mentions() if mention.concept in self.reported]
        return list(dict.fromkeys([*named, *self.reported]))


def get_word_distance(clause: Clause, span: AttributeSpan, mention: Mention) -> int:
    return len(clause.text[min(span.end, mention.end) : max(span.start, mention.start)].split())


def is_applicable(concept: str, span: AttributeSpan, text: str) -> bool:
    """Return False if `span` only repeats `concept`, or is a site that `concept` cannot have."""
    if span.type == "condition":
        condition = _trim_phrase(text[span.start : span.end])
        if concept in _IMPLIED_CONDITIONS and re.search(_IMPLIED_CONDITIONS[concept], condition):
            return False
        return concept not in condition and not _EMPTY_CONDITION.fullmatch(condition)
    if span.type not in ("site", "side"):
        return True
    if not _is_localised(concept):
        return False
    site = text[span.start : span.end]
    if span.type == "side" or not (parts := get_body_parts(site)) or _SPECIFIC_SITE.search(site):
        return True
    return not is_body_part_of(parts[-1], concept)


def get_body_parts(text: str) -> list[str]:
    return [word.removesuffix("s") for word in text.split() if word in BODY_PART_WORDS]


def is_body_part_of(body_part: str, concept: str) -> bool:
    return body_part in concept or body_part in _EQUIVALENT_BODY_PARTS.get(concept.partition(" ")[0], ())


def create_attribute(turn_index: int, text: str, clause: Clause, span: AttributeSpan) -> Attribute:
    phrase = _trim_phrase(clause.text[span.start : span.end])
    hedge_length = hedges.end() if (hedges := _LEADING_HEDGES.match(phrase)) else 0
    start, end = clause.get_source_span(span.start + hedge_length, span.start + len(phrase))
    return Attribute(span.type, turn_index, start, end, text[start:end])


def add_attribute(attributes: list[Attribute], attribute: Attribute) -> None:
    """Append `attribute`, unless an earlier one of its type has its words or the type is at its limit."""
    same_type = [other for other in attributes if other.type == attribute.type]
    if len(same_type) < _MAX_COUNTS.get(attribute.type, MAX_ATTRIBUTE_COUNT) and not any(
        _get_content_words(attribute.text) <= _get_content_words(other.text) for other in same_type
    ):
        attributes.append(attribute)


@lru_cache(maxsize=1024)
def _is_localised(concept: str) -> bool:
    return bool(_LOCALISED_CONCEPT.search(concept))


def _trim_phrase(phrase: str) -> str:
    words = phrase.split()
    while len(words) > 1 and words[-1] in _TRAILING_WORDS:
        words.pop()
    return " ".join(words)


@lru_cache(maxsize=256)
def _get_content_words(text: str | None) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", (text or "").casefold())) - _FUNCTION_WORDS
