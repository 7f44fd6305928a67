"""Decide whether a clause is about the patient or about another person."""

import re

from msgspec import Struct

from turnsense.dialogue import HistoryCategory, Turn
from turnsense.tasks.history.candidates import Subject
from turnsense.text.clauses import Clause, create_word_set, split_clauses

UNNAMED_RELATIVE = "family"
CARER = "carer"
_MALE = create_word_set(
    "father dad daddy brother son uncle nephew grandfather grandpa grandad granddad grandson husband "
    "boyfriend stepfather"
)
_FEMALE = create_word_set(
    "mother mom mum mommy mummy sister daughter aunt auntie niece grandmother grandma granny gran nan nana "
    "granddaughter wife girlfriend stepmother"
)
_NEUTRAL = create_word_set(
    "parent sibling child children kid baby cousin grandparent partner spouse roommate flatmate housemate "
    "friend coworker colleague neighbour neighbor boss classmate"
)
PETS = create_word_set("dog cat")
_NOUNS = _MALE | _FEMALE | _NEUTRAL | PETS
RELATIVE_WORDS = frozenset({*_NOUNS, *(f"{noun}s" for noun in _NOUNS)})
_PRONOUNS = create_word_set("he she his her they")
_KEYWORDS = RELATIVE_WORDS | _PRONOUNS
_PREPOSITIONS = create_word_set("with to for from than like at of about as by")
_DETERMINERS = create_word_set("my your his her our a an the another both and")
_MODIFIERS = create_word_set("older younger little big twin maternal paternal late other great step own")
_POSSESSION = re.compile(
    r"(?: \w+){0,7}? (?:has|had|have|is|was|are|were|died|passed|suffer\w*|takes?|uses?|gets?|got|did|does"
    r"|dealt|developed|smokes?|drinks?|being|been|side$)\b|$"
)
_REPORTING_VERB = re.compile(
    r" (?:\w+ )?(?:said|says|told|tells|gave|gives|thinks|thought|noticed|made|wants|checked|mentioned"
    r"|brought|drove|and i)\b"
)
_PATIENT_SUBJECT = re.compile(r"(?:i|we|you) (?!think|know|believe|guess|said|mentioned|remember|lost)")
_CARER_INTRODUCTION = re.compile(
    r"\b(?:(?:here|in|calling|came|worried) (?:\w+ )?(?:about|for)|brought(?: in)?|bringing(?: in)?"
    r"|(?:here|in) with(?= my (?:\w+ ){0,3}(?:son|daughter|child|baby))) my\b"
)
_OWN_COMPLAINT = re.compile(
    r"\bi (?:have|feel|get|keep|(?:am|was) (?:\w+ing|so|very"
    r"|really))\b(?<!calling)(?<!coming)(?! (?:\w+ )?noticed)"
)
_CARER_SUBJECT = re.compile(
    r"\b(?:i|you) (?:do not |also |\w+ly )?(?:smoke|drink|work|live)\b"
    r"|\bi (?:also )?(?:am|have|take)\b(?! (?:\w+ )?(?:been|given|giving|noticed|tried|worried|here|sure)\b)"
)
_CARER_NAME = re.compile(r"family|care|parent|mother|father|guardian", re.IGNORECASE)
_MAX_ANTECEDENT_COUNT = 3
_MAX_ANTECEDENT_DISTANCE = 4  # turns between a relative's name and a pronoun for that relative


