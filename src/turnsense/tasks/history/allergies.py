"""Find the allergies that a clause states, denies or asks about."""

import re
from collections.abc import Iterator

from turnsense.dialogue import Status
from turnsense.tasks.history.candidates import (
    HIGH_CONFIDENCE,
    LOW_CONFIDENCE,
    MEDIUM_CONFIDENCE,
    NEGATION,
    Candidate,
    ClauseContext,
)
from turnsense.tasks.history.terms import Term
from turnsense.text.clauses import create_word_set
from turnsense.text.interview import get_answer_status

GENERAL_KEY = "allergies"
GENERAL_DRUG_KEY = "drug allergies"
TOPIC_KEYWORDS = create_word_set("allergy allergies allergic allergen allergens reaction reactions reacted")
KEYWORDS = TOPIC_KEYWORDS | {"nkda"}
TOPIC = re.compile(
    r"(?<!for )(?<!for your )\b(?:allerg\w+)\b(?! (?:medic|pill|shot|test))|\breact(?:ed|ions?) (?:\w+ )?to\b"
)
_OBJECT_CUE = re.compile(
    r"\b(?:allergic(?: reactions?)?|allerg(?:y|ies)|reactions?|intoleran(?:t|ce)|sensitivity"
    r"|anaphylaxis) (?:to|besides|other than|apart from|except(?: for)?|includes?|(?:was |is )?(?:due to"
    r"|caused by|from)|is|are)\b|\b(?:can not (?:take|have|tolerate)|do(?:es)? not tolerate)\b|^allergies\b"
)
_REACTIONS = (
    r"(?:hives|rash|itch\w*|anaphyla\w+|swell\w*|swelled|break out|broke out|breaks? me out|throat clos\w+)"
)
_REACTION = re.compile(rf"\b{_REACTIONS}\b")
_SUBJECT_CUE = re.compile(
    r" (?:\w+ )?(?:allerg(?:y|ies)|intoleran(?:t|ce))\b| (?:\w+ ){0,2}(?:gives?|gave|makes?|made|causes?"
    rf"|caused) (?:\w+ ){{0,4}}{_REACTIONS}\b"
)
_REACTION_PREFIX = re.compile(
    rf"\b{_REACTIONS} (?:\w+ ){{0,3}}(?:from|with the|(?:when|if|whenever) (?:i|you|he|she) (?:take"
    r"|eat)s?)(?: the)? $"
)
_HEDGE = re.compile(r"\b(?:might|may|maybe|possibly|could be|not sure|probably|wonder\w*)\b")
# A statement about nobody in particular, by whether the clinician makes it.
_GENERAL_STATEMENT = {
    True: re.compile(r"\b(?:(?<!know )(?<!ask )if|in case|people|patients|(?:and|then) you get)\b"),
    False: re.compile(r"\b(?:people|you (?:can )?(?:get|become))\b"),
}
_DRUG_WORD = re.compile(r"\b(?:drugs?|medications?|medicines?|meds|medical)\b")
_LIST_WORDS = create_word_set("and or a an the some also just only both like certain most all as well")
_NON_ALLERGENS = create_word_set(
    "anything any nothing something things thing stuff it that this them those these what which i you he "
    "she we they my your me is are was so but because when if since though for in on at of to with from "
    "too yeah no not drug drugs medication medications medicine medicines meds food foods one few couple "
    "other else environment environmental correct true lot lots bunch kind sort type sorry pardon there "
    "none never either actually really okay right now pretty very bad worse acting up do does have has "
    "had gives makes"
)


def find_allergies(
    context: ClauseContext, drugs: list[Term], listed_terms: list[Term]
) -> Iterator[Candidate]:
    """Yield the allergy candidates of a clause that has the drug names `drugs` and `listed_terms`."""
    text = context.text
    terms = sorted([*drugs, *(term for term in listed_terms if term.kind == "allergens")])
    if not terms and context.topic != "allergy" and KEYWORDS.isdisjoint(context.clause.word_set):
        return
    if context.get_relative(len(text)) or _GENERAL_STATEMENT[context.is_clinician].search(text):
        return
    confidence_by_term: dict[Term, float] = {}
    for cue in _OBJECT_CUE.finditer(text):
        is_explicit = "allerg" in cue[0] or context.topic == "allergy"
        if " not " in cue[0] and context.is_clinician:
            continue
        for term in _read_list(
            context, cue.end() + 1, terms, allows_unlisted=bool(re.match(r"allerg.* to", cue[0]))
        ):
            confidence_by_term[term] = HIGH_CONFIDENCE if is_explicit else LOW_CONFIDENCE
    for term in terms:
        is_seasonal = term.key.endswith(" allergies") and not re.match(r" season", text[term.end :])
        if is_seasonal or (
            (suffix := _SUBJECT_CUE.match(text, term.end)) and not re.search(r"\bfor\b", suffix[0])
        ):
            confidence_by_term.setdefault(term, HIGH_CONFIDENCE)
        elif (term in drugs and _REACTION_PREFIX.search(text[: term.start])) or (
            context.topic == "allergy" and _is_bare_mention(context, term)
        ):
            confidence_by_term.setdefault(term, MEDIUM_CONFIDENCE)
        elif term in drugs and re.search(r"what happens (?:when|if) you (?:take|have) $", text[: term.start]):
            yield Candidate(
                "allergy",
                term.key,
                text[term.start : term.end],
                "present",
                term.start,
                term.end,
                LOW_CONFIDENCE,
                True,
            )
    if not (confidence_by_term or terms) and (start := _find_short_answer(context)) is not None:
        confidence_by_term = dict.fromkeys(
            _read_list(context, start, [], allows_unlisted=True), LOW_CONFIDENCE
        )
    for term, confidence in confidence_by_term.items():
        prefix = text[: term.start]
        is_presupposed = re.search(r"\b(?:besides|other than|apart from|except|you said|mentioned)\b", prefix)
        is_hedged = _HEDGE.search(prefix) or context.previous_text.endswith("maybe")
        status: Status = "uncertain" if is_hedged else "present"
        negation_scope = re.split(r"\b(?:because|and|so)\b(?= (?:\w+ ){0,3}(?:allerg|react))", prefix)[-1]
        if NEGATION.search(re.sub(r"can not|not tolerate", "", negation_scope)) and not is_presupposed:
            status = "absent"
        is_asked = context.is_clinician_question and not is_presupposed
        needs_answer = is_asked and not re.search(
            r"(?<!do )\byou (?:are|have) (?!any)(?:\w+ )?allerg", prefix
        )
        yield Candidate(
            "allergy",
            term.key,
            text[term.start : term.end],
            status,
            term.start,
            term.end,
            confidence,
            needs_answer,
        )
    if not confidence_by_term:
        yield from _find_general_denial(context)


