"""Trim the punctuation, emoji and function words that a tagger includes at the edges of a value."""

import re
import unicodedata
from collections.abc import Collection

from turnsense.entities.lexer import split_words

_SEPARATORS = frozenset(".,;:!?…\"'“”‘’«»*_~|/\\-–—，。；：！？、「」\u200d\ufe0f")
_CLOSING_BRACKETS = dict(zip("([{<（", ")]}>）", strict=True))
_OPENING_BRACKETS = {closing: opening for opening, closing in _CLOSING_BRACKETS.items()}
_CONJUNCTIONS = split_words("and or but please")
# Outside a list these may belong to a name, as in "no doubt".
_LIST_WORDS = _CONJUNCTIONS | split_words(
    "no not without except with add also too off out instead of for the a any some just only actually "
    "take remove drop hold leave skip swap replace"
)
_ABBREVIATION = re.compile(r"\b(?:\w\.\w|jr|sr|inc|ltd|co|st|ave)\.$", re.IGNORECASE)


def _is_trimmable(character: str) -> bool:
    is_emoji = unicodedata.category(character) in ("So", "Sk") and character != "°"
    return is_emoji or character.isspace() or character in _SEPARATORS


def find_edge_tokens(value: str) -> set[str]:
    """Return what `trim_span` could remove from the edges of a labelled `value`."""
    words = value.split()
    characters = filter(_is_trimmable, value.strip()[:1] + value.strip()[-1:])
    return {*characters, *_LIST_WORDS.intersection(words[:1] + words[-1:])}


def trim_span(
    text: str, start: int, end: int, edge_tokens: Collection[str], *, is_list: bool
) -> tuple[int, int]:
    """Return the trimmed span, which may be empty. The slot's `edge_tokens` are not trimmed."""
    start, end = _trim_characters(text, start, end, edge_tokens)
    words = _LIST_WORDS if is_list else _CONJUNCTIONS
    while (first_word := text[start:end].partition(" ")[0]) in words and first_word not in edge_tokens:
        start = min(start + len(first_word) + 1, end)
    while (last_word := text[start:end].rpartition(" ")[2]) in words and last_word not in edge_tokens:
        end = max(end - len(last_word) - 1, start)
    return _trim_characters(text, start, end, edge_tokens)


def _trim_characters(text: str, start: int, end: int, kept_characters: Collection[str]) -> tuple[int, int]:
    while start < end and not (text[start].isalnum() and text[end - 1].isalnum()):
        value = text[start:end]
        first, last = value[0], value[-1]
        is_sign = first in "-." and value[1:2].isdigit()
        if _CLOSING_BRACKETS.get(first) == last and last not in value[:-1]:
            start, end = start + 1, end - 1
        elif (first in _CLOSING_BRACKETS and _CLOSING_BRACKETS[first] not in value) or (
            _is_trimmable(first) and first not in kept_characters and not is_sign
        ):
            start += 1
        elif (last in _OPENING_BRACKETS and _OPENING_BRACKETS[last] not in value) or (
            _is_trimmable(last) and last not in kept_characters and not _ABBREVIATION.search(value[-8:])
        ):
            end -= 1
        else:
            break
    return start, end
