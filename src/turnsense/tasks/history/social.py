"""Find the patient's use of tobacco, alcohol and recreational drugs, occupation and household."""

import re
from collections.abc import Iterator

from turnsense.dialogue import Status
from turnsense.tasks.history.candidates import (
    HIGH_CONFIDENCE,
    MEDIUM_CONFIDENCE,
    NEGATION,
    Candidate,
    ClauseContext,
)
from turnsense.tasks.history.relatives import PETS, RELATIVE_WORDS
from turnsense.text.clauses import NUMBER_PATTERN, create_word_set

DRUGS_KEY = "recreational drugs"
FORMER_SUFFIX = ": former use"
_CANNABIS = (
    r"(?:marijuana|cannabis|weed|(?:(?<=smoke )|(?<=use )|(?<=smoked ))pot|edibles?|(?<=smoke a )joint)"
)
# The words of which a clause needs one, and the pattern, by substance.
_SUBSTANCES = {
    "smoking": (
        create_word_set(
            "smoke smokes smoked smoking smoker cigarette cigarettes tobacco cigar cigars nonsmoker"
        ),
        r"(?<!hand )(?<!secondhand )(?<!the )(?<!with )(?:smok(?:e|es|ed|ing|er)"
        r"(?! (?:\w+ ){0,2}(?:marijuana|cannabis|weed|pot|joint))|cigarettes?|tobacco|cigars?|nonsmoker)",
    ),
    "vaping": (create_word_set("vape vapes vaping"), r"vap(?:e|es|ing)"),
    "alcohol": (
        create_word_set(
            "alcohol beer beers wine liquor whisky whiskey vodka drinker drink drinking pint pints"
        ),
        r"alcohol|beers?|wine|liquor|whiske?y|vodka|drinker|pints?(?! of (?:water|milk))"
        r"|(?<!eat and )(?<!eat or )(?<!able to )(?<!hard to )drink(?=$| (?:or|and|at all|much$|socially"
        r"|occasionally|sometimes|(?:very )?rarely|(?:like )?on (?:the )?weekends?|a (?:little|bit|lot)$)\b)"
        r"|(?:(?<=quit )|(?<=stopped ))drinking$",
    ),
    "cannabis": (create_word_set("marijuana cannabis weed pot edible edibles joint"), _CANNABIS),
    DRUGS_KEY: (
        create_word_set("drug drugs substance substances cocaine heroin meth methamphetamine ecstasy"),
        r"(?:recreational|illicit|illegal|street|hard|iv) (?:\w+ )?(?:drugs?|substances?)|other substances"
        r"|(?:do|use|used|using) (?:any )?drugs|drug use|cocaine|heroin|meth|methamphetamine|ecstasy",
    ),
}
_SUBSTANCE_PATTERNS = {key: re.compile(rf"\b(?:{pattern})\b") for key, (_, pattern) in _SUBSTANCES.items()}
KEYWORDS = create_word_set("work working living job occupation live retired unemployed").union(
    *(keywords for keywords, _ in _SUBSTANCES.values())
)
TOPIC = re.compile(
    rf"\b(?:{'|'.join(pattern for _, pattern in _SUBSTANCES.values())}|for (?:work|a living)"
    r"|you work(?:ing)?$"
    r"|your (?:job|occupation)|live with|living situation)\b"
)
_QUANTITY = (
    rf"(?:half an?|a half|a couple(?: of)?|a few|an?|{NUMBER_PATTERN})"
    r"(?: (?:packs?|cigarettes?|cigars?|drinks?|beers?|glass(?:es)?|bottles?|pints?|units?))?(?: and a half)?"
)
_AMOUNT = re.compile(
    rf"\b{_QUANTITY}(?: (?:to|or) {_QUANTITY})?(?: of \w+)? (?:a|per|every|each) (?:day|night|week|weekend"
    r"|month)\b"
)
_FORMER_USE = re.compile(
    r"\b(?:(?<!as i )(?<!than i )used to(?=$| (?:smoke|drink|use|do|chew|vape|party|be an?|a long|but)\b)"
    r"(?!.*\b(?:more|less)\b)|(?<!to )(?<!not )(?:quit|stopped)|gave up|given up|former|ex|no longer"
    r"|any ?more)\b"
)
_ADVICE = re.compile(
    r"\b(?:if|should|avoid|recommend|want|need|can|try|trying|going to|anyone|anybody|around|exposed|exposure"
    r"|treatment for)\b"
)
_USE_VERB = re.compile(
    r"\b(?:i|we|he|she) (?:\w+ ){0,4}(?:smoke|drink|vape|have|use|take|do|am|enjoy|like)s?\b"
)
_PAST_TENSE = re.compile(r"\b(?:smoked|drank|was|had|used|took|did|tried|that time)\b")
_MODERATION = re.compile(r"\bnot (?:\w+ ){1,3}(?:much|often|a lot|that|heavily|regularly|every|daily)\b")
_EXCESS = re.compile(r"\b(?:abuse|heavy|heavily|excess\w*|problems? with|too much)\b")
_COMMENT = re.compile(r"\b(?:is|are|was|has|makes|tastes?)\b")  # as in "Smoking is disgusting"
_NOUN_PHRASE = (
    r"(?P<name>(?:(?!(?:at|in|for|and|so|but|with|right|now|on|of|i|yeah|bit|little|lot|sir|maam|doctor$"
    r"|actually|currently|here|there)\b)\w+ ?){1,3})"
)
_OCCUPATION = re.compile(
    rf"\bi (?:\w+ )?work(?:ing)? as an? {_NOUN_PHRASE}|\bi am (?:\w+ )?(?P<state>retired|unemployed)\b"
)
_OCCUPATION_ANSWER = re.compile(rf"\bi am an? (?!smoker|drinker){_NOUN_PHRASE}")
_WORK_QUESTION = re.compile(r"\b(?:work|working|living|job|occupation)\b")
_HOUSEHOLD = re.compile(r"\bi (?:\w+ )?live (?:\w+ ){0,5}?(?:(?P<alone>alone|by myself|on my own)\b|with )")
_MAX_HOUSEMATE_GAP = 5  # words between two members of a household


