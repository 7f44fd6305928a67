"""Split a segment's punctuated text at boundaries that only its timed words show."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from turnsense.dialogue import Turn
from turnsense.formats.fragments import is_same_phrase

_MAX_SKIPPED_CHARACTERS = 40
_WORD_CORE = re.compile(r"\w(?:.*\w)?")


class SegmentPart(NamedTuple):
    text: str
    speaker: str | None
    word_indices: slice


def split_segment(text: str, words: Sequence[Turn], splits_phrases: bool) -> list[SegmentPart]:
    """Split `text` where `words` change speaker and, if `splits_phrases`, at sentence ends and pauses.

    The parts contain all of `text`. A word without a speaker, or absent from `text`, starts no part.
    """
    speaker = next((word.speaker for word in words if word.speaker), None)
    boundaries = [(0, 0, speaker)]  # character offset, word index, speaker
    if splits_phrases or any(word.speaker not in (None, speaker) for word in words):
        searchable = text.lower() if len(text.lower()) == len(text) else text
        previous, previous_start, previous_end = None, 0, 0
        for index, word in enumerate(words):
            core = match[0] if (match := _WORD_CORE.search(word.text)) else word.text
            core = core if searchable is text else core.lower()
            start = searchable.find(core, previous_end, previous_end + len(core) + _MAX_SKIPPED_CHARACTERS)
            if start < 0 or not core:
                continue
            offset = _find_token_start(text, previous_end, start)
            if previous and offset is not None:
                punctuated = Turn(text[previous_start:offset].strip(), end=previous.end)
                if word.speaker not in (None, speaker) or (
                    splits_phrases and not is_same_phrase(punctuated, word)
                ):
                    speaker = word.speaker or speaker
                    boundaries.append((offset, index, speaker))
            previous, previous_start, previous_end = word, start, start + len(core)
    return [
        SegmentPart(text[start:end], part_speaker, slice(first_word, end_word))
        for (start, first_word, part_speaker), (end, end_word, _) in pairwise(
            [*boundaries, (len(text), len(words), None)]
        )
    ]


def _find_token_start(text: str, previous_end: int, start: int) -> int | None:
    """Return where the word at `start` begins with its opening punctuation, or `None` inside a token."""
    if (space := text.rfind(" ", previous_end, start)) >= 0:
        return space + 1
    return None if text[start].isascii() else start  # Chinese and Japanese have no spaces.