def is_reaction(text: str) -> bool:
    """Return whether `text` describes an allergic reaction."""
    return bool(_REACTION.search(text))


def _find_general_denial(context: ClauseContext) -> Iterator[Candidate]:
    text = context.text
    match = TOPIC.search(text) or re.search(r"\bnkda\b", text)
    if not match or re.search(r"\b(?:other|else|food|environmental|seasonal)\b", text[: match.end() + 20]):
        return
    key = (
        GENERAL_DRUG_KEY
        if _DRUG_WORD.search(text[max(match.start() - 15, 0) :]) or match[0] == "nkda"
        else GENERAL_KEY
    )
    candidate = Candidate("allergy", key, key, None, *match.span())
    if match[0] == "nkda" or NEGATION.search(text[max(match.start() - 30, 0) : match.start()]):
        yield candidate._replace(status="absent", needs_answer=context.is_clinician_question)
    elif context.is_clinician_question:
        yield candidate._replace(needs_answer=True)


def _find_short_answer(context: ClauseContext) -> int | None:
    """Return the offset of the list in an answer such as "Yes, to melon", or None for any other clause."""
    if context.topic != "allergy" or context.is_clinician or context.clause.is_question:
        return None
    match = re.fullmatch(r"(?P<prefix>(?:(?:just|only|to) )*)\w+(?: (?:and )?\w+)?", context.text)
    if not match or get_answer_status(context.clause):
        return None
    is_answer = context.previous_text in ("yes", "yeah", "yep") or match["prefix"]
    return match.end("prefix") if is_answer or re.search(r"\bwhat .*allergic to", context.question) else None


def _is_bare_mention(context: ClauseContext, term: Term) -> bool:
    """Return whether `term`, in an exchange about allergies, is the allergen and not a treatment."""
    prefix = context.text[: term.start]
    if re.search(
        r"\b(?:tak(?:e|es|ing)|us(?:e|ing)|am on|around|carry|have an?|tolerat\w+|give|prescrib\w+)\b", prefix
    ):
        return False
    if re.search(r"\b(?:took|taken|yesterday|for (?:it|that|them|my))\b", context.text):
        return False
    if context.is_clinician:
        return context.clause.is_question and len(context.clause.words) <= 6
    return not re.search(r"\b(?:helps?|works?|fine|okay)\b", context.text[term.end :])


def _read_list(
    context: ClauseContext, start: int, terms: list[Term], allows_unlisted: bool
) -> Iterator[Term]:
    """Yield the items of the list that begins at offset `start`, up to the first word that cannot be one."""
    is_item_expected, term_end = True, 0
    unlisted_term: Term | None = None
    for word, offset, follows_comma in context.clause.iterate_words():
        if offset < max(start, term_end):
            continue
        term = next((term for term in terms if term.start == offset), None)
        is_content_word = term is None and word not in _LIST_WORDS and word not in _NON_ALLERGENS
        end = offset + len(word)
        if unlisted_term and is_content_word and not follows_comma and " " not in unlisted_term.key:
            unlisted_term = unlisted_term._replace(end=end, key=f"{unlisted_term.key} {word}")
            continue
        if unlisted_term and (term is None or follows_comma):  # otherwise it is a modifier of `term`
            yield unlisted_term
        unlisted_term = None
        if term:
            yield term
            is_item_expected, term_end = False, term.end
        elif word in _LIST_WORDS:
            is_item_expected = True
        elif not is_content_word:
            if not _DRUG_WORD.fullmatch(word):
                return
        elif allows_unlisted and (is_item_expected or follows_comma):
            unlisted_term, is_item_expected = Term(offset, end, word, "unlisted"), False
    if unlisted_term:
        yield unlisted_term
