"""Find the patient's and relatives' conditions, and symptoms that are past, hypothetical or another's."""

import re
from collections.abc import Iterator

from turnsense.dialogue import HistoryCategory, Status
from turnsense.tasks.attributes.spans import BODY_PART_WORDS
from turnsense.tasks.history.candidates import (
    HIGH_CONFIDENCE,
    MEDIUM_CONFIDENCE,
    NEGATION,
    Candidate,
    ClauseContext,
)
from turnsense.tasks.history.relatives import CARER, PETS, UNNAMED_RELATIVE
from turnsense.tasks.history.terms import (
    CONDITION_HEADS,
    Term,
    has_condition_suffix,
    is_english_word,
    load_terms,
)
from turnsense.text.clauses import Clause, create_word_set

PAST_SUFFIX = " (past)"
HYPOTHETICAL_SUFFIX = " (hypothetical)"
TOPIC_KEYWORDS = create_word_set(
    "medical health chronic conditions illnesses problems issues history diagnosed surgery surgeries "
    "operation operations hospitalised hospitalized hospitalisations hospitalizations fit healthy"
)
TOPIC = re.compile(
    r"\b(?:medical|health|chronic|other) (?:history|conditions?|problems?|issues?|illness(?:es)?)\b"
    r"|\b(?:diagnosed|(?<!doctor )surger(?:y|ies)|operations?|hospitali[sz]\w+|fit and well"
    r"|otherwise healthy)\b"
)
FAMILY_TOPIC_KEYWORDS = create_word_set("family parents siblings relatives")
FAMILY_TOPIC = re.compile(
    r"^(?!.*\bliv(?:e|ing) with\b).*\b(?:family\b(?! (?:doc|physician|practi|clinic))|parents|siblings"
    r"|relatives)"
)
# A patient's symptom belongs in the history only in a clause with one of these words, or about a relative.
SYMPTOM_KEYWORDS = create_word_set("if case might could used kid child young younger years year past growing")
_CONDITION_KINDS = ("chronic_conditions", "other_conditions")
_FAMILY_REFERENCE = re.compile(
    r"\b(?:family (?:\w+ )?history|(?:the|my|your?|our|his|her) family(?! doc| phys)|family members?"
    r"|runs? (?:in|on)"
    r"|(?:any|some)(?:body|one) (?:with|who|have|has|had))\b"
)
_HISTORY_CUE = re.compile(
    r"\b(?:history (?:\w+ ){0,2}(?:of|for|includes?)|diagnos(?:ed with|is of)|known(?! as)|status post"
    r"|treated for)\b"
)
_CHART_CUE = re.compile(
    r"\b(?:your|you (?:\w+ )?(?:have|are)(?: got)?|i (?:\w+ )?see|have here|year old .*with) $"
)
_DENIAL = re.compile(
    rf"{NEGATION.pattern}(?: (?:have|had|has|got|been|told|diagnosed|with|any|an?|known|family|history|of"
    r"|think|i|suffer|from|ever|prior|previous|like))*(?:(?: \w+){1,6} (?:or|nor))? $"
)
_PATIENT_CUE = re.compile(
    r"\b(?:(?:i|he|she) (?:\w+ ){0,3}(?:have|has|had|got|get|am|is|was|suffers? from)|my|his|her|for)"
    r"(?: (?:(?:a bit|kind|sort) of|(?!(?:of|about|to|with|from|at|in|because)\b)\w+)){0,8} $"
)
_RELATIVE_SYMPTOM_CUE = re.compile(r"\b(?:has|had|have|got|gets?|getting|is|was|were|of|experienc\w+)\b")
_COMPOUND_HEAD = re.compile(
    r" (?:\d+ )?(?:tests?|testing|swabs?|vaccin\w+|shots?|jabs?|screen\w*|pandemic|clinic|ward|patients?"
    r"|research|response|review|exacerbations?)\b"
)
_LIMITED_PERIOD = re.compile(r" (?:in a ?while|for years|since|between)\b")
_NOT_A_DIAGNOSIS = re.compile(
    r"\b(?:against|any other(?= (?:\w+ )?$)|exposures? to|contact with|hop(?:e|ing)|make sure|rule out"
    r"|prevent\w*|(?:check|test|screen)\w* for)\b"
)
_HYPOTHETICAL = re.compile(
    r"\b(?:if|could|can be|might|may|maybe|worried|worry|afraid|scared|concern\w*|wonder\w*|due for|risk"
    r"|in case"
    r"|think|thought|believe|likely|possib\w+|suspect|sounds like|consistent with|cause)\b"
)
_HYPOTHETICAL_SYMPTOM = re.compile(
    r"\b(?:(?:what|so|and|but) if|^if|in case) i (?:ever |do )?(?:get|start|develop|have"
    r"|notice)(?: \w+){0,2} $|\bi (?:might|could) (?:get|develop)(?: \w+){0,2} $"
)
_PAST = re.compile(
    r"\b(?:(?<!than i )(?<!as i )used to|as an? (?:kid|child|teen\w*|baby)"
    r"|when i was (?:a |an |young|little|pregnant|in )|years (?:ago|back)|last year|in the past$|growing up)"
)
_LIST_GAP = re.compile(r" ?(?:\w+ )?(?:(?:and|or|also|as well as|an?|some) )*")
_PRESUPPOSITION = re.compile(r"\byour (?:\w+ )?$|\b(?:other than|besides|apart from)\b(?!.*\bany\b)")
_QUESTION_CUE = re.compile(r"\b(?:any|ever|you have|you had|are you|(?:he|she) (?:have|had))\b")


