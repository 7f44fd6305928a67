"""Render the parts of a scene as spoken turns, with disfluencies, findings and evidence."""

import re
from dataclasses import dataclass
from random import Random
from typing import NamedTuple, TypeAlias

from turnsense.dialogue import Evidence, Finding, Status, Turn


class Speaker(NamedTuple):
    name: str


class Phrase(NamedTuple):
    text: str
    concept: str | None = None  # the concept that `text` names
    is_first_person: bool = False  # if so, a doctor's turn converts it to the second person


class Label(NamedTuple):
    concept: str
    status: Status


ScenePart: TypeAlias = Speaker | Phrase | Label

_TOKEN = re.compile(r"\S*[^\s.,?!]|[.,?!]")
_PUNCTUATION = frozenset(".,?!")
_FILLERS = ("um", "um", "um", "uh", "uh", "uh", "like", "you know", "er", "erm", "ah", "kind of", "sort of")
_SECOND_PERSON = {
    "I": "you", "I'm": "you're", "I've": "you've", "my": "your", "me": "you", "myself": "yourself",
}  # fmt: skip
# By speaker: the pronouns that stand for the patient. A carer's own "I think" and "I don't know" stay.
_THIRD_PERSON = {
    "patient": {
        "I have": "{he} has", "I haven't": "{he} hasn't", "I don't": "{he} doesn't", "I do": "{he} does",
        "I am": "{he} is", "I get": "{he} gets", "I feel": "{he} feels", "I keep": "{he} keeps",
        "I'm": "{he}'s", "I've": "{he}'s", "I": "{he}", "my": "{his}", "me": "{him}", "myself": "{him}self",
    },
    "doctor": {
        "do you": "does {he}", "have you": "has {he}", "are you": "is {he}", "you have": "{he} has",
        "you're": "{he}'s", "you've": "{he}'s", "you": "{he}", "your": "{his}", "yourself": "{him}self",
    },
}  # fmt: skip
_PRONOUN_PATTERNS = {
    speaker: re.compile(
        r"\b(?:I (?:don't |haven't )?(?:think|know|mean|guess|notice|check)|I'm not sure"
        rf"|(?:thank|tell) you|you know|({'|'.join(replacements)})(?![\w']))",
        re.IGNORECASE,
    )
    for speaker, replacements in _THIRD_PERSON.items()
}
_PRONOUNS = ({"he": "he", "his": "his", "him": "him"}, {"he": "she", "his": "her", "him": "her"})


class SpeechStyle(NamedTuple):
    """How one consultation is spoken and transcribed. The probabilities are per word."""

    filler_probability: float
    repeat_probability: float
    okay_spelling: str
    pronouns: dict[str, str] | None = None  # the patient's, where a carer speaks for the patient

    @classmethod
    def sample(cls, random: Random, allows_third_person: bool) -> "SpeechStyle":
        disfluency = random.choice((0, 0, 0.3, 0.6, 1, 1, 1.8))
        pronouns = random.choice(_PRONOUNS) if allows_third_person and random.random() < 0.06 else None
        return cls(0.04 * disfluency, 0.02 * disfluency, random.choice(("OK", "okay")), pronouns)


@dataclass
class _Word:
    text: str
    phrase: Phrase | None = None
    punctuation: str = ""


