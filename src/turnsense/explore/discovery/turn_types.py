"""Classify turns as small talk, the customer's, or another speaker's."""

import tomllib
from collections.abc import Collection, Sequence
from enum import IntEnum
from importlib.resources import files

import numpy as np

from turnsense.backend.embedding import embed_texts
from turnsense.backend.graph import Array
from turnsense.backend.text_encoder import TextEncoder
from turnsense.calls.speakers import infer_party
from turnsense.dialogue import Turn
from turnsense.text.phrase_matcher import PhraseMatcher, find_words
from turnsense.text.transcript import blank_markers


def split_words(text: str) -> list[str]:
    """Return the case-folded words of `text`, without non-speech markers."""
    return [word[0].casefold().replace("’", "'") for word in find_words(blank_markers(text))]


_PHRASE_LISTS = tomllib.loads((files(__package__) / "small_talk.toml").read_text("utf-8"))
SMALL_TALK_WORDS = frozenset(word for phrase in _PHRASE_LISTS["phrases"] for word in split_words(phrase))
_AGENT_PHRASES = PhraseMatcher((phrase, True) for phrase in _PHRASE_LISTS["agent_phrases"])
# A turn is small talk if it is short and has a high similarity to a listed phrase,
_HIGH_SIMILARITY, _MAX_WORD_COUNT = 0.75, 14
# or has a moderate similarity and mostly listed words.
_MODERATE_SIMILARITY, _MIN_LISTED_FRACTION = 0.55, 0.75


class TurnType(IntEnum):
    OTHER_SPEAKER = 0
    SMALL_TALK = 1
    FOLLOW_UP = 2
    REQUEST = 3


class TurnClassifier:
    """`speakers` names the customers. If it is empty, each dialogue's customer is inferred."""

    def __init__(self, encoder: TextEncoder, speakers: Collection[str]) -> None:
        self._small_talk_vectors = embed_texts(encoder, _PHRASE_LISTS["phrases"])
        self._customer_names = {name.strip().casefold() for name in speakers}

    def find_content_turns(self, turns: Sequence[Turn], vectors: Array) -> Array:
        """Return a mask of the `turns` that are not small talk, by any speaker."""
        similarities = (vectors @ self._small_talk_vectors.T).max(axis=1).tolist()
        return ~np.array(list(map(_is_small_talk, turns, similarities)), bool)

    def find_customer_turns(self, turns: Sequence[Turn], is_content: Array) -> Array:
        """Return a mask of the customer's `turns` in one dialogue."""
        names = [
            ((turn.speaker or "").strip().casefold(), (turn.speaker_role or "").casefold()) for turn in turns
        ]
        if self._customer_names:
            return np.array([not self._customer_names.isdisjoint(name) for name in names], bool)
        parties = {
            name: infer_party(turn.speaker, turn.speaker_role)
            for name, turn in zip(names, turns, strict=True)
        }
        customers = {name for name, party in parties.items() if party == "customer"}
        if not customers:
            candidates = {name for name, party in parties.items() if party is None}
            agents = {name for name, turn in zip(names, turns, strict=True) if _AGENT_PHRASES.find(turn.text)}
            candidates = candidates - agents or candidates
            content_speakers = (names[index] for index in np.flatnonzero(is_content))
            customers = next(({name} for name in content_speakers if name in candidates), candidates)
        return np.array([name in customers for name in names], bool)


def _is_small_talk(turn: Turn, similarity: float) -> bool:
    words = split_words(turn.text)
    listed_count = sum(word in SMALL_TALK_WORDS for word in words)
    return (
        listed_count == len(words)
        or (similarity > _HIGH_SIMILARITY and len(words) <= _MAX_WORD_COUNT)
        or (similarity > _MODERATE_SIMILARITY and listed_count >= _MIN_LISTED_FRACTION * len(words))
    )
