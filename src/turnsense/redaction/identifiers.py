"""Find phone, card, account and other identifying numbers, which may be spoken over several turns."""

import re
from collections.abc import Iterable, Iterator, Sequence

from turnsense.entities.lexer import split_words
from turnsense.redaction.cues import Cue
from turnsense.redaction.number_runs import NumberRun, find_number_runs
from turnsense.redaction.tokens import BOUNDARIES, Span, Transcript, is_word
from turnsense.redaction.vocabulary import CONNECTORS

NUMBER_TYPES = ("PHONE", "CARD", "ACCOUNT", "NUMBER")
MIN_REPEAT_DIGIT_COUNT = 3
_MIN_SINGLE_DIGIT_COUNT = 5  # of a number without a cue that is read digit by digit
_MAX_GAP_TOKEN_COUNT = 12  # between the parts of one number
_AMOUNT_WORDS = split_words("amount balance total pay paid send transfer charged owe costs cost price about")
_DATE_OR_RANGE = re.compile(
    r"\d{4}-\d\d?-\d\d?\b.*|\d\d?-\d\d?-\d{2,4}\b.*|(\d+0|(19|20)\d\d) ?[-–] ?(\d+0|(19|20)\d\d)"
)


def find_identifiers(transcript: Transcript, cues: Iterable[Cue]) -> Iterator[Span]:
    """Yield a span for each part of each number. The `value` of all its parts is the whole number."""
    cue_by_index = {
        index: cue for cue in cues if cue.type in (*NUMBER_TYPES, "ADDRESS") for index in cue.scope
    }
    runs = [run for run in find_number_runs(transcript, cue_by_index) if not run.is_quantity]
    answered_cues: set[Cue] = set()
    types_by_digits: dict[str, str] = {}
    other_groups = []
    for group in _group_runs(transcript, runs):
        cue = cue_by_index.get(group[0].first)
        digits = _join_digits(transcript, group)
        if cue and _is_answer(transcript, group, cue, cue in answered_cues):
            answered_cues.add(cue)
            type = cue.type if len(digits) < 13 or cue.type in ("PHONE", "ACCOUNT") else _infer_type(digits)
        elif _has_identifier_shape(transcript, group):
            type = "PHONE" if transcript.get_word(group[0].first - 1) == "+" else _infer_type(digits)
        else:
            other_groups.append((group, digits))
            continue
        yield from _create_spans(transcript, group, types_by_digits.setdefault(digits, type), digits)
    types_by_part = {
        digits[start:end]: type
        for digits, type in types_by_digits.items()
        for start in range(min(len(digits), 20))
        for end in range(start + MIN_REPEAT_DIGIT_COUNT, min(len(digits), 20) + 1)
    }
    for group, digits in other_groups:
        if digits in types_by_part and not _follows_amount_word(transcript, group[0]):
            yield from _create_spans(transcript, group, types_by_part[digits], digits)


def is_gap(words: Sequence[str]) -> bool:
    """Return whether `words` are only connectors, symbols, placeholders and turn boundaries."""
    return all(word in CONNECTORS or not is_word(word) for word in words)


def is_whole_turn(transcript: Transcript, first: int, last: int, max_word_count: int = 0) -> bool:
    """Return whether the turn has at most `max_word_count` content words outside tokens `first` to `last`."""
    word_count = 0
    for index, step in ((first - 1, -1), (last + 1, 1)):
        for distance in range(_MAX_GAP_TOKEN_COUNT):
            word = transcript.get_word(index + step * distance)
            if not word or word in BOUNDARIES:
                break
            word_count += not is_gap([word])
    return word_count <= max_word_count


def _group_runs(transcript: Transcript, runs: Iterable[NumberRun]) -> list[list[NumberRun]]:
    """Group the runs that only a pause, an acknowledgement or a turn boundary separates."""
    groups: list[list[NumberRun]] = []
    for run in runs:
        if groups and run.first - groups[-1][-1].last <= _MAX_GAP_TOKEN_COUNT:
            gap = transcript.words[groups[-1][-1].last + 1 : run.first]
            is_spoken = run.single_count > 0 and groups[-1][-1].single_count > 0
            is_same_number = transcript.get_speaker(run.first) == transcript.get_speaker(
                groups[-1][0].first
            ) or any(
                run.digits in earlier.digits or earlier.digits in run.digits for earlier in groups[-1][-3:]
            )
            if (
                is_same_number
                and is_gap(gap)
                and (not BOUNDARIES.isdisjoint(gap) or (is_spoken and "then" in gap))
            ):
                groups[-1].append(run)
                continue
        groups.append([run])
    return groups


def _join_digits(transcript: Transcript, group: list[NumberRun]) -> str:
    """Return the digits of `group` without those that another speaker repeats."""
    speaker, digits = transcript.get_speaker(group[0].first), ""
    for run in group:
        is_repeat = run.digits in digits[-40:] and (
            transcript.get_speaker(run.first) != speaker or len(run.digits) > 4
        )
        digits += "" if is_repeat else run.digits
    return digits


def _is_answer(transcript: Transcript, group: list[NumberRun], cue: Cue, is_answered: bool) -> bool:
    first = group[0]
    gap = transcript.words[cue.scope.start : first.first]
    is_answered = is_answered or f"[{cue.type}]" in gap
    if (
        not is_answered
        and is_gap(gap)
        and (len(first.digits) > 1 or is_whole_turn(transcript, first.first, first.last, 4) or len(group) > 1)
    ):
        return True
    if any(is_whole_turn(transcript, run.first, run.last) for run in group):
        return True
    if _follows_amount_word(transcript, first):
        return False
    digit_count = sum(len(run.digits) for run in group)
    return sum(run.single_count for run in group) >= 2 or digit_count >= (5 if is_answered else 3)


def _has_identifier_shape(transcript: Transcript, group: list[NumberRun]) -> bool:
    single_count = sum(run.single_count for run in group)
    if single_count >= _MIN_SINGLE_DIGIT_COUNT or (
        single_count >= 3 and sum(len(run.digits) for run in group) >= 7
    ):
        return True
    for run in group:
        span = transcript.create_span(run.first, run.last, "", "")
        text = transcript.texts[span.turn][span.start : span.end]
        if (
            len(run.digits) >= (9 if " " in text else 7)
            and not run.digits.endswith("00000")
            and not _DATE_OR_RANGE.fullmatch(text)
        ):
            return True
    return len(group) > 2 and sum(len(run.digits) for run in group if len(run.digits) > 2) >= 10


def _follows_amount_word(transcript: Transcript, run: NumberRun) -> bool:
    return run.single_count < 3 and not _AMOUNT_WORDS.isdisjoint(
        transcript.words[max(run.first - 2, 0) : run.first]
    )


def _infer_type(digits: str) -> str:
    return "PHONE" if len(digits) in (7, 10, 11) else "CARD" if len(digits) in (15, 16) else "NUMBER"


def _create_spans(transcript: Transcript, group: list[NumberRun], type: str, digits: str) -> Iterator[Span]:
    for run in group:
        first = run.first
        first -= transcript.get_word(first - 1) == "(" and ")" in transcript.words[first : run.last]
        first -= transcript.get_word(first - 1) in ("+", "plus")
        yield transcript.create_span(first, run.last, type, digits)
