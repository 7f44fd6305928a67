"""Whether a date that recurs, such as "Monday", refers to the past or the future."""

from collections.abc import Sequence
from enum import Enum, auto

from turnsense.entities.lexer import fold_text, split_words, tokenise_text

_WINDOW_TOKEN_COUNT = 20  # the tokens on each side of a date that are searched for a tense


class Direction(Enum):
    UNMARKED = auto()  # no tense: the next occurrence, unless the previous one is as plausible
    PAST = auto()
    FUTURE = auto()
    EITHER = auto()  # conflicting evidence: both occurrences are candidates
    DISTANT = auto()  # a date of birth: no occurrence near the reference time is a candidate


_PAST_WORDS = split_words(
    "was were wasn weren did didn didnt had hadn been since ago went came got took made gave saw told "
    "bought sold paid sent spent lost left met found fell broke ate drank began felt woke slept wrote "
    "withdrew drove flew ran rang spoke stole stolen caught threw won became brought forgot heard couldn "
    "transactions statement statements history"
)
_FUTURE_WORDS = split_words(
    "will 'll shall gonna going book reserve schedule reschedule remind upcoming due expires postpone"
)
_PRESENT_WORDS = split_words(
    "is are am be 'm 're want wanna need like can would 'd should let please make set do does"
)
BIRTH_WORDS = split_words("born birth birthday birthdate dob")
# Past forms that report a plan or a wish, whose date usually lies ahead.
_PLAN_WORDS = split_words(
    "booked reserved scheduled rescheduled planned arranged postponed wanted needed hoped hoping wondering "
    "wondered thinking planning looking supposed expected interested preferred"
)
_NOT_PAST_FORMS = split_words(
    "need speed feed indeed proceed exceed succeed hundred united bed red wed med limited tired fixed"
)
_BEFORE_PARTICIPLE = split_words("is are am be 'm 're 's get gets it them a an the my your")
_SENTENCE_ENDS = split_words(". ? ! ;")
_CLAUSE_ENDS = _SENTENCE_ENDS | {"and", "but", "because", "so"}


def infer_direction(words: Sequence[str], start: int, end: int) -> Direction:
    """Return the direction of the date in `words[start:end]`, from the nearest verb of its sentence."""
    preposition = next((word for word in reversed(words[max(start - 2, 0) : start]) if word != "the"), "")
    if BIRTH_WORDS.intersection(words[max(start - 4, 0) : start]):
        return Direction.DISTANT
    for index in range(start - 1, max(start - _WINDOW_TOKEN_COUNT, 0) - 1, -1):
        if words[index] in _SENTENCE_ENDS:
            break
        if direction := _classify_word(words, index):
            if direction is Direction.PAST and preposition in ("for", "to", "until", "till"):
                return Direction.EITHER  # "I ordered it for Monday"
            return direction
    for index in range(end, min(end + _WINDOW_TOKEN_COUNT, len(words))):
        if words[index] in _CLAUSE_ENDS:
            break
        if direction := _classify_word(words, index):
            # "Friday was what I meant" is not evidence that the day has passed.
            return Direction.EITHER if direction is Direction.PAST and index == end else direction
    return Direction.UNMARKED


def infer_span_direction(text: str, start: int, end: int) -> Direction:
    """Return the direction of the date in `text[start:end]`."""
    window = 8 * _WINDOW_TOKEN_COUNT  # characters
    before, after = (
        tokenise_text(part, fold_text(part)).words
        for part in (text[max(start - window, 0) : start], text[end : end + window])
    )
    return infer_direction([*before, "", *after], len(before), len(before) + 1)


def _classify_word(words: Sequence[str], index: int) -> Direction | None:
    word = words[index]
    if word in _PLAN_WORDS or word in _PRESENT_WORDS:
        is_future = word == "be" and index > 0 and words[index - 1] in _FUTURE_WORDS
        return Direction.FUTURE if is_future else Direction.UNMARKED
    if word == "won" and index + 1 < len(words) and words[index + 1] == "'t":
        return Direction.FUTURE
    if word == "got" and not (index and words[index - 1] in ("i", "we", "it")):
        return None  # "have you got a table on Friday"
    if word in _PAST_WORDS:
        return Direction.PAST
    if word in _FUTURE_WORDS:
        return Direction.FUTURE
    if word.endswith("ed") and len(word) > 3 and word not in _NOT_PAST_FORMS:
        previous = words[index - 1] if index else ""
        is_participle = previous in _BEFORE_PARTICIPLE and (previous != "it" or _has_object(words, index))
        is_participle = is_participle or (index > 1 and words[index - 2] in ("is", "are"))
        return None if is_participle else Direction.PAST
    return None


def _has_object(words: Sequence[str], index: int) -> bool:
    """Whether the "it" before `index` is an object, as in "I want it delivered"."""
    return index > 1 and words[index - 2] in ("want", "need", "like", "have", "get")
