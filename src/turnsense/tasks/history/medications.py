"""Decide from the words around each drug name whether the patient takes the drug."""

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
    find_last_end,
)
from turnsense.tasks.history.drug_names import DOSE
from turnsense.tasks.history.terms import Term, find_terms
from turnsense.text.clauses import create_word_set

GENERAL_KEY = "medications"
RECENT_SUFFIX = " (recent use)"  # taken during this illness, so it is uncertain whether it still is
PAST_SUFFIX = " (past use)"
GENERAL_KEYWORDS = create_word_set("medication medications medicine medicines meds")
TOPIC_KEYWORDS = GENERAL_KEYWORDS | create_word_set(
    "vitamins pills tablets prescription prescriptions supplement supplements counter painkillers anything "
    "take taken taking on drugs"
)
TOPIC = re.compile(
    r"\b(?:medications?|medicines?|meds|vitamins|pills|tablets|prescriptions?|supplements?|over the counter"
    r"|painkillers|(?:tak(?:e|en|ing)|tried|on|us(?:e|ing)|given? (?:him|her)) anything"
    r"|what (?:\w+ ){1,4}(?:tak(?:e|en|ing)"
    r"|on$)|(?:prescription|other|any) drugs)\b"
)
_ADVERBS = r"(?:(?:still|also|only|just|currently|now|already|actually|usually|regularly) )*"
_CURRENT_USE = re.compile(
    r"\b(?:(?:are|were|been|i|we|who) prescribed|(?:i|we) (?:\w+ )?started|(?:switch|chang)(?:e"
    r"|ing)? you from"
    r"|compl(?:ia|ai)nt with|treating (?:\w+ ){1,4}with|have you (?:taking|using|down for)"
    r"|(?:is|are) (?:being |currently )?(?:treated|managed) with"
    rf"|doing (?:\w+ ){{0,4}}(?:with|on)|tolerating|since (?:\w+ ){{1,2}}(?:started|starting|began)"
    r"|been (?:on|taking|using)|maintained on"
    r"|(?:were|was|been) (?:put|started|placed) on|you are (?:getting|receiving)|year old (?:\w+ ){0,3}on"
    r"|(?:review|confirm|over) your (?:\w+ )?medic\w+|discharged on|for your \w+(?: \w+)? you take"
    rf")\b|\b(?:you|he|she|patient) {_ADVERBS}(?:(?:is|are"
    rf"|have been|has been|is been) {_ADVERBS}(?:on|taking|using|receiving|getting)|takes|uses|gets)\b"
    r"|(?:^|\b(?:and|so|said|like"
    r"|see|says?|that) )you (?:(?:still|also|only|do) )?(?:take|use)\b|(?<!will )(?<!to )(?<!us )\b(?:have"
    r"|has|had|got) (?:you|him|her) (?:\w+ )?on\b|(?<!will )(?<!to )(?<!us )(?<!can )(?<!and )\b(?:put"
    r"|started|placed) (?:you|him|her) on\b|\b(?:medications?|meds) (?:\w+ )?(?:includes?|are|is)\b"
    r"|\b(?:well|good|controlled|stable) (?:on|with)\b|\b(?:currently|still) (?:on|taking)\b"
)
_CONTINUATION = re.compile(
    r"\bkeep (?:the|that)\b|"
    r"\b(?:continu(?:e|ing)|keep (?:on )?(?:taking|using|going with|up with)|(?:keep|leave) (?:\w+ ){1,2}on"
    r"|stay(?:ing)? on|remain on|stick with|refills?|renew|(?:increas|decreas|reduc|lower|doubl|adjust"
    r"|discontinu|taper|wean|(?<=to )up)(?:e|ed|ing)?(?= (?:the|your|that|his|her)\b)|(?:stop"
    r"|hold)(?= (?:taking )?(?:the|your"
    r"|that)\b)|(?:go|going) (?:up|down) on|leave the|finish the|stay with|keep up|bump up|cut back on)\b"
)
_PRESCRIPTION = re.compile(
    r"\b(?:prescribe|prescribing|prescription(?! refill)|give|giving|start|starting|add|adding|order|write"
    r"|switch|try|recommend|suggest|consider|avoid|begin|initiate|inject|send|sending|call in|let us do"
    r"|(?:put|get|place) (?:you|him|her)"
    r"|instead)\b"
)
_MODAL = re.compile(
    r"\b(?:will|going to|want|would|can|could|should|may|might|if|let us|need to|to (?:take|use)"
    r"|have you take|in case)\b"
)
_PAST_USE = re.compile(
    r"\b(?:took|taken|tried(?: \w+)? (?:taking|using|applying)|tried|try|had|used|gave|given|we put on"
    r"|applied"
    r"|(?:was|were) (?:\w+ )?(?:taking|using)|did (?:you )?(?:take|use))\b"
)
_DISTANT_TIME = re.compile(
    r"\b(?:before(?! (?:bed|\w+ing|i|he|she|you|we)\b)|in the past(?! \w* ?(?:day|week|month|few|couple))"
    r"|previously|ever|(?:years?|months) (?:ago|back)|last (?:time|year)|(?:at|that) that time|back then"
    r"|as a (?:kid|child)|when i was|history of)\b"
)
# The use that a cue in the patient's words shows. A "recent" use is past if the clause has a distant time.
_PATIENT_CUES = {
    "stopped": re.compile(
        r"\b(?:stopped|finished|completed|quit|discontinued|no longer|used to|(?:came|come|got|went|am|me"
        r"|been) off|was on|(?:switched|changed) (?:\w+ )?from)(?: (?:taking|using|take|use|be on|giving))?\b"
    ),
    "denied": re.compile(
        r"\b(?:not|never) (?!(?:been|always) )(?:\w+ )?(?:take|taking|taken|took|tried|on|use|using|started"
        r"|(?:\w+ )?prescribed)\b|\b(?:avoid|refused|declined)\b"
    ),
    "irregular": re.compile(
        r"\b(?:not (?:been|always) (?:\w+ )?(?:taking|take|using)|ran out|run out|supposed to (?:take"
        r"|be on))\b"
    ),
    "recent": _PAST_USE,
    "current": re.compile(
        r"\b(?:take|takes|taking|use|uses|using|applying|giving|prescribed|started|refill|(?:am|is|are|been"
        r"|me"
        r"|him|her|still|just|also|currently|only|back) on|(?:switched|changed) .*to|apart from|other than"
        r"|besides|except"
        r"|have (?:got )?(?:an?|some|my)(?= \w*$))\b"
    ),
}
_PATIENT_MODAL = re.compile(
    r"\b(?:will(?! (?:sometimes|usually|occasionally|often))|going to|wants?|can|could|should|might|if|do i"
    r"|need to|about(?= (?:the )?$|\w+ing)|wondering|recommended|suggested|heard of(?= $)|telling me)\b"
)
_HABIT = re.compile(
    r"(?<!if )(?<!do )(?<!should )(?<!can )\bi (?:also |still )?(?:take|use|am on|am taking)\b"
    r"|\b(?:sometimes|usually|occasionally) (?:i )?will\b"
)
_USE_AFTER_NAME = re.compile(
    r" (?:\w+ )?(?:that |which )?(?:i|you|he|she) (?:takes?|uses?|(?:am|is|are|\w+ been) (?:on|taking))\b"
)
_UNCHANGED = re.compile(r"\bno changes? to\b|\bnot (?:going to )?(?:chang|stop|adjust)\w*")
_EXCEPTION = re.compile(r"\b(?:except(?: for)?|but not) (?:the |your )?$")
_GIVEN_EARLIER = re.compile(r"\b(?:(?:gave|(?:have|has|were|was|been) given)|(?:you|he|she) took)\b")
_NOT_IN_USE = re.compile(r"\b(?:are|is) (?:not|no longer) (?:on|taking|using) (?:the |your |any )?$")
_OFFER = re.compile(r"\b(?:about|heard|know|familiar|ever|okay with|interested|open to|like)\b")
_EFFECT_AFTER_NAME = re.compile(r" (?:is|has been|seems to be) (?:\w+ )?(?:working|helping|controlling)\b")
_LIST_PREFIX = re.compile(r"(?:(?:and|or|also|then|plus|as well as|an?|the|some|your|it is called) )*")
_COMMENT = re.compile(r"\b(?:is|was|will|would|can|may|should|not)\b")
_DOSE_AFTER_NAME = re.compile(rf" {DOSE}")
_PRONOUN_USE = re.compile(
    r"\b(?:i|he|she) (?:(?:am|is|have|has|been|still|also|started) )*(?:take|takes|taking|use|uses|using)"
    r" (?:it|them|that|those)\b"
)
_CHART = re.compile(r"\b(?:i see|chart|list(?:s|ed)?|records?|confirm|says|have here|on file)\b")
_PRONOUN_STOP = re.compile(
    r"\b(?:(?:stopped|quit|came off|no longer take)(?: taking| using)? (?:it|that|them|those)"
    r"|not (?:take|taking|on|use) (?:it|that|them|those) any ?more)\b"
)
_GENERAL_TERM = re.compile(
    r"\b(?:any|no) (?:(?!other)\w+ ){0,2}(?:medications?|medicines?|meds)\b(?! allerg| for| that| to)"
)