def render_turns(parts: list[ScenePart], first_index: int, style: SpeechStyle, random: Random) -> list[Turn]:
    """Return the scene's turns. `first_index` is the index that the first will have in its dialogue.

    A finding's evidence is the span that names it, if marked, then the answering turn if that is another.
    """
    drafts: list[tuple[str, list[Phrase], dict[str, Status]]] = []
    for part in parts:
        if isinstance(part, Speaker):
            drafts.append((part.name, [], {}))
        elif isinstance(part, Label):
            drafts[-1][2][part.concept] = part.status
        elif part.text.strip():
            drafts[-1][1].append(part)

    turns = []
    mentions: dict[str, Evidence] = {}  # the latest of each concept
    for index, (speaker, phrases, labels) in enumerate(drafts, first_index):
        words = _add_disfluencies(_split_words(phrases, speaker, style), style, random)
        text, spans = _join_words(words, style)
        mentions |= {
            name: Evidence(index, start, end, text[start:end]) for name, (start, end) in spans.items()
        }
        findings = []
        for concept, status in labels.items():
            evidence = [mentions[concept]] if concept in mentions else []
            if concept not in spans:
                evidence.append(Evidence(index))
            findings.append(Finding(concept, status, evidence=evidence))
        turns.append(Turn(text, speaker, findings=findings))
    return turns


def _split_words(phrases: list[Phrase], speaker: str, style: SpeechStyle) -> list[_Word]:
    words: list[_Word] = []
    for phrase in phrases:
        text = phrase.text
        if phrase.is_first_person and speaker == "doctor":
            tokens = _TOKEN.findall(text.replace("I was", "I were"))
            text = " ".join(_SECOND_PERSON.get(token, token) for token in tokens)
        if style.pronouns:
            text = _convert_to_third_person(text, speaker, style.pronouns)
        for token in _TOKEN.findall(text):
            if token not in _PUNCTUATION:
                words.append(_Word(token, phrase))
            elif words and words[-1].punctuation in ("", ","):
                words[-1].punctuation = token
    return words


def _convert_to_third_person(text: str, speaker: str, pronouns: dict[str, str]) -> str:
    replacements = {key.casefold(): value for key, value in _THIRD_PERSON[speaker].items()}
    return _PRONOUN_PATTERNS[speaker].sub(
        lambda match: replacements[match[1].casefold()].format_map(pronouns) if match[1] else match[0], text
    )


def _add_disfluencies(words: list[_Word], style: SpeechStyle, random: Random) -> list[_Word]:
    spoken: list[_Word] = []
    for index, word in enumerate(words):
        follows_pause = not spoken or bool(spoken[-1].punctuation)
        draw = random.random()
        if draw < style.filler_probability * (3 if follows_pause else 0.7):
            if spoken and not follows_pause and random.random() < 0.6:
                spoken[-1].punctuation = ","
            filler = random.choice(_FILLERS[:6] if follows_pause else _FILLERS)
            spoken.append(_Word(filler, punctuation="," if random.random() < 0.75 else ""))
        elif draw > 1 - style.repeat_probability and len(word.text) <= 5:
            spoken += [_Word(repeated.text) for repeated in words[index : index + random.choice((1, 1, 2))]]
            spoken[-1].punctuation = "," if random.random() < 0.7 else ""
        spoken.append(word)
    return spoken


def _join_words(words: list[_Word], style: SpeechStyle) -> tuple[str, dict[str, tuple[int, int]]]:
    """Return the text, and the span of the last mention of each concept."""
    text = ""
    spans: dict[str, tuple[int, int]] = {}
    previous_phrase = None
    for word in words:
        spelling = style.okay_spelling if word.text == "OK" else word.text
        if not text or text[-2] in ".?!":
            spelling = spelling[0].upper() + spelling[1:]
        elif _has_template_capital(word, previous_phrase) and text[-2] == ",":
            spelling = spelling.lower()
        if word.phrase is not None:
            if (concept := word.phrase.concept) is not None:
                start = spans[concept][0] if word.phrase is previous_phrase else len(text)
                spans[concept] = (start, len(text) + len(spelling))
            previous_phrase = word.phrase
        text += f"{spelling}{word.punctuation} "
    return text.rstrip(), spans


def _has_template_capital(word: _Word, previous_phrase: Phrase | None) -> bool:
    """Return whether `word` is capitalised only because its template can also start a sentence."""
    if word.phrase is None or word.phrase is previous_phrase or word.phrase.concept is not None:
        return False
    return word.text.istitle() and word.text != "I"