def find_condition_terms(clause: Clause, listed_terms: list[Term]) -> list[Term]:
    """Return the conditions in `listed_terms`, and the phrases shaped like one, such as "liver disease"."""
    terms = [term for term in listed_terms if term.kind in _CONDITION_KINDS]
    previous_word = ""
    for word, start, follows_comma in clause.iterate_words():
        end = start + len(word)
        if word in CONDITION_HEADS and not follows_comma and _is_condition_modifier(previous_word):
            start -= len(previous_word) + 1
        elif not has_condition_suffix(word):
            previous_word = word
            continue
        previous_word, term = word, Term(start, end, clause.text[start:end].removesuffix("s"), "shape")
        if all(other.end - other.start < end - start for other in listed_terms if _has_overlap(term, other)):
            terms = [*(other for other in terms if not _has_overlap(term, other)), term]
    return terms


def can_have_history_symptom(context: ClauseContext) -> bool:
    if context.is_clinician:
        return False
    if any(relative for _, relative in context.subjects):
        return True
    return not SYMPTOM_KEYWORDS.isdisjoint(context.clause.word_set) and (
        "i" in context.clause.word_set and context.topic != "allergy"
    )


def find_conditions(context: ClauseContext, terms: list[Term], symptoms: list[Term]) -> Iterator[Candidate]:
    """Yield condition and family candidates. `symptoms` are concepts that are not the turn's findings."""
    text = context.text
    symptoms = [symptom for symptom in symptoms if not any(_has_overlap(symptom, term) for term in terms)]
    previous, previous_end = context.previous_candidate, 0
    for term in sorted(terms + symptoms):
        relative = _get_relative(context, term)
        category: HistoryCategory = "family" if relative else "condition"
        status = _get_status(context, term, relative)
        is_list_item = term.kind != "symptom" and _LIST_GAP.fullmatch(text, previous_end, term.start)
        if is_list_item and status is None and previous and previous.category == category:
            is_inherited = previous.status == "present" and not NEGATION.search(text, previous_end)
            if is_inherited and (previous_end or not (context.is_clinician or context.clause.is_question)):
                status = None if _COMPOUND_HEAD.match(text, term.end) else "present"
        previous = None
        if status is None or relative in PETS:
            continue
        name, key, suffix = text[term.start : term.end], term.key, ""
        if relative:
            name, key = f"{relative}: {name}", f"{relative}: {key}"
        elif status == "uncertain":
            key, suffix = key + HYPOTHETICAL_SUFFIX, HYPOTHETICAL_SUFFIX
        elif term.kind == "symptom":
            name, suffix = key, PAST_SUFFIX
        is_certain = term.kind in _CONDITION_KINDS and status != "uncertain"
        confidence = HIGH_CONFIDENCE if is_certain else MEDIUM_CONFIDENCE
        is_presupposed = context.is_open_question or _PRESUPPOSITION.search(text, 0, term.start)
        needs_answer = context.is_clinician_question and not is_presupposed
        previous = Candidate(category, key, name, status, *term[:2], confidence, needs_answer, suffix=suffix)
        previous_end = term.end
        yield previous


