"""Find the spans of a normalised clause that can be attributes of a finding.

The patterns favour recall. The linker's classifier decides which spans describe which concept.
"""

import re
from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from turnsense.text.clauses import NUMBER_PATTERN, Clause, create_word_set


def _add_plurals(words: str) -> frozenset[str]:
    return frozenset(form for word in words.split() for form in (word, f"{word}s"))


def _join_alternatives(words: Collection[str]) -> str:
    """Return a pattern for one of `words`, or for a word and its plural if `words` has both."""
    singulars = sorted(word for word in words if not (word.endswith("s") and word[:-1] in words))
    return f"(?:{'|'.join(singulars)}){'s?' if len(singulars) < len(words) else ''}"


_UNIT_WORDS = _add_plurals("second minute hour day week month year night fortnight")
_DAY_WORDS = create_word_set("monday tuesday wednesday thursday friday saturday sunday")
_MONTH_WORDS = create_word_set(
    "january february march april june july august september october november december christmas"
)
_DAY_PART_WORDS = _add_plurals("morning afternoon evening night")
BODY_PART_WORDS = _add_plurals(
    "head forehead temple scalp face cheek eye eyelid ear nose lip mouth tongue jaw jawline throat neck "
    "shoulder armpit arm forearm elbow wrist hand palm knuckle finger fingertip thumb chest breastbone "
    "sternum breast rib belly stomach tummy abdomen navel flank groin pelvis back spine buttock hip thigh "
    "leg kneecap knee shin calf calves ankle heel foot feet sole toe limb torso trunk quadrant"
)
_REGION_WORDS = create_word_set(
    "front back top bottom middle centre center side sides base inside outside tip edge part area corner"
)
_ACTIVITY_WORDS = _add_plurals(
    "exertion exercise activity activities movement motion meal food stairs rest work dinner lunch "
    "breakfast sex intercourse stress breath sport"
)
_GERUND_WORDS = create_word_set(
    "walking running climbing standing sitting lying laying bending lifting moving eating drinking "
    "swallowing breathing coughing sneezing exercising driving turning twisting reaching leaning pressing "
    "touching peeing urinating chewing talking reading playing jumping kneeling squatting carrying extending "
    "flexing raising stretching straightening rotating typing gripping straining putting"
)
_SEVERITY_WORDS = create_word_set(
    "mild moderate severe terrible awful horrible excruciating unbearable intense agonising agonizing "
    "horrendous blinding splitting extreme nasty serious worst grade"
)
_INTENSIFIER_WORDS = create_word_set("really very quite pretty extremely fairly super incredibly")
_RATING_WORDS = create_word_set(
    "0 1 2 3 4 5 6 7 8 9 10 zero one two three four five six seven eight nine ten"
)
_SIDE_WORDS = create_word_set("left right both side")

_UNIT, _DAY, _MONTH, _DAY_PART, _BODY_PART, _REGION, _ACTIVITY, _GERUND, _INTENSIFIER = map(
    _join_alternatives,
    (
        *(_UNIT_WORDS, _DAY_WORDS, _MONTH_WORDS, _DAY_PART_WORDS, BODY_PART_WORDS, _REGION_WORDS),
        *(_ACTIVITY_WORDS, _GERUND_WORDS, _INTENSIFIER_WORDS),
    ),
)
_QUANTITY = (
    rf"(?:(?:a )?(?:good )?(?:few|couple|several|number)(?: of)?|half an?|{NUMBER_PATTERN}|an?|many)"
    rf"(?: (?:to |or |and a )?(?:half|{NUMBER_PATTERN}))*"
)
_HEDGES = (
    r"(?:(?:about|around|like|maybe|roughly|almost|nearly|over|just|only|quite|probably|approximately"
    r"|at least|(?:a bit )?(?:less|more) than|i would say|let us say|i think|i guess) )*"
)
_PERIOD = rf"{_QUANTITY} {_UNIT}(?: and a half| or (?:so|two))?"
_OWNER = r"(?:my|your(?! finger\b)|his|her|the|both(?: of)?(?: my| your| his| her)?)"
_PREPOSITION = (
    r"(?:in|on|at|by|around|across|behind|below|under|underneath|above|down(?: in)?|(?:all )?over|into|to"
    r"|towards|near)"
)
_SITE_MODIFIER = (
    r"(?:left|right|lower|low|upper|mid|inner|outer|medial|lateral|whole|big|little|index|middle|ring)"
)
_PART = rf"(?:{_SITE_MODIFIER} )*(?:belly button|shoulder blades?|{_BODY_PART})(?! side)"
_CLAUSE_TAIL = (
    r"(?: (?!(?:and|or|then|so|because|that|which|it (?:\w+s|can|will|like)|makes?|seems?|is|yeah|can|will"
    r"|hurts?|causes?|when|if|there|has|i)\b)\w+){0,6}"
)
_RATING = r"(?:10|\d(?:\.5)?|zero|one|two|three|four|five|six|seven|eight|nine|ten)"
_RATING_RANGE = rf"{_RATING}(?: (?:(?:to|or)(?: an?)? )?{_RATING})?"


