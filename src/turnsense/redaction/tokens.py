"""Split the turns of a dialogue into one sequence of tokens, which all detectors share."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from turnsense.text.formatting import blank_formatting
from turnsense.text.placeholders import PLACEHOLDER
from turnsense.text.transcript import blank_markers

TURN_START = "<turn>"
SPEAKER_CHANGE = "<speaker>"  # starts a turn whose speaker differs from the previous turn's, or is unknown
BOUNDARIES = frozenset((TURN_START, SPEAKER_CHANGE))
SENTENCE_BOUNDARIES = BOUNDARIES | {".", "?", "!"}
WORD_CHARACTER = r"(?:[^\W_]|[\u0300-\u036f\u0900-\u0963\u0970-\u0dff])"  # \w omits combining marks
_TOKEN = re.compile(
    rf"{PLACEHOLDER.pattern}|\d+(?:[.,:/]\d+)+|{WORD_CHARACTER}+(?:['’](?![sS]\b){WORD_CHARACTER}+)*|['’][sS]\b|\S"
)
_PART = re.compile(
    rf"{PLACEHOLDER.pattern}|\d+(?:[ .()-]{{1,2}}\d+){{0,7}}"
    rf"|[A-Z]?[a-z]+(?=[A-Z])|(?:(?!\d){WORD_CHARACTER})+"
)
# Word processors, web pages and phones put these hyphens in numbers.
_CHARACTER_MAP = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2212\uff0d", "-"))
_MARKER_START = re.compile(r"[\[<({*%]")


class Token(NamedTuple):
    """`word` is the result of `fold_word`. For a placeholder, it is the type in brackets, as in `[NAME]`."""

    word: str
    turn: int
    start: int
    end: int


class Span(NamedTuple):
    """Personal data in a turn. Spans with the same `value` get the same placeholder."""

    turn: int
    start: int
    end: int
    type: str
    value: str


class Transcript:
    """The `texts` and `speakers` of a dialogue's turns, and their `tokens` and `words`.

    Each turn that has speech starts with one of `BOUNDARIES`. Non-speech markers have no tokens.
    """

    def __init__(self, turns: Iterable[tuple[str | None, str]]) -> None:
        self.speakers: list[str | None] = []
        self.texts: list[str] = []
        self.tokens: list[Token] = []
        previous_speaker = None
        for index, (speaker, text) in enumerate(turns):
            self.speakers.append(speaker)
            self.texts.append(text := normalise_characters(text))
            if tokens := tokenise_text(blank_markers(text) if _MARKER_START.search(text) else text, index):
                is_same_speaker = speaker is not None and speaker == previous_speaker
                self.tokens += Token(TURN_START if is_same_speaker else SPEAKER_CHANGE, index, 0, 0), *tokens
                previous_speaker = speaker
        self.words = [token.word for token in self.tokens]

    def get_word(self, index: int) -> str:
        """Return the word at `index`, or "" if that is out of range."""
        return self.words[index] if 0 <= index < len(self.words) else ""

    def get_speaker(self, index: int) -> str | None:
        return self.speakers[self.tokens[index].turn]

    def is_capitalised(self, index: int) -> bool:
        """Return whether the word at `index` has a capital letter that its position does not explain."""
        word, turn, start, _ = self.tokens[index]
        text = self.texts[turn]
        return (
            text[start].isupper()
            and self.words[index - 1] not in SENTENCE_BOUNDARIES
            and word.partition("'")[0] != "i"
            and not text.isupper()
        )

    def create_span(self, first: int, last: int, type: str, value: str | None = None) -> Span:
        """Return the span of the tokens `first` to `last`, inclusive. `value` defaults to their words."""
        if value is None:
            value = " ".join(filter(is_word, self.words[first : last + 1]))
        return Span(self.tokens[first].turn, self.tokens[first].start, self.tokens[last].end, type, value)


def normalise_characters(text: str) -> str:
    """Return `text` with ASCII hyphens, and spaces for invisible and bold marks. Offsets do not change."""
    return blank_formatting(text if text.isascii() else text.translate(_CHARACTER_MAP))


def tokenise_text(text: str, turn: int = 0) -> list[Token]:
    return [
        Token(f"[{match[1]}]" if match[1] else fold_word(match[0]), turn, *match.span())
        for match in _TOKEN.finditer(text)
    ]


def fold_word(word: str) -> str:
    """Return `word` in lower case, without accents and with ASCII digits and apostrophes."""
    if word.isascii():
        return word.lower()
    characters = unicodedata.normalize("NFKD", word.casefold().replace("’", "'"))
    folded = "".join(
        str(unicodedata.decimal(character, character))
        for character in characters
        if not unicodedata.combining(character)
    )
    return folded or word


def is_word(word: str) -> bool:
    """Return whether the token `word` is a word or a numeral, and no symbol, boundary or placeholder."""
    return word[:1].isalnum()


def is_placeholder(word: str) -> bool:
    return word[:1] == "[" and len(word) > 1


def split_text_words(text: str) -> list[str]:
    """Return the folded words and numerals of `text`."""
    return [token.word for token in tokenise_text(text) if is_word(token.word)]


def split_parts(text: str) -> list[tuple[str, int, int]]:
    """Return the words and digit strings of `text` with their offsets. `annLee_07` has three."""
    return [
        (re.sub(r"\D", "", word) if (word := fold_word(match[0]))[0].isdigit() else word, *match.span())
        for match in _PART.finditer(normalise_characters(text))
    ]