def find_social_history(context: ClauseContext) -> Iterator[Candidate]:
    text, words = context.text, context.clause.word_set
    if context.clause.is_question and not context.is_clinician:
        return
    yield from _find_substance_use(context)
    if context.is_clinician or "i" not in words or context.get_relative(text.find("i ")):
        return
    match = _OCCUPATION.search(text) or (
        _WORK_QUESTION.search(context.question) and _OCCUPATION_ANSWER.search(text)
    )
    if match:
        occupation = (match["name"] or match["state"]).strip()
        yield Candidate("social", "occupation", f"occupation: {occupation}", "present", *match.span())
    if "live" in words and (match := _HOUSEHOLD.search(text)) and not NEGATION.search(match[0]):
        housemates = "" if match["alone"] else _read_housemates(text[match.end() :])
        if housemates or match["alone"]:
            name = re.sub(r"\b(?:my|our|just) ", "", f"with {housemates}") if housemates else "alone"
            end = match.end() + len(housemates)
            yield Candidate("social", "household", f"lives {name}", "present", match.start(), end)


def _read_housemates(text: str) -> str:
    """Return the prefix of `text` that is a list of people."""
    words, end = text.split(), 0
    for index, word in enumerate(words):
        if index - end > _MAX_HOUSEMATE_GAP or word in ("in", "at", "who", "i", "we"):
            break
        if (word in RELATIVE_WORDS and word not in PETS) or word == "family":
            end = index + 1
    return " ".join(words[:end])


