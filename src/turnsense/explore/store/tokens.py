"""Tokenisation for exact search. Letter case, Latin accents and punctuation are ignored."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TypeAlias

Phrase: TypeAlias = tuple[str, ...]

# Python's \w excludes combining marks, such as the vowel signs of Indic scripts.
_MARKS = "".join(char for char in map(chr, range(0x300, 0x1E00)) if unicodedata.category(char)[0] == "M")
_UNSPACED_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u9fff"
# Each character of a script without spaces is a token. Letters and digits are separate tokens, so that
# AB1234 matches AB-1234.
_TOKEN_PATTERN = re.compile(rf"[{_UNSPACED_SCRIPTS}]|\d+|(?:[^\W\d_{_UNSPACED_SCRIPTS}]|[{_MARKS}])+")
_LATIN_ACCENTS = dict.fromkeys(range(0x300, 0x370))


def tokenise_text(text: str) -> Phrase:
    if text.isascii():
        return tuple(_TOKEN_PATTERN.findall(text.lower()))
    return tuple(token for token, _ in _find_tokens(text))


def find_phrase_spans(text: str, phrases: Iterable[Phrase]) -> list[tuple[int, int]]:
    """Return the sorted (start, end) offsets of `phrases` in `text`. Overlapping spans are merged."""
    matches = _find_tokens(text)
    tokens = tuple(token for token, _ in matches)
    spans = sorted(
        (matches[index][1].start(), matches[index + len(phrase) - 1][1].end())
        for phrase in phrases
        for index in range(len(tokens))
        if tokens[index : index + len(phrase)] == phrase
    )
    merged_spans: list[tuple[int, int]] = []
    for start, end in spans:
        if merged_spans and start < merged_spans[-1][1]:
            previous_start, previous_end = merged_spans.pop()
            start, end = previous_start, max(end, previous_end)
        merged_spans.append((start, end))
    return merged_spans


def build_match_expression(phrases: Sequence[Phrase]) -> str:
    """Return the FTS5 query that requires all of `phrases`. A token never contains a quotation mark."""
    return " AND ".join(f'"{" ".join(phrase)}"' for phrase in phrases)


def _find_tokens(text: str) -> list[tuple[str, re.Match[str]]]:
    return [(token, match) for match in _TOKEN_PATTERN.finditer(text) if (token := _fold_token(match[0]))]


def _fold_token(token: str) -> str:
    return unicodedata.normalize("NFKD", token).casefold().translate(_LATIN_ACCENTS).strip()
