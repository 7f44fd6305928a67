"""Find the attributes that limit a denial, as in "not at rest"."""

import re

from turnsense.dialogue import Attribute, Finding
from turnsense.tasks.attributes.mentions import (
    Mention,
    MentionFinder,
    TurnContext,
    add_attribute,
    create_attribute,
    get_word_distance,
    is_applicable,
)
from turnsense.tasks.attributes.spans import DENIAL_SCOPE_FINDER, AttributeSpan
from turnsense.text.clauses import Clause, split_clauses

_ELLIPTICAL_DENIAL = re.compile(r"\b(?:not|never) (?:\w+ )?$")
_LIST_WORD = re.compile(r"\b(?:or|and|any)\b")


def find_scopes(
    finder: MentionFinder, turn_index: int, texts: dict[int, str], denials: dict[str, Finding]
) -> dict[str, list[Attribute]]:
    """Return the scopes of `denials`, by concept, from their own turn and their questions in `texts`."""
    scopes: dict[str, list[Attribute]] = {concept: [] for concept in denials}
    question_indices = {
        concept: finding.evidence[0].turn if finding.evidence else turn_index - 1
        for concept, finding in denials.items()
    }
    for index in sorted({turn_index, *question_indices.values()} & texts.keys()):
        turn = TurnContext(index, texts[index], {}, denials, finder)
        for clause in split_clauses(texts[index]):
            if not (spans := DENIAL_SCOPE_FINDER.find(clause)):
                continue
            (clause_mentions,) = turn.get_clause_mentions([clause])
            for span in spans:
                if index == turn_index and not clause_mentions:
                    concepts = list(denials) if _ELLIPTICAL_DENIAL.search(clause.text[: span.start]) else []
                else:
                    concepts = _find_adjacent_concept(span, clause, clause_mentions)
                for concept in concepts:
                    if (
                        concept in denials
                        and index in (turn_index, question_indices[concept])
                        and is_applicable(concept, span, clause.text)
                    ):
                        add_attribute(scopes[concept], create_attribute(index, texts[index], clause, span))
    return scopes


def _find_adjacent_concept(span: AttributeSpan, clause: Clause, mentions: list[Mention]) -> list[str]:
    """Return the concept whose mention is adjacent to `span`, unless `span` is a part of a mention."""
    if not mentions or any(span.start < item.end and item.start < span.end for item in mentions):
        return []
    nearest = min(mentions, key=lambda mention: get_word_distance(clause, span, mention))
    gap = clause.text[min(span.end, nearest.end) : max(span.start, nearest.start)]
    return [nearest.concept] if len(gap.split()) <= 3 and not _LIST_WORD.search(gap) else []