def _find_substance_use(context: ClauseContext) -> Iterator[Candidate]:
    text = context.text
    matches = {
        key: match
        for key, (keywords, _) in _SUBSTANCES.items()
        if not keywords.isdisjoint(context.clause.word_set)
        and (match := _SUBSTANCE_PATTERNS[key].search(text))
    }
    if context.is_clinician:
        for key, match in matches.items():
            if candidate := _classify_clinician_mention(context, key, match):
                yield candidate
        return
    if (
        not matches
        and len(context.clause.words) > 1
        and (detail := _AMOUNT.search(text) or _FORMER_USE.search(text))
    ):
        # An answer such as "Ten a day" or "I quit" is about the substance in the question.
        asked_keys = [key for key, pattern in _SUBSTANCE_PATTERNS.items() if pattern.search(context.question)]
        if "drink" in text:
            asked_keys = [key for key in asked_keys if key == "alcohol"]
        matches = dict.fromkeys(asked_keys if len(asked_keys) == 1 else (), detail)
    # After a question about cannabis, "I smoke at parties" is about cannabis.
    if (
        "smoking" in matches
        and _SUBSTANCE_PATTERNS["cannabis"].search(context.question)
        and not _SUBSTANCE_PATTERNS["smoking"].search(context.question)
        and context.clause.word_set.isdisjoint(("cigarette", "cigarettes", "tobacco"))
    ):
        matches.setdefault("cannabis", matches.pop("smoking"))
    for key, match in matches.items():
        if candidate := _classify_patient_mention(context, key, match, len(matches) == 1):
            yield candidate


def _classify_clinician_mention(context: ClauseContext, key: str, match: re.Match[str]) -> Candidate | None:
    prefix = context.text[: match.start()]
    if context.get_relative(match.start()) or context.is_open_question or context.topic == "family":
        return None
    if _ADVICE.search(prefix) or _EXCESS.search(context.text) or re.search(r"\b(?:will|would|cut)\b", prefix):
        return None
    candidate = Candidate("social", key, key, "present", *match.span(), MEDIUM_CONFIDENCE)
    if context.clause.is_question:
        if re.search(r"\b(?:other than|besides|apart from|stop\w*|quit\w*) $", prefix):
            return None
        status: Status = "absent" if NEGATION.search(prefix) else "present"
        is_past = (
            re.search(r"\b(?:did you|used to|in the past)\b", context.text) and "do you" not in context.text
        )
        return candidate._replace(status=status, needs_answer=True, suffix=FORMER_SUFFIX if is_past else "")
    if re.search(r"\byou (?:do not|are a)\b", prefix):
        is_denied = NEGATION.search(prefix) or match[0] == "nonsmoker" or prefix.endswith("non ")
        suffix = FORMER_SUFFIX if _FORMER_USE.search(context.text) else ""
        status = "absent" if is_denied and not suffix else "present"
        return candidate._replace(status=status, suffix=suffix, needs_answer=status == "absent")
    return None


def _classify_patient_mention(
    context: ClauseContext, key: str, match: re.Match[str], is_only_substance: bool
) -> Candidate | None:
    # A negation or a tense holds only up to the next "I".
    start = f" {context.text}".rfind(" i ", 0, match.start() + 2)
    end = context.text.find(" i ", match.end())
    text = context.text[max(start, 0) : end if end > 0 else None]
    prefix = context.text[max(start, 0) : match.start()]
    if context.get_relative(match.start()) or (_ADVICE.search(prefix) and "trying to" not in prefix):
        return None
    if context.text[: max(start, 0)].endswith("if ") or re.search(
        r"\b(?:they|people|you|nobody|last time)\b", prefix
    ):
        return None
    if start < 0 and (context.topic != "social" or _COMMENT.search(context.text, match.end())):
        return None
    candidate = Candidate("social", key, key, "present", *match.span(), MEDIUM_CONFIDENCE)
    if _FORMER_USE.search(text) and "never" not in prefix:
        return candidate._replace(suffix=FORMER_SUFFIX, confidence=HIGH_CONFIDENCE)
    is_denied = NEGATION.search(prefix) or match[0] == "nonsmoker" or prefix.endswith("non ")
    if is_denied and not _MODERATION.search(text):
        return None if _EXCESS.search(text) else candidate._replace(status="absent")
    if re.search(r"\b(?:no|not|never)\b", context.previous_text) and re.match(r"(?:that )?has ", prefix):
        return None
    if _PAST_TENSE.search(text) or "used to" in context.previous_text:
        is_habit = context.topic == "social" or key != "alcohol"
        return candidate if is_habit and not context.previous_text.endswith("last time") else None
    amount = _AMOUNT.search(text) if is_only_substance else None
    return candidate._replace(
        suffix=f": {amount[0]}" if amount else "",
        confidence=HIGH_CONFIDENCE if amount or _USE_VERB.search(text) else MEDIUM_CONFIDENCE,
    )