class SpanPattern(NamedTuple):
    """A `pattern` for attributes of `type`. It is tried only on a clause that has one of `keywords`."""

    kind: str
    type: str
    keywords: Collection[str]
    pattern: str
    is_answer_only: bool = False  # whether it applies only after a question about `type`


# Earlier patterns take precedence where matches overlap. A named group `span` narrows the match.
_PATTERNS = [
    SpanPattern(
        "scale",
        "severity",
        {"10", "ten", *(f"{rating}/10" for rating in range(11))},
        rf"{_RATING_RANGE} (?:out of|over|on) (?:10|ten)|\d\d?/10",
    ),
    SpanPattern("ago", "onset", {"ago", "back"}, rf"(?:since )?{_HEDGES}(?:{_PERIOD}|{_UNIT}) (?:ago|back)"),
    SpanPattern(
        "recent period",
        "duration",
        _UNIT_WORDS,
        rf"(?:(?:for|over|in|within|during) {_HEDGES})?(?:(?:the|these|this) (?:past|last) {_HEDGES}"
        rf"(?:{_QUANTITY} )?{_UNIT}|(?:past|last) {_PERIOD})",
    ),
    SpanPattern(
        "period",
        "duration",
        _UNIT_WORDS,
        rf"(?:for|lasts?|lasted|lasting) {_HEDGES}{_PERIOD}|for {_UNIT}",
    ),
    SpanPattern(
        "vague period",
        "duration",
        {"while", "awhile", "time", "ages"},
        r"for (?:quite )?(?:a ?while|a long time|some time|ages)",
    ),
    SpanPattern(
        "date",
        "onset",
        {"yesterday", "today", "last", "weekend", "other", *_DAY_PART_WORDS, *_DAY_WORDS, *_MONTH_WORDS},
        rf"(?:since )?(?:yesterday(?: {_DAY_PART})?|(?:last|this|today) {_DAY_PART}|last (?:week|weekend"
        rf"|month|year|summer|winter|spring|autumn|fall|{_DAY}|{_MONTH}))|(?:on"
        rf"|since) {_DAY}(?: {_DAY_PART})?"
        rf"|(?:in|since|(?:end|start|middle) of) {_MONTH}|(?:since|over|at) the weekend|the other day"
        r"|(?:earlier|since) today",
    ),
    SpanPattern(
        "event",
        "onset",
        {"since", "started", "began", "came"},
        rf"since (?:i|he|she|you|the|my|\d+)\b{_CLAUSE_TAIL}|(?:started|began|came on) {_HEDGES}"
        rf"(?P<span>today|in the {_DAY_PART}|(?:when|after|while) (?:(?:i|we|he|she|you|the|my) \w+|\w+ing)\b"
        rf"{_CLAUSE_TAIL})",
    ),
    SpanPattern(
        "manner",
        "onset",
        {"suddenly", "sudden", "gradually", "gradual", "blue", "nowhere", "abruptly"},
        r"suddenly|sudden|all of a sudden|gradually|gradual|out of (?:the blue|nowhere)|abruptly",
    ),
    SpanPattern(
        "clause",
        "condition",
        {"when", "whenever", "if", "while", "time", "anytime", "after", "soon"},
        r"(?<!in a )(?<!wonder )(?<!know )(?<!sure )(?<!see )(?<!wondering )(?:when|whenever|if|while"
        r"|(?:every|each|any) ?time|after|as soon as) (?:like )?(?:i|you|he|she)(?! (?:was|were|rest"
        r"|(?!tried|need)\w+ed|had|say|said|think|remember|recall|do not|have not|am not|could|came|may|saw"
        r"|felt|woke|would|should|can|went|got|took|am sick|(?:get|have|do) (?:it|them|this|that))\b)"
        rf"(?: like i)?(?: is| am| are)? \w+(?: like i am| i am)?{_CLAUSE_TAIL}",
    ),
    SpanPattern(
        "activity",
        "condition",
        _GERUND_WORDS | _ACTIVITY_WORDS,
        r"(?:when|while|with|on|after|during) (?:the |any (?:kind of )?"
        rf"|a lot of )?(?:{_GERUND}{_CLAUSE_TAIL}"
        rf"|(?:taking (?:\w+ )?)?(?:physical |deep )?{_ACTIVITY})|at (?:rest|work)",
    ),
    SpanPattern(
        "time of day",
        "condition",
        {"bedtime", "during", *_DAY_PART_WORDS},
        rf"at (?:night|bedtime)|(?:in the|most|every) {_DAY_PART}|during the (?:day|night)",
    ),
    SpanPattern(
        "bare activity",
        "condition",
        _GERUND_WORDS | {"movement", "movements", "exercise", "exertion", "stairs", "stress"},
        rf"(?<!am )(?<!are )(?<!been )(?<!was )(?<!not ){_GERUND}{_CLAUSE_TAIL}|(?:any )?movements?|exercise"
        r"|exertion|stress|(?:going (?:up|down|and| )*(?:the )?)?stairs",
    ),
    SpanPattern(
        "adjective",
        "severity",
        {"bad", "badly", "painful", "strong", *_SEVERITY_WORDS},
        rf"(?:{_INTENSIFIER} )*(?!grade|awful lot|worst (?:in|at|when|today)\b)(?:low grade"
        rf"|{_join_alternatives(_SEVERITY_WORDS)})"
        rf"|(?:(?:{_INTENSIFIER}|so) )+(?:bad|badly|painful|strong)",
    ),
    SpanPattern(
        "region",
        "site",
        _REGION_WORDS,
        rf"(?:{_PREPOSITION} )?the (?:{_SITE_MODIFIER} )*{_REGION}(?: part| area)? of {_OWNER} {_PART}"
        r"|(?:in|at|on) the (?:(?:front|back|top|bottom|middle|centre|center|inside|outside)\b(?! of)"
        rf"|(?:right |left )?(?:upper|lower|medial|lateral|inner|outer) (?:right |left )?{_REGION})",
    ),
    SpanPattern(
        "body part",
        "site",
        BODY_PART_WORDS,
        rf"(?:{_PREPOSITION} )?{_OWNER} {_PART}|(?:lower|upper|low|mid) {_BODY_PART}",
    ),
    SpanPattern("extent", "site", {"over"}, r"all over"),
    SpanPattern(
        "degree",
        "severity",
        {"bit", "touch", "little", "lot", "slight", "slightly", "mildly", "bad", "significant", "somewhat"},
        r"(?:a )?(?:little|tiny) bit|a (?:bit|touch|little|lot)|slight(?:ly)?|mildly|bad|significant"
        r"|somewhat",
    ),
    SpanPattern(
        "intensifier", "severity", _INTENSIFIER_WORDS, rf"(?:{_INTENSIFIER} )+(?!much|(?:i|just|like|a)\b)\w+"
    ),
    SpanPattern(
        "bare period",
        "duration",
        _UNIT_WORDS,
        rf"(?<!every )(?<!times )(?<!once )(?<!twice ){_HEDGES}{_PERIOD}\b(?! (?:old|later|after|before))",
    ),
    SpanPattern("bare date", "onset", {"today", *_DAY_WORDS, *_MONTH_WORDS}, f"today|{_DAY}|{_MONTH}", True),
    SpanPattern(
        "rating",
        "severity",
        _RATING_WORDS,
        rf"(?<!this )(?<!that )(?<!the ){_RATING_RANGE}\b(?! (?:{_UNIT}|times|being|of))",
        True,
    ),
    SpanPattern(
        "side",
        "side",
        _SIDE_WORDS,
        r"(?:left|right|both)(?: hand)? sided?s?|(?<!all )(?:left|right|both)(?= (?:of )?(?:my |your )?"
        rf"(?:{_SITE_MODIFIER} )*(?!back\b)(?:{_BODY_PART}|one|side)\b)"
        r"|(?:(?<=on the )|(?<=on my )|(?<=upper )|(?<=lower ))(?:left|right)",
    ),
    SpanPattern("bare side", "side", _SIDE_WORDS, r"left|both|(?<=the )right|(?<=my )right", True),
]
# Scopes that only a denial has: another time, or another degree.
_DENIAL_PATTERNS = [
    SpanPattern(
        "other time",
        "condition",
        create_word_set(
            "normally usually typically generally ordinarily rule before past previously now moment more "
            "anymore today currently else other"
        ),
        r"normally|usually|typically|generally|ordinarily|as a rule|before(?: this| now)?$|before this"
        r"|in the past$|previously|(?:right )?now$|at the moment|any ?more|today|currently"
        r"|anywhere else|(?:any )?other(?= (?:joints?|parts?|places?|areas?))",
    ),
    SpanPattern(
        "other degree",
        "severity",
        {"bad", "severe", "strong", "intense", "this", "these"},
        r"(?:this|that|as|so) (?:bad|severe|strong|intense)|like (?:this|these)(?= before|$)",
    ),
    *(
        pattern
        for pattern in _PATTERNS
        if pattern.kind in ("clause", "activity", "time of day", "adjective", "region", "body part", "side")
    ),
]
_MEASUREMENT_PATTERNS = {
    "fever": r"(?:(?:3[89]|37(?=\.[5-9])|4[01]|99|10[0-6])(?:\.\d)?"
    r"|(?:thirty (?:seven(?= point)|eight|nine)|(?:a |one )?hundred and "
    rf"\w+)(?: point \w+)?)(?: degrees)?\b(?! {_UNIT})",
    "weight": rf"{_HEDGES}{_QUANTITY} (?:pounds?|lbs|kilos?|kilograms?|kg|stone)",
}
_MEASUREMENT_HINT = re.compile(r"\d\d|thirty|hundred|pound|kilo|lbs|kg|stone")


