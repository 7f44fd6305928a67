"""Extract the words that a search matches exactly from the text of a query."""

import re
from typing import NamedTuple

from turnsense.errors import InputError
from turnsense.explore.store.tokens import Phrase, tokenise_text

MAX_QUOTED_TOKEN_COUNT = 1_000
_QUOTED_PATTERN = re.compile(r'["“„«]([^"“”„«»]*)["”“»]')
_MAX_IMPLICIT_PHRASE_WORD_COUNT = 5  # a turn that contains a longer query also has a high cosine
_MIN_IDENTIFIER_LENGTH = 3
_MAX_KEYWORD_COUNT = 20


class ParsedQuery(NamedTuple):
    """A turn must contain all `required_phrases`.

    It ranks first if it also contains all phrases of one of the `preferred_phrase_sets`, best set first.
    """

    text: str  # without quotation marks, for the encoder
    required_phrases: list[Phrase]
    preferred_phrase_sets: list[list[Phrase]]


def parse_query(text: str) -> ParsedQuery:
    required_phrases = [
        phrase for quoted in _QUOTED_PATTERN.findall(text) if (phrase := tokenise_text(quoted))
    ]
    if sum(map(len, required_phrases)) > MAX_QUOTED_TOKEN_COUNT:
        raise InputError(
            f"The quoted phrases have more than {MAX_QUOTED_TOKEN_COUNT:,} words, which is the limit."
        )
    words = _QUOTED_PATTERN.sub(" ", text).split()
    is_short = not required_phrases and len(words) <= _MAX_IMPLICIT_PHRASE_WORD_COUNT
    identifiers = [word for word in words if _is_identifier(word)]
    # Capitals mark a name only if the query also has lower-case words.
    names = [word for word in words[1:] if _is_name(word)] if any(map(str.islower, words)) else []
    phrase_sets = [
        [phrase for term in terms[:_MAX_KEYWORD_COUNT] if (phrase := tokenise_text(term))]
        for terms in ([text] if is_short else [], identifiers or names)
    ]
    distinct_sets = [list(phrases) for phrases in dict.fromkeys(map(tuple, phrase_sets)) if phrases]
    return ParsedQuery(_QUOTED_PATTERN.sub(r"\1", text), required_phrases, distinct_sets)


def _is_identifier(word: str) -> bool:
    """Return whether `word` is a number, a code or an email address, which embeddings represent poorly."""
    has_marker = "@" in word or any(map(str.isdigit, word))
    return has_marker and sum(map(str.isalnum, word)) >= _MIN_IDENTIFIER_LENGTH


def _is_name(word: str) -> bool:
    return word[0].isupper() and tokenise_text(word)[:1] != ("i",)