def find_medications(context: ClauseContext, drugs: list[Term]) -> Iterator[Candidate]:
    """Yield a candidate for each of `drugs` whose use the clause states, denies, asks about or proposes."""
    text = context.text
    classify = _classify_clinician_mention if context.is_clinician else _classify_patient_mention
    previous = context.previous_candidate
    for drug in drugs:
        if context.get_relative(drug.start):
            continue
        confidence = MEDIUM_CONFIDENCE if drug.kind in ("unlisted", "drug_classes") else HIGH_CONFIDENCE
        candidate = Candidate(
            "medication", drug.key, text[drug.start : drug.end], None, *drug[:2], confidence
        )
        is_list_item = _LIST_PREFIX.fullmatch(text, 0, drugs[0].start) and not context.clause.is_question
        # A list continues after a full stop, unless the clause is a comment on its drug.
        is_list_item = is_list_item and not _COMMENT.search(text, drug.end)
        if is_list_item and previous and previous.category == "medication" and previous.key != GENERAL_KEY:
            yield candidate._replace(
                status=previous.status, needs_answer=previous.needs_answer, suffix=previous.suffix
            )
        elif classified_candidate := classify(context, candidate):
            yield classified_candidate
    if not drugs and (match := _GENERAL_TERM.search(text)) and not context.get_relative(match.start()):
        if (
            re.search(r"\b(?:tried|taken|allerg|react|new|chang|did|were)", text)
            or context.topic == "allergy"
        ):
            return
        candidate = Candidate("medication", GENERAL_KEY, GENERAL_KEY, None, *match.span())
        if context.is_clinician_question:
            yield candidate._replace(needs_answer=True)
        elif re.search(r"\bno \w+$|\bnot (?:\w+ )?(?:on|take|taking) any \w+$", text[: match.end()]):
            yield candidate._replace(status="absent")


