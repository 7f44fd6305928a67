"""Tokenise text for the entity grammar: lower case, with fillers and noise markers removed."""

import re
from typing import NamedTuple

from turnsense.text.formatting import blank_formatting


def split_words(words: str) -> frozenset[str]:
    return frozenset(words.split())


FILLERS = split_words("uh uhh um umm uhm er erm ah eh hm hmm mm mmm")
MINUS_SIGN = "−"
_ABBREVIATIONS = split_words(
    "jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues wed thu thur thurs fri sat sun rs"
)
_SPECIAL_TOKENS = FILLERS | {"-", ".", ",", "m", "a", "p"}
_CHARACTER_MAP = str.maketrans("’‘`´–—‑０１２３４５６７８９：İ", "''''---0123456789:i")
_TOKEN = re.compile(
    r"[ap]\. ?m\b\.?|[a-z]+|'[a-z]+"
    r"|[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}(?![0-9])|[0-9]{1,2}-[0-9]{1,2}-(?:[0-9]{4}|[0-9]{2})(?![0-9:-])"
    r"|[0-9]{1,3}(?:,[0-9]{2,3}){0,6},[0-9]{3}(?![0-9])(?:\.[0-9]+)?"
    r"|(?<!,)[0-9]+(?:\.[0-9]{3}){0,5},[0-9]{1,2}(?![0-9a-z]|[,:/.][0-9])"
    r"|[0-9]+(?:[.:/][0-9]+)*|(?<![\w.])\.[0-9]+"
    r"|\[[a-z_ ]{1,20}\]|<unk>|\S"
)


class Lexemes(NamedTuple):
    """The tokens of a text, and the start and end offset of each."""

    words: list[str]
    spans: list[tuple[int, int]]


def fold_text(text: str) -> str:
    """Return `text` in lower case with ASCII punctuation and digits. Offsets do not change."""
    return blank_formatting(text if text.isascii() else text.translate(_CHARACTER_MAP)).lower()


def tokenise_text(text: str, folded: str) -> Lexemes:
    """Split `folded`, the result of `fold_text(text)`, into words, numerals and symbols."""
    words: list[str] = []
    spans: list[tuple[int, int]] = []
    filler_end = -1
    for match in _TOKEN.finditer(folded):
        word = match[0]
        if word in _SPECIAL_TOKENS or (len(word) > 2 and not word.isalnum()):
            start, end = match.span()
            is_attached = bool(spans) and spans[-1][1] == start
            if word[0] in "[<" or (word in FILLERS and not is_attached):
                filler_end = end
                if words[-1:] == [","]:
                    del words[-1], spans[-1]
                continue
            if word == "," and start == filler_end:
                continue
            if word == "." and is_attached and words[-1] in _ABBREVIATIONS:
                continue
            if word == "-" and _is_minus_sign(folded, start):
                word = MINUS_SIGN
            elif word == "m" and is_attached and text[start] == "M" and words[-1][-1].isdigit():
                word = "million"  # lower-case "3m" may be metres or minutes
            elif word == "a" and folded[end : end + 1] == "$":
                word = "au"  # "A$20", unlike "a $20 bill"
            elif word[:2] in ("a.", "p.") or (word in ("a", "p") and is_attached and ":" in words[-1][1:]):
                word = word[0] + "m"
        words.append(word)
        spans.append(match.span())
    return Lexemes(words, spans)


def _is_minus_sign(folded: str, index: int) -> bool:
    """Whether the hyphen at `index` starts a number, as in "-5" but not in "3-5", "3 -5" or "A-5"."""
    before, after = folded[max(index - 2, 0) : index], folded[index + 1 : index + 2]
    is_detached = not before[-1:].isalnum() and not before.rstrip()[-1:].isdigit()
    return is_detached and (after.isdigit() or after in ("$", "£", "€", "."))
