"""Find postal and email addresses, by their form or as the answer to a cue."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from turnsense.entities.contacts import find_addresses
from turnsense.entities.lexer import FILLERS, fold_text, split_words
from turnsense.redaction.cues import Cue, find_scope
from turnsense.redaction.identifiers import is_gap, is_whole_turn
from turnsense.redaction.number_runs import is_numeric
from turnsense.redaction.tokens import BOUNDARIES, Span, Transcript, is_word
from turnsense.redaction.vocabulary import FUNCTION_WORDS, STREET_TYPES, UNITS

_REQUEST_WORDS = split_words(
    "what where which can could may confirm verify need give tell provide get have spell"
)
# These also have everyday meanings, as in "a ten minute drive", so they need a numeral and a capital letter.
_AMBIGUOUS_STREET_TYPES = split_words("dr st way place close court circle square row loop drive trail ct")
_ADDRESS_WORDS = STREET_TYPES | split_words("apartment apt suite unit flat box")
_EMAIL_WORDS = split_words("at dot underscore @ gmail hotmail yahoo outlook icloud")
_JOINERS = {
    "ADDRESS": FILLERS | split_words(", - # / 's ' in of"),
    "EMAIL": FILLERS | split_words("- _ + dash hyphen as in for"),
}
_POSTCODE = re.compile(
    r"\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}\b|\b[A-Z]\d[A-Z] \d[A-Z]\d\b|(?i:\bp\.? ?o\.? box \d+)"
)
_WRITTEN_EMAIL = re.compile(r"(?<![\w.+'%-])\w[\w.+'%-]{0,63}@[\w-]{1,63}(?:\.[\w-]{1,63}){0,6}")
_ABBREVIATIONS = split_words("n s e w st ave rd blvd apt ste mt")
_MAX_STREET_NAME_TOKEN_COUNT = 5
_MAX_GAP_TOKEN_COUNT = 20  # between two parts of an address


class _Phrase(NamedTuple):
    """Content words. `gap` has the tokens since the cue or the previous part of the address."""

    first: int
    last: int
    words: list[str]
    gap: list[str]


def find_formatted_addresses(text: str, turn: int = 0) -> Iterator[Span]:
    """Yield the email addresses, written or spoken, and the postcodes that need no cue."""
    if "@" in text:
        for match in _WRITTEN_EMAIL.finditer(text):
            yield Span(turn, *match.span(), "EMAIL", match[0].lower())
    folded = fold_text(text)
    if " at " in folded and ("." in folded or " dot " in folded) and len(folded) == len(text):
        for contact in find_addresses(text, folded):
            if contact.type == "email":
                yield Span(turn, contact.start, contact.end, "EMAIL", contact.values[0].lower())
    if not text.replace(" ", "").isalpha():
        for match in _POSTCODE.finditer(text):
            yield Span(turn, *match.span(), "ADDRESS", match[0].lower())


def find_address_answers(transcript: Transcript, cues: Iterable[Cue]) -> Iterator[Span]:
    """Yield a span for each part of each address. The `value` of all its parts is the whole address."""
    address_cues = [cue for cue in cues if cue.type in _JOINERS]
    covered_indices: set[int] = set()
    for cue in sorted([*address_cues, *_find_streets(transcript)], key=lambda cue: cue.first):
        if cue.first in covered_indices:
            continue
        parts = [part for part in _find_parts(transcript, cue) if part[0] not in covered_indices]
        spans = [transcript.create_span(first, last, cue.type) for first, last in parts]
        value = " ".join(dict.fromkeys(span.value for span in spans))
        yield from (span._replace(value=value) for span in spans)
        covered_indices.update(index for first, last in parts for index in range(first, last + 1))


def _find_streets(transcript: Transcript) -> Iterator[Cue]:
    """Yield a cue that starts at the house number of each phrase such as "12 Mill Road"."""
    words = transcript.words
    for index in [index for index, word in enumerate(words) if word in STREET_TYPES]:
        first = _find_house_number(transcript, index)
        if first is None:
            continue
        is_long_number = words[first][0].isdigit() or is_numeric(words[first - 1])
        is_street_type = transcript.is_capitalised(index) or words[index] in ("drive", "court", "st")
        if words[index] not in _AMBIGUOUS_STREET_TYPES or (is_long_number and is_street_type):
            while is_numeric(words[first - 1]) or words[first - 1] == "hundred":
                first -= 1
            yield Cue("ADDRESS", first, range(first, find_scope(words, index + 1, len(words)).stop))


def _find_house_number(transcript: Transcript, type_index: int) -> int | None:
    """Return the index of the number before the street name whose type is at `type_index`, or None."""
    has_name = False
    for index in range(type_index - 1, max(type_index - _MAX_STREET_NAME_TOKEN_COUNT - 2, 0), -1):
        word = transcript.words[index]
        if has_name and is_numeric(word) and word != "oh":
            return index
        if _is_address_word(transcript, index) or (word == "second" and index == type_index - 1):
            has_name = True
        elif word not in BOUNDARIES and word not in FILLERS and word not in (".", "'", "'s"):
            break
    return None


def _is_address_word(transcript: Transcript, index: int) -> bool:
    word = transcript.words[index]
    is_ordinary = word in FUNCTION_WORDS or word in UNITS
    if len(word) == 1 and is_ordinary and is_word(word):  # a letter of a spoken postcode, or the article
        neighbours = transcript.get_word(index - 1), transcript.get_word(index + 1) or "<"
        is_ordinary = not all(
            len(other) == 1 or is_numeric(other) or other in BOUNDARIES for other in neighbours
        )
    return is_word(word) and (not is_ordinary or transcript.is_capitalised(index))


def _find_parts(transcript: Transcript, cue: Cue) -> Iterator[tuple[int, int]]:
    """Yield the first and last token index of each part of the address in the scope of `cue`."""
    words = transcript.words
    is_open = cue.first == cue.scope.start or _is_request(transcript, cue)
    is_part = _is_email_part if cue.type == "EMAIL" else _is_postal_part
    known_words: set[str] = set()
    previous_end = cue.scope.start
    for first, last in _find_phrases(transcript, cue):
        phrase = _Phrase(
            first, last, list(filter(is_word, words[first : last + 1])), words[previous_end:first]
        )
        is_repeat = known_words.issuperset(phrase.words) and (last > first or not is_numeric(words[first]))
        if first == cue.first or is_repeat or is_part(transcript, phrase, is_open, bool(known_words)):
            yield first, last
            known_words.update(phrase.words)
            previous_end = last + 1


def _is_postal_part(transcript: Transcript, phrase: _Phrase, is_open: bool, is_started: bool) -> bool:
    """`is_open` means that an answer is expected, and `is_started` that it has an earlier part."""
    is_adjacent = is_gap(phrase.gap)
    is_introduced = is_open and not is_started and phrase.gap[-1:] in (["is"], ["'s"], [":"], ["at"])
    if len(phrase.words) > 1:
        has_number = any(map(is_numeric, phrase.words))
        has_keyword = not _ADDRESS_WORDS.isdisjoint(phrase.words)
        if (has_keyword and has_number) or (is_adjacent and (has_keyword or (has_number and not is_started))):
            return True
        if is_introduced and (is_adjacent or is_numeric(phrase.words[0])):
            return True
    is_finished = is_started and not {".", "!", "thank", "thanks"}.isdisjoint(phrase.gap)
    return (
        is_open
        and len(phrase.gap) < _MAX_GAP_TOKEN_COUNT
        and not is_finished
        and is_whole_turn(transcript, phrase.first, phrase.last)
    )


def _is_email_part(transcript: Transcript, phrase: _Phrase, is_open: bool, is_started: bool) -> bool:
    is_adjacent = is_gap(phrase.gap)
    if len(phrase.words) > 1 and not _EMAIL_WORDS.isdisjoint(phrase.words):
        return (is_adjacent and (is_open or is_started)) or "dot" in phrase.words
    following = transcript.words[phrase.last + 1 : phrase.last + 12]
    is_continued = not _EMAIL_WORDS.isdisjoint(following) or "[EMAIL]" in following[:5]
    return is_open and is_adjacent and (is_continued or len(phrase.words[0]) == 1)


def _is_request(transcript: Transcript, cue: Cue) -> bool:
    """Return whether `cue` asks for an address or introduces one, and does not only mention one."""
    following = transcript.words[cue.scope.start : cue.scope.start + 2]
    if following[:1] in (["is"], ["'s"], [":"], ["?"], ["please"], ["at"]):
        return following != ["is", "there"]
    turn = transcript.tokens[cue.first].turn
    preceding = [
        token.word for token in transcript.tokens[max(cue.first - 8, 0) : cue.first] if token.turn == turn
    ]
    return "to" not in preceding[-3:] and (len(preceding) < 6 or not _REQUEST_WORDS.isdisjoint(preceding))


def _find_phrases(transcript: Transcript, cue: Cue) -> Iterator[tuple[int, int]]:
    """Yield the first and last index of each run of content words, with only joiners between them."""
    words = transcript.words
    first = last = -1
    for index in cue.scope:
        word, following = words[index], transcript.get_word(index + 1)
        if cue.type == "EMAIL":
            is_spelled = len(word) == 1 and word.isalpha() and (word not in "ai" or len(following) == 1)
            is_content = word in _EMAIL_WORDS - {"@"} or is_spelled or _is_address_word(transcript, index)
        else:
            is_quantity = is_numeric(word) and following in UNITS and following != "second"
            is_content = (_is_address_word(transcript, index) and not is_quantity) or (
                word == "second" and following in STREET_TYPES
            )
        if is_content:
            first, last = index if first < 0 else first, index
            continue
        is_abbreviation = (
            word == "." and words[index - 1] in _ABBREVIATIONS and following not in FUNCTION_WORDS
        )
        if first >= 0 and not (word in _JOINERS[cue.type] or is_abbreviation):
            yield first, last
            first = -1
    if first >= 0:
        yield first, last
