"""Find the dates that follow a cue such as "date of birth". Other dates are no personal data."""

import re
from collections.abc import Iterable, Iterator

from turnsense.entities.lexer import FILLERS, split_words
from turnsense.redaction.cues import Cue
from turnsense.redaction.identifiers import is_gap, is_whole_turn
from turnsense.redaction.number_runs import is_numeric
from turnsense.redaction.tokens import Span, Transcript, is_placeholder
from turnsense.redaction.vocabulary import UNITS

_MONTH = re.compile(
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_ORDINAL = re.compile(r"first|second|third|(?:four|fif|six|seven|eigh|nin|ten|eleven|twelf|\w+teen|\w+tie)th")
_JOINERS = FILLERS | split_words("of the in and , . - / ' slash dash")
_MAX_JOINER_COUNT = 3
_MAX_BIRTHPLACE_TOKEN_COUNT = 5  # between "born" and its date


def find_birth_dates(transcript: Transcript, cues: Iterable[Cue]) -> Iterator[Span]:
    """Yield a span for each part of each date. Parts in consecutive turns have the same `value`."""
    words = transcript.words
    for cue in cues:
        if cue.type != "BIRTH_DATE":
            continue
        parts: list[Span] = []
        date_words: set[str] = set()
        answer_end = None
        for first, last in _find_date_runs(transcript, cue.scope):
            run_words = set(words[first : last + 1]) - _JOINERS
            if answer_end is None and "[BIRTH_DATE]" in words[cue.scope.start : first]:
                answer_end = words.index("[BIRTH_DATE]", cue.scope.start) + 1
            is_date = len(run_words) > 1 or (len(words[first]) >= 4 and words[first][0].isdigit())
            gap = words[answer_end or cue.scope.start : first]
            is_adjacent = is_gap(gap) and not any(
                is_placeholder(word) and word != "[BIRTH_DATE]" for word in gap
            )
            if answer_end is None and words[cue.first] == "born" and len(gap) > _MAX_BIRTHPLACE_TOKEN_COUNT:
                break
            is_alone = is_whole_turn(transcript, first, last)
            if (is_date and (answer_end is None or run_words <= date_words)) or (
                (is_alone and (is_adjacent or answer_end is None)) or (is_adjacent and is_date)
            ):
                parts.append(transcript.create_span(first, last, cue.type))
                date_words |= run_words
                answer_end = last + 1
        value = " ".join(dict.fromkeys(part.value for part in parts))
        yield from (part._replace(value=value) for part in parts)


def _is_date_word(word: str) -> bool:
    return bool(is_numeric(word) or word == "thousand" or _MONTH.fullmatch(word) or _ORDINAL.fullmatch(word))


def _find_date_runs(transcript: Transcript, scope: range) -> Iterator[tuple[int, int]]:
    """Yield the first and last index of each run of date words that starts in `scope`."""
    last = -1
    for first in scope:
        if first <= last or not _is_date_word(transcript.words[first]):
            continue
        last = index = first
        while index - last <= _MAX_JOINER_COUNT:
            index += 1
            word, following = transcript.get_word(index), transcript.get_word(index + 1)
            if _is_date_word(word) and (following not in UNITS or _is_date_word(following)):
                last = index
            elif word not in _JOINERS:
                break
        run_words = transcript.words[first : last + 1]
        if transcript.get_word(last + 1) not in UNITS and run_words not in (["oh"], ["one", "second"]):
            yield first, last
