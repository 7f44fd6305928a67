"""Normalise a speech recogniser's text: blank its non-speech markers, and link an utterance's fragments.

Both steps are causal and keep every offset, so live and batch tagging give the same result.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

_SOUNDS = (
    r"(?:background |phone |door |baby |dog )?(?:noises?|laugh(?:s|ter|ing)?|chuckl\w+|giggl\w+|"
    r"cough(?:s|ing)|sigh(?:s|ing)?|sniff\w*|sneez(?:es|ing)|breath(?:es|ing)?|(?:in|ex)hales?|"
    r"clears? throat|throat clearing|groans?|gasps?|music(?: playing)?|applause|silence|pause|static|"
    r"beep(?:s|ing)?|ring(?:s|ing)|typing|barking|lip ?smack|vocalized[- ]noise|"
    r"cross[- ]?talk|overlap\w*|inaudible(?:[ _]speech)?|indistinct(?: chatter)?|unintelligible|unclear|"
    r"blank[_ ]audio|no[_ ]speech|foreign(?: language)?)"
)
# A bracketed word that is not listed may be a placeholder, such as [NAME_1], or a note's "(cough)".
_MARKER = re.compile(
    rf"\[ ?(?:{_SOUNDS}|cough|unk)(?: [\d:.]+)? ?\]|</?(?:{_SOUNDS}|cough|unk|unin|unsure|sil|spn) ?/?>|"
    rf"[({{] ?{_SOUNDS}(?: [\d:.]+)? ?[)}}]|\*{_SOUNDS}\*|%hesitation\b",
    re.IGNORECASE,
)
_MARKER_START = re.compile(r"[\[<({*%]")  # searched first, because it is ten times as fast
_WORD = re.compile(r"[^\W_]+(?:['’]\w+)?")
_SENTENCE_END = re.compile(r"(?:(?<!\.)\.|[?!。？！])[\"'”’)]*$")
_MAX_PREFIX_LENGTH = 120  # characters
_MAX_BACKCHANNEL_WORD_COUNT = 3


def _split_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_BACKCHANNEL_WORDS = _split_words(
    "mm mmm mhm mmhm mmhmm hm hmm uh huh um uhm oh ah aha okay ok yeah yep right alright sure i see go on"
)
# Words that seldom end an utterance, and words that seldom start one.
_OPEN_ENDINGS = _split_words(
    "a an the my your our their its to of from into with without at and or but because if than "
    "is i i'm i've i'd i'll it's some any very really um uh uhm"
)
_CONTINUATIONS = _split_words("and or of to into from with because than hundred thousand million dollars")


class Utterance(Struct):
    """The end of the latest utterance, which the next turn may continue."""

    speaker: str | None = None
    text: str = ""
    is_interrupted: bool = False  # whether another speaker's backchannel has followed


class Fragment(NamedTuple):
    """A turn's text, and the earlier text of its utterance, which the encoder reads as context."""

    text: str
    prefix: str = ""


def blank_markers(text: str) -> str:
    """Return `text` with spaces in place of markers such as `[noise]`, `<unk>` and `(laughs)`."""
    return _MARKER.sub(lambda match: " " * len(match[0]), text) if _MARKER_START.search(text) else text


def is_non_speech(text: str) -> bool:
    """Return whether `text` has a marker and no word."""
    blanked = blank_markers(text)
    return blanked != text and not _WORD.search(blanked)


def link_fragment(utterance: Utterance, speaker: str | None, text: str) -> Fragment:
    """Return the next turn as a fragment, and update `utterance`."""
    if is_non_speech(text) or not text.strip():
        return Fragment(text)
    spoken = blank_markers(text).strip()
    prefix = ""
    if speaker is not None and utterance.text and not _SENTENCE_END.search(utterance.text):
        if speaker != utterance.speaker and is_backchannel(spoken):
            utterance.is_interrupted = True
            return Fragment(text)
        if speaker == utterance.speaker and _is_continuation(
            utterance, _find_words(spoken[:_MAX_PREFIX_LENGTH])
        ):
            prefix = utterance.text
    joined = f"{prefix} {spoken}" if prefix else spoken
    if len(joined) > _MAX_PREFIX_LENGTH:
        joined = joined[-_MAX_PREFIX_LENGTH:].split(None, 1)[-1]
    utterance.speaker, utterance.text, utterance.is_interrupted = speaker, joined, False
    return Fragment(text, prefix)


def link_fragments(turns: Iterable[tuple[str | None, str]]) -> list[Fragment]:
    """Return a fragment for each speaker and text of one dialogue."""
    utterance = Utterance()
    return [link_fragment(utterance, speaker, text) for speaker, text in turns]


def _find_words(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace("’", "'"))


def is_backchannel(text: str) -> bool:
    """Return whether `text` only signals attention, as "mm hmm" does."""
    words = _find_words(blank_markers(text[:_MAX_PREFIX_LENGTH]))
    return len(words) <= _MAX_BACKCHANNEL_WORD_COUNT and _BACKCHANNEL_WORDS.issuperset(words)


def _is_continuation(utterance: Utterance, words: list[str]) -> bool:
    """Chat users send separate requests with no punctuation, so a link needs evidence besides its absence."""
    return (
        utterance.is_interrupted
        or utterance.text.endswith((",", "-", "–", "—", "…", ".."))
        or not _OPEN_ENDINGS.isdisjoint(_find_words(utterance.text)[-1:])
        or not _CONTINUATIONS.isdisjoint(words[:1])
    )