def get_pronoun_status(text: str) -> Status | None:
    """Return the status that `text`, such as "I stopped it", gives the drug that was named last."""
    if _PRONOUN_STOP.search(text):
        return "absent"
    return "present" if _PRONOUN_USE.search(text) and not _MODAL.search(text) else None


def _mark_earlier_use(context: ClauseContext, candidate: Candidate) -> Candidate:
    """Return `candidate` as a use during this illness or, with a distant time nearby, as a past use."""
    if any(map(_DISTANT_TIME.search, (context.text, context.previous_text, context.question))):
        return candidate._replace(status="absent", confidence=MEDIUM_CONFIDENCE, suffix=PAST_SUFFIX)
    return candidate._replace(status="uncertain", confidence=MEDIUM_CONFIDENCE, suffix=RECENT_SUFFIX)


def _classify_clinician_mention(context: ClauseContext, candidate: Candidate) -> Candidate | None:
    text, prefix = context.text, context.text[: candidate.start]
    in_use = candidate._replace(status="present")
    prescription_end = find_last_end(_PRESCRIPTION, prefix)
    is_negated = NEGATION.search(prefix[-30:]) and not _UNCHANGED.search(prefix)
    if _NOT_IN_USE.search(prefix) and not context.clause.is_question and not _MODAL.search(prefix):
        return candidate._replace(status="absent", confidence=MEDIUM_CONFIDENCE)
    if re.search(r"\b(?:switch|chang)\w* .* to $", prefix):
        return candidate
    if not is_negated and find_last_end(_CONTINUATION, prefix) > prescription_end:
        if _EXCEPTION.search(prefix):
            return candidate._replace(status="absent", confidence=MEDIUM_CONFIDENCE, suffix=PAST_SUFFIX)
        return in_use
    if re.search(r"\b(?:other than|besides|apart from) (?:the )?$", prefix) and prescription_end < 0:
        return in_use._replace(confidence=MEDIUM_CONFIDENCE)
    current_use_end = find_last_end(_CURRENT_USE, prefix)
    proposal_end = max(prescription_end, find_last_end(_MODAL, prefix))
    is_conditional = re.search(
        r"\b(?:if|while|once|when|want|sure)\b", prefix[max(current_use_end - 30, 0) :]
    )
    is_closed_question = context.clause.is_question and not context.is_open_question
    if current_use_end > proposal_end and not is_conditional and not is_negated:
        is_asked = re.search(r"\b(?:did|any|(?:have you|has he|has she) (?:\w+ )?been)\b", prefix)
        if is_asked and is_closed_question and _DISTANT_TIME.search(text):
            return _mark_earlier_use(context, candidate)._replace(needs_answer=True)
        return in_use._replace(
            needs_answer=bool(is_asked and not context.is_open_question and "your " not in prefix)
        )
    if is_closed_question and (proposal_end < 0 or re.search(r"\bdid you try\b", prefix)):
        if _PAST_USE.search(prefix) and not prefix.endswith("your "):
            return _mark_earlier_use(context, candidate)._replace(needs_answer=True)
        if re.search(r"\b(?:still|your|been)\b", prefix):
            return in_use._replace(needs_answer=not prefix.endswith("your "))
        is_echo = context.topic == "medication" and len(context.clause.words) <= 4
        if is_echo or re.search(r"\b(?:take|taking|on|use|using)\b", prefix):
            return in_use._replace(needs_answer=True)
    if prescription_end >= 0 or is_negated:
        return candidate if proposal_end >= 0 else None
    is_earlier = _PAST_USE.search(prefix) or re.search(r"\b(?:finish|complet|stopp)\w+", prefix)
    if not is_earlier and _is_presupposed(context, candidate, proposal_end >= 0 or bool(is_conditional)):
        return in_use._replace(confidence=min(candidate.confidence, MEDIUM_CONFIDENCE))
    if proposal_end >= 0:
        return candidate
    if _GIVEN_EARLIER.search(prefix) and not context.clause.is_question:
        return _mark_earlier_use(context, candidate)
    # With no cue at all, the drug is in use if the patient confirms it.
    is_confirmable = context.topic == "medication" or (is_closed_question and not _OFFER.search(prefix))
    if is_confirmable and not (is_earlier or _MODAL.search(text)):
        has_dose = _DOSE_AFTER_NAME.match(text, candidate.end)
        return in_use._replace(
            needs_answer=True, confidence=MEDIUM_CONFIDENCE if has_dose else LOW_CONFIDENCE
        )
    return None


