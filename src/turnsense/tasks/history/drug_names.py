"""Find the drug names in a clause: from the lists, and by word shape and context."""

import math
import re

from turnsense.tasks.history.terms import (
    Term,
    compute_drug_name_logit,
    find_terms,
    is_english_word,
    is_unknown_word,
    load_terms,
)
from turnsense.text.clauses import NUMBER_PATTERN, Clause

# The drug name logit that an unlisted word must exceed, by whether it is in the position of a drug's name
# and whether its clause or question is about drugs.
MIN_NAME_LOGITS = {(True, True): -12.0, (True, False): -6.0, (False, True): 0.0, (False, False): math.inf}
DOSE = (
    rf"(?:(?:{NUMBER_PATTERN}|point|a|and) )*{NUMBER_PATTERN} (?:mg|m g|mcg|milligrams?|micrograms?|units?)"
)
_NAME_PREFIX = re.compile(
    r"(?:\b(?:take|takes|taking|took|taken|use|uses|using|tried|prescribed|continue|refill|called|allergic to"
    r"|(?:am|is|are|was|been|me|you|him|her|still|also|currently|only|just|stay|continue) on"
    r"|(?:mg|m g|milligrams?|units|dose|generic|course) of|started|stopped|increase|applying|gets?|getting"
    r"|receiving)(?: (?:some|a"
    rf"|the|my|your|his|her|that|also|daily|like|{DOSE}))* )$"
)
_NAME_SUFFIX = re.compile(rf" (?:{DOSE}|tablets?|pills?|inhaler|cream|gel|injections?|drops|patch)\b")
_DRUG_VOCABULARY = re.compile(
    r"\b(?:tak(?:e|es|en|ing)|took|prescri\w+|medic\w+|dos(?:e|age)|milligrams|mg|refill|on the|am on"
    r"|allerg\w+"
    r"|cream|gel|ointment|inhaler|tablets?|daily|a day"
    r"|reaction|helps?|helped|working|gave|started|stopped)\b"
)
_LIST_SEPARATOR = re.compile(r"(?: .*)? (?:and|or|plus|also)(?: (?:a|an|the|some|also))? | |(?: for .*) ")
_MEASUREMENT = re.compile(r" (?:levels?|saturations?|tests?|deficiency|resistance)\b")
_DRUG_KINDS = ("drugs", "drug_classes", "supplements")


def find_drugs(clause: Clause, terms: list[Term], is_list_expected: bool) -> list[Term]:
    """Return the drugs in `terms`, and the words outside `terms` that have a drug's shape and context.

    With `is_list_expected`, the clause answers a question about drugs, so it can be a bare list of names.
    """
    text = clause.text
    listed_drugs = {term.start: term for term in terms if term.kind in _DRUG_KINDS}
    drugs: list[Term] = []
    if not listed_drugs and not any(map(is_unknown_word, clause.words)):
        return drugs
    for word, start, follows_comma in clause.iterate_words():
        term, end = listed_drugs.get(start), start + len(word)
        if term and _MEASUREMENT.match(text, term.end):
            continue
        if term and term.kind != "supplements":
            drugs.append(term)
            continue
        if term is None and (
            not is_unknown_word(word)
            or any(other.start <= start < other.end for other in terms)
            or [word] in load_terms()["non_drugs"]
        ):
            continue
        is_in_name_position = bool(
            _NAME_PREFIX.search(text, max(start - 60, 0), start)
            or (term is None and _NAME_SUFFIX.match(text, end))
            or (drugs and _LIST_SEPARATOR.fullmatch(text, drugs[-1].end, start))
            or (is_list_expected and (start == 0 or follows_comma or len(clause.words) <= 4))
        )
        has_drug_vocabulary = is_list_expected or bool(_DRUG_VOCABULARY.search(text))
        if term:
            drugs += [term] if is_in_name_position else []
        elif compute_drug_name_logit(word) > MIN_NAME_LOGITS[is_in_name_position, has_drug_vocabulary]:
            drugs.append(Term(start, end, word, "unlisted"))
    return drugs


def is_drug_name(name: str) -> bool:
    is_listed = any(term.kind in _DRUG_KINDS for term in find_terms(name))
    return is_listed or not all(map(is_english_word, name.split()))
