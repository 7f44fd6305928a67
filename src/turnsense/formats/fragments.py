"""Join captions, segments and words into turns."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, pairwise
from typing import Any

from msgspec.structs import replace

from turnsense.dialogue import Turn
from turnsense.formats.speakers import SpeakerNormaliser

_MIN_PAUSE_SECONDS = 1.0
_SENTENCE_TERMINATORS = tuple(".?!。？！")
_TITLE_ABBREVIATIONS = frozenset({"Dr.", "Mr.", "Mrs.", "Ms.", "Prof."})
# Two Chinese or Japanese characters or punctuation marks, which are joined without a space.
_UNSPACED_PAIR = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]{2}")


def join_fragments(fragments: Iterable[Turn]) -> list[Turn]:
    """Return one turn for each run of `fragments` with the same speaker, or each fragment without one."""
    normalise_speaker = SpeakerNormaliser()
    normalised = (
        replace(fragment, text=join_texts([fragment.text]), speaker=normalise_speaker(fragment.speaker))
        for fragment in fragments
    )
    turns: list[Turn] = []
    for speaker, run in groupby((part for part in normalised if part.text), lambda part: part.speaker):
        parts = list(run)
        turns += parts if speaker is None else [merge_fragments(parts)]
    return turns


def join_words(words: Iterable[Turn]) -> list[Turn]:
    """Return one turn for each run of `words` with the same speaker, or each sentence without one."""
    return [_build_turn(run, "words") for run in _group_runs(words, _is_same_turn)]


def interleave_channels(channels: Sequence[Iterable[Turn]]) -> list[Turn]:
    """Merge the words of audio `channels` by start time, without splitting overlapping sentences."""
    phrases = [run for words in channels for run in _group_runs(words, is_same_phrase)]
    if len(channels) > 1:
        phrases.sort(key=lambda phrase: phrase[0].start or 0)
    return [word for phrase in phrases for word in phrase]


def serialise_fragment(fragment: Turn) -> dict[str, Any]:
    return {"text": fragment.text, "start": fragment.start, "end": fragment.end, **fragment.extra}


def merge_fragments(fragments: Sequence[Turn]) -> Turn:
    return fragments[0] if len(fragments) == 1 else _build_turn(fragments, "fragments")


def join_texts(texts: Iterable[str]) -> str:
    collapsed = [" ".join(words) for words in map(str.split, texts) if words]
    spaced = (
        text if _UNSPACED_PAIR.match(previous[-1] + text[0]) else f" {text}"
        for previous, text in pairwise(collapsed)
    )
    return "".join([*collapsed[:1], *spaced])


def is_same_phrase(previous: Turn, word: Turn) -> bool:
    """Return whether neither a sentence end nor a pause separates `word` from `previous`."""
    if previous.text.endswith(_SENTENCE_TERMINATORS) and previous.text not in _TITLE_ABBREVIATIONS:
        return False
    return word.start is None or previous.end is None or word.start - previous.end < _MIN_PAUSE_SECONDS


def get_time_span(fragments: Sequence[Turn]) -> tuple[float | None, float | None]:
    """Return the earliest start and the latest end of `fragments`."""
    return (
        min((fragment.start for fragment in fragments if fragment.start is not None), default=None),
        max((fragment.end for fragment in fragments if fragment.end is not None), default=None),
    )


def _group_runs(words: Iterable[Turn], continues_run: Callable[[Turn, Turn], bool]) -> list[list[Turn]]:
    runs: list[list[Turn]] = []
    for word in words:
        if runs and continues_run(runs[-1][-1], word):
            runs[-1].append(word)
        else:
            runs.append([word])
    return runs


def _is_same_turn(previous: Turn, word: Turn) -> bool:
    return previous.speaker == word.speaker and (word.speaker is not None or is_same_phrase(previous, word))


def _build_turn(parts: Sequence[Turn], key: str) -> Turn:
    """Concatenate `parts`. If any has extra fields, `extra[key]` lists each part with its text and times."""
    turn = Turn(join_texts(part.text for part in parts), parts[0].speaker, *get_time_span(parts))
    if any(part.extra for part in parts):
        turn.extra[key] = [
            fragment
            for part in parts
            for fragment in part.extra.get("fragments") or [serialise_fragment(part)]
        ]
    return turn
