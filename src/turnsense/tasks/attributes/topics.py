"""Track which concepts are under discussion, and what the clinician's latest question asks about them."""

import re
from functools import lru_cache

from msgspec import Struct, field

from turnsense.dialogue import Attribute
from turnsense.text.clauses import create_word_set
from turnsense.text.interview import SpeakerScores

MAX_QUESTION_LENGTH = 300  # characters
PAIN_WORDS = create_word_set("pain pains painful hurt hurts hurting ache aches aching achy discomfort sore")
_TIME_QUESTION = (
    r"how long|since when|when (?:\w+ ){0,5}(?:start|began|begin|notice|come on|first|happen|this$|that$)"
    r"|sudden|gradual|how many (?:days|weeks|months|years)|this started"
)
_LOCATION_QUESTION = (
    r"where|locat|which (?:side|part|one|\w+ is)|what (?:side|part)|left or|right or|or both|one side"
    r"|or (?:the )?(?:left|right)|radiat|spread|travel any|both \w+ or"
)
# What a question asks for: attribute types, and other cues for the classifier.
_QUESTION_CUES = {
    ("onset", "duration"): _TIME_QUESTION,
    ("severity",): r"scale|(?:out of|to) (?:10|ten)\b|how (?:bad|severe|intense|painful|strong)|severity"
    r"|rate\b|pain level|worst pain",
    ("site", "side"): _LOCATION_QUESTION,
    ("condition",): r"(?:makes?|made|or) (?:\w+ ){0,3}worse|worse (?:when|with|at|in|if)|trigger|aggravat"
    r"|brings? (?:it|them|\w+ \w+) on|sets? (?:it|them) off|(?:more|most) pain|when do(?:es)? |time of",
    ("general",): r"describe|tell me|how often|constant|come and go|feel like|going on|brings you|help you",
    ("relief",): r"better|help(?:s|ed)?\b(?! you)|reliev|eases?\b|go away",
    ("course",): r"(?:getting|gotten|got|been) (?:any )?(?:worse|better)",
    ("earlier",): r"before\b|in the past\b(?! \w+ (?:days|weeks|months))|similar|ever\b",
    ("other subject",): r"medic|allerg|smok|alcohol|family|surger|hospital|travel|for (?:work|a living)|job"
    r"|live\b|injur|trauma|accident|tried|taken?\b|period\b|contact|anyone|vaccin|immuni|diet|diagnos",
}
_COMPILED_QUESTION_CUES = {cues: re.compile(f" (?:{pattern})") for cues, pattern in _QUESTION_CUES.items()}


class AttributeMemory(Struct):
    """The attributes of each concept that is present or uncertain, and the state of the interview."""

    speakers: SpeakerScores = field(default_factory=SpeakerScores)
    attributes: dict[str, list[Attribute]] = {}
    topics: list[str] = []  # the reported concepts that either speaker named last
    topic_age: int = 0  # the number of questions since then
    main_topics: list[str] = []  # the presenting complaint: the concepts of the first turn that has any
    first_turns: dict[str, int] = {}  # the index of the turn that first reported each concept
    question: str = ""  # the normalised text of the clinician's latest utterance
    question_concepts: list[str] = []  # all that it names, whether or not they were reported
    is_question_answered: bool = False
    unconfirmed: list[tuple[str, Attribute]] = []  # in the clinician's words, until the patient agrees
    recent_texts: list[tuple[int, str]] = []  # with their turn indices

    def add_question(self, text: str, concepts: list[str]) -> None:
        """Start a new question with the normalised `text`, or extend one that has no answer yet."""
        if self.is_question_answered:
            self.question, self.question_concepts, self.unconfirmed = "", [], []
            self.is_question_answered = False
            self.topic_age += 1
        self.question = f"{self.question} {text}"[-MAX_QUESTION_LENGTH:]
        self.question_concepts = concepts or self.question_concepts
        self.set_topics(concepts)

    def set_topics(self, concepts: list[str]) -> None:
        if topics := [concept for concept in concepts if concept in self.attributes]:
            self.topics, self.topic_age = topics, 0


@lru_cache(maxsize=16)
def get_question_cues(question: str) -> tuple[str, ...]:
    cues = [
        cue for cues, pattern in _COMPILED_QUESTION_CUES.items() if pattern.search(question) for cue in cues
    ]
    return (*cues, "pain") if not PAIN_WORDS.isdisjoint(question.split()) else tuple(cues)