def _is_condition_modifier(word: str) -> bool:
    """Return whether `word` names an organ, a procedure or a person, as in "Addison disease"."""
    is_listed = word in BODY_PART_WORDS or [word] in load_terms()["condition_modifiers"]
    return is_listed or (len(word) > 3 and word.isalpha() and not is_english_word(word))


def _get_relative(context: ClauseContext, term: Term) -> str | None:
    text, relative = context.text, context.get_relative(term.start)
    has_family_reference = _FAMILY_REFERENCE.search(text)
    if relative and not (has_family_reference and len(context.subjects) == 1):
        return relative
    is_own = re.search(r"\b(?:i|my|you) (?!think|know|believe)", text[: term.start])
    is_before_reference = has_family_reference and " and " in text[term.end : has_family_reference.start()]
    if (has_family_reference and not (is_own and is_before_reference)) or (
        context.topic == "family" and not is_own
    ):
        # In "Breast cancer, my grandma had it", the relative follows the condition.
        later_relative = context.get_relative(len(text))
        is_dislocated = re.search(r"\b(?:it|that|in my \w+|on \w+ \w+ side(?: of the family)?)$", text)
        return later_relative if later_relative and is_dislocated else UNNAMED_RELATIVE
    return None


def _get_status(context: ClauseContext, term: Term, relative: str | None) -> Status | None:
    """Return the status of `term`, or None if the clause does not put it in the history."""
    text = context.text
    prefix = text[: term.start]
    if _COMPOUND_HEAD.match(text, term.end) or _NOT_A_DIAGNOSIS.search(prefix[-50:]):
        return None
    subject_start = max((start for start, _ in context.subjects if start <= term.start), default=0)
    is_negated = bool(NEGATION.search(text, max(term.start - 45, subject_start), term.start))
    # The negation can be about something else, or about a period only.
    if is_negated and (not _DENIAL.search(prefix[-80:]) or _LIMITED_PERIOD.match(text, term.end)):
        return None
    # "I think" qualifies the memory of a relative's diagnosis, and not the diagnosis.
    is_hypothetical = _HYPOTHETICAL.search(re.sub(r"i (?:think|believe)", "", prefix) if relative else prefix)
    if term.kind == "symptom":
        if is_negated or context.clause.is_question:
            return None
        if relative:
            has_cue = context.get_relative(term.start) not in (None, CARER) and _RELATIVE_SYMPTOM_CUE.search(
                prefix
            )
            return "present" if has_cue and not is_hypothetical else None
        if _HYPOTHETICAL_SYMPTOM.search(prefix):
            return "uncertain"
        return "present" if _PAST.search(text) else None
    if context.is_clinician:
        if is_hypothetical or not _is_stated_or_asked(context, term):
            return None
    elif is_hypothetical or context.clause.is_question:
        is_own_worry = is_hypothetical or re.search(r"\b(?:it|this|i)\b", prefix)
        return "uncertain" if is_own_worry and not (relative or is_negated) else None
    elif context.previous_text.endswith((" hoping", " make sure")) or not (
        relative
        or context.topic == "condition"
        or _PATIENT_CUE.search(prefix)
        or _HISTORY_CUE.search(prefix)
        or (is_negated and (context.previous_candidate or prefix == "but not "))
    ):
        return None
    return "absent" if is_negated else "present"


def _is_stated_or_asked(context: ClauseContext, term: Term) -> bool:
    """Return whether a clinician states `term` as history or asks about it, and does not just explain it."""
    prefix = context.text[: term.start]
    if context.is_open_question and not re.search(r"\byour?\b", prefix):
        return False
    if _HISTORY_CUE.search(prefix) or (context.get_relative(term.start) and " ha" in prefix):
        return True
    if term.kind == "chronic_conditions" and _CHART_CUE.search(prefix):
        return True
    is_closed_question = context.clause.is_question and not context.is_open_question
    is_definite = prefix.endswith((" the ", " this ", " that "))
    return is_closed_question and not is_definite and bool(_QUESTION_CUE.search(prefix))


def _has_overlap(first: Term, second: Term) -> bool:
    return first.start < second.end and second.start < first.end