class RelativeMemory(Struct):
    """The people whom the interview refers to."""

    subject: str | None = None  # the relative whom the last clause was about
    antecedents: list[tuple[int, str]] = []  # the latest relatives, with their turn indices
    patient: str | None = None  # the patient, as a carer refers to them
    carer: str | None = None  # the speaker who does so
    is_carer_account: bool = False  # whether "he" and "she" can be the patient
    has_findings: bool = False

    def find_subjects(
        self,
        turn_index: int,
        speaker: str | None,
        clause: Clause,
        is_clinician: bool,
        topic: HistoryCategory | None,
    ) -> list[Subject]:
        """Return the subjects in `clause`. One without a subject of its own continues the previous one."""
        if is_clinician or not clause.word_set.isdisjoint(("it", "my", "we")):
            self.subject = None
        # "You" is the carer only if the patient has no speaker label of their own.
        is_carer = self.carer and (
            not _CARER_NAME.search(self.carer) if is_clinician else speaker == self.carer
        )
        if is_carer and _KEYWORDS.isdisjoint(clause.word_set) and _CARER_SUBJECT.search(clause.text):
            self.subject = None
            return [(0, CARER)]
        if self.subject is None and _KEYWORDS.isdisjoint(clause.word_set):
            return []
        subjects: list[Subject] = [(0, self.subject)]
        for index, (word, offset, _) in enumerate(clause.iterate_words()):
            if word in RELATIVE_WORDS:
                if relative := self._read_relative(turn_index, clause, index, offset + len(word), topic):
                    subjects.append((offset, None if relative == self.patient else relative))
            elif word in ("he", "she", "his", "her") or (word == "they" and self.subject):
                subjects.append((offset, self._resolve_pronoun(turn_index, word, subjects[-1][1], topic)))
            elif word in ("i", "we", "you") and _PATIENT_SUBJECT.match(clause.text, offset):
                subjects.append((offset, None))
        self.subject = subjects[-1][1]
        return subjects

    def update_patient(
        self, turn: Turn, clause: Clause, is_clinician: bool, topic: HistoryCategory | None
    ) -> None:
        """Recognise a carer's account, in which a relative of the speaker is the patient."""
        if _KEYWORDS.isdisjoint(clause.word_set) or topic == "family":
            return
        if is_clinician:
            # A clinician asks about a relative's drugs or allergies only if that relative is the patient.
            if clause.is_question and topic in ("medication", "allergy"):
                relative = _find_relative(clause, "your")
                self.patient = relative or self.patient
                self.is_carer_account |= bool(relative) or not clause.word_set.isdisjoint(("he", "she"))
            return
        relative = _find_relative(clause, "my")
        is_carer = bool(_CARER_NAME.search(turn.speaker or ""))
        self.is_carer_account |= is_carer
        if relative and not (self.patient or self.has_findings):
            is_first_complaint = (
                any(finding.status != "absent" for finding in turn.findings or ())
                and not topic
                and not any(_OWN_COMPLAINT.search(item.text) for item in split_clauses(turn.text))
            )
            if is_carer or is_first_complaint or _CARER_INTRODUCTION.search(clause.text):
                self.patient, self.carer, self.is_carer_account = relative, turn.speaker, True

    def _read_relative(
        self, turn_index: int, clause: Clause, index: int, end: int, topic: HistoryCategory | None
    ) -> str | None:
        """Remember the noun at `index`, which ends at offset `end`. Return its name if it is a subject."""
        words, name = clause.words, clause.words[index]
        next_word = words[index + 1] if index + 1 < len(words) else ""
        if next_word == "side":
            is_first = RELATIVE_WORDS.isdisjoint(words[:index])
            return f"{name.removesuffix('s')}'s side" if is_first else None
        if (next_word in RELATIVE_WORDS and not clause.follows_comma[index + 1]) or not _is_person(
            clause, index
        ):
            return None
        if index and words[index - 1] in RELATIVE_WORDS and not clause.follows_comma[index]:
            index -= 1
            name = f"{words[index].removesuffix('s')}'s {name}"
        elif index and words[index - 1] in ("his", "her") and self.antecedents:
            owner_turn_index, owner = self.antecedents[-1]
            if owner_turn_index == turn_index and owner in (_MALE if words[index - 1] == "his" else _FEMALE):
                name = f"{owner}'s {name}"
        is_patient = name == self.patient
        self.antecedents = (
            [] if is_patient else [*self.antecedents, (turn_index, name)][-_MAX_ANTECEDENT_COUNT:]
        )
        if _REPORTING_VERB.match(clause.text, end):
            return None
        return name if is_patient or topic == "family" or _is_subject(clause, index, end) else None

    def _resolve_pronoun(
        self, turn_index: int, pronoun: str, subject: str | None, topic: HistoryCategory | None
    ) -> str | None:
        other_gender = _FEMALE if pronoun in ("he", "his") else _MALE if pronoun != "they" else ()
        if subject and subject.split()[-1] not in other_gender and not subject.endswith(" side"):
            return subject
        if self.is_carer_account and topic != "family":
            return None
        for index, relative in reversed(self.antecedents):
            if turn_index - index <= _MAX_ANTECEDENT_DISTANCE and relative.split()[-1] not in other_gender:
                return relative
        return UNNAMED_RELATIVE if topic == "family" and pronoun in ("he", "she") else None


def _find_relative(clause: Clause, possessive: str) -> str | None:
    """Return the first relative that `clause` names after `possessive`."""
    words = clause.words[clause.words.index(possessive) :] if possessive in clause.word_set else []
    return next((word for word in words if word in RELATIVE_WORDS and word not in PETS), None)


def _get_words_before(clause: Clause, index: int) -> list[str]:
    """Return the three words before the noun at `index` and its modifiers, nearest first."""
    words = [word for word in reversed(clause.words[max(index - 5, 0) : index]) if word not in _MODIFIERS]
    return [*words, "", "", ""][:3]


def _is_person(clause: Clause, index: int) -> bool:
    """Return False for "as a child", "when I was a kid" and "baby aspirin"."""
    if clause.words[index].removesuffix("s") in ("child", "kid", "baby", *PETS):
        return _get_words_before(clause, index)[0] in ("my", "your", "our", "the")
    return True


def _is_subject(clause: Clause, index: int, end: int) -> bool:
    determiner, preposition, quantifier = _get_words_before(clause, index)
    if determiner and determiner not in _DETERMINERS:
        return False
    if preposition in _PREPOSITIONS and preposition != "like" and quantifier not in ("one", "both", "two"):
        return False
    if clause.words[max(index - 6, 0) : index].count("with") and "live" in clause.word_set:
        return False
    return bool(_POSSESSION.match(clause.text, end))