class AttributeSpan(NamedTuple):
    """An attribute type, its offsets in a clause's normalised text, and the `kind` of pattern that it has."""

    type: str
    start: int
    end: int
    kind: str


class SpanFinder:
    """Applies those of `patterns` whose keywords a clause has."""

    def __init__(self, patterns: list[SpanPattern]) -> None:
        self._patterns = patterns
        self._indices_by_keyword: dict[str, list[int]] = {}
        for index, pattern in enumerate(patterns):
            for keyword in pattern.keywords:
                self._indices_by_keyword.setdefault(keyword, []).append(index)
        self.keywords = frozenset(self._indices_by_keyword)
        self.answer_keywords = frozenset(
            word for item in patterns if item.is_answer_only for word in item.keywords
        )

    def find(self, clause: Clause, requested_types: Collection[str] = ()) -> list[AttributeSpan]:
        """Return the spans in `clause`, which answers a question about `requested_types`."""
        spans: list[AttributeSpan] = []
        keywords = clause.word_set & self.keywords
        if not keywords:
            return spans
        for index in sorted({index for keyword in keywords for index in self._indices_by_keyword[keyword]}):
            kind, attribute_type, _, pattern, is_answer_only = self._patterns[index]
            if is_answer_only and attribute_type not in requested_types:
                continue
            for match in _compile_pattern(pattern).finditer(clause.text):
                start, end = match.span(match.lastgroup or 0)
                # A side can lie inside a site, as in "in my left arm".
                if not any(
                    start < other.end
                    and other.start < end
                    and (attribute_type, other.type) != ("side", "site")
                    for other in spans
                ):
                    spans.append(AttributeSpan(attribute_type, start, end, kind))
        return spans


ATTRIBUTE_FINDER = SpanFinder(_PATTERNS)
DENIAL_SCOPE_FINDER = SpanFinder(_DENIAL_PATTERNS)


def is_measurable(concept: str) -> bool:
    return "fever" in concept or "weight" in concept


def find_measurements(text: str, concept: str) -> list[AttributeSpan]:
    """Return the temperatures or weights in `text` that measure the severity of `concept`."""
    if not _MEASUREMENT_HINT.search(text):
        return []
    pattern = _compile_pattern(_MEASUREMENT_PATTERNS["fever" if "fever" in concept else "weight"])
    return [AttributeSpan("severity", *match.span(), "measurement") for match in pattern.finditer(text)]


@cache  # compiled on first use, because a short visit needs few of them
def _compile_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b")