def _is_presupposed(context: ClauseContext, candidate: Candidate, is_modal: bool) -> bool:
    """Return whether a clinician presupposes the drug ("how is your inhaler") or reads it from the chart."""
    text, prefix = context.text, context.text[: candidate.start]
    is_own = re.search(r"\b(?:your|his|her) (?:(?:dose|dosage) of )?$", prefix)
    if is_own or _USE_AFTER_NAME.match(text, candidate.end):
        return True
    return not is_modal and bool(
        _EFFECT_AFTER_NAME.match(text, candidate.end)
        or (_CHART.search(f"{context.previous_text} {text}") and not _MODAL.search(text))
        or (
            context.clause.is_question
            and re.search(r"\b(?:the|that) $|\bhow (?:is|are|has|a?bout) $", prefix)
        )
        or (context.is_open_question and re.search(r"\b(?:take|taking|on|use|using)\b", text))
    )


def _classify_patient_mention(context: ClauseContext, candidate: Candidate) -> Candidate | None:
    text = context.text
    prefix, suffix = text[: candidate.start], text[candidate.end :]
    is_own = re.search(r"\bmy (?:\w+ and )?$|\bnot (?:\w+ ){1,3}without $", prefix) or _USE_AFTER_NAME.match(
        suffix
    )
    is_hypothetical = _PATIENT_MODAL.search(prefix) and not (is_own or _HABIT.search(prefix))
    is_list_answer = context.topic == "medication" and not _PAST_USE.search(context.question)
    if is_hypothetical or (context.clause.is_question and not (is_list_answer and len(prefix.split()) <= 1)):
        return None
    use = "denied" if re.search(r"\b(?:not|no|instead of)(?: the)? $", prefix) else _get_cue(prefix)
    if is_own and (use in (None, "recent") or re.search(r"\bdid not\b", prefix)):
        use = "current"
    if use is None and context.topic != "medication" and _MODAL.search(suffix):
        return None
    if use is None and _LIST_PREFIX.fullmatch(prefix):
        use = _get_cue(context.previous_text)
    if use is None and re.search(r"\b(?:no|not)\b", prefix[-20:]):
        use = "denied"
    elif use is None and context.topic == "medication":
        use = "current" if is_list_answer else "recent"
    elif use is None and any(term.kind == "drugs" for term in find_terms(candidate.text)):
        is_past = re.search(r"\b(?:did|was|made|(?!need|call)\w+ed)\b", text)
        use = "recent" if is_past else "current"
        candidate = candidate._replace(confidence=MEDIUM_CONFIDENCE)
    if use == "recent" and is_list_answer and re.search(r"\b(?:gave|given)\b", prefix):
        use = "current"  # as in "My doctor gave me ..."
    if use == "recent" or (
        use == "current"
        and re.search(r"\b(?:previously|was) prescribed\b", prefix)
        and _DISTANT_TIME.search(text)
    ):
        return _mark_earlier_use(context, candidate)
    if use in ("stopped", "denied"):
        is_stopped = use == "stopped" or re.search(r"\bany ?more\b", suffix)
        return candidate._replace(
            status="absent", is_correction=True, suffix=PAST_SUFFIX if is_stopped else ""
        )
    if use == "irregular":
        return candidate._replace(status="uncertain", confidence=LOW_CONFIDENCE)
    return candidate._replace(status="present") if use else None


def _get_cue(prefix: str) -> str | None:
    """Return the use of the cue that ends last in `prefix`. Of two that end together, the longer wins."""
    cue_ends = {use: find_last_end(pattern, prefix) for use, pattern in _PATIENT_CUES.items()}
    use = max(cue_ends, key=cue_ends.__getitem__)
    return use if cue_ends[use] >= 0 else None
