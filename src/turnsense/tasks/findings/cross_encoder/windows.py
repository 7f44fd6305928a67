"""Build the cross-encoder's inputs: frequent concepts, the end of the earlier turns, and the current turn."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from turnsense.backend.graph import Array
from turnsense.concepts import Concept
from turnsense.tasks.findings.cross_encoder.combinations import CombinationMatcher, Match, Term
from turnsense.tasks.findings.decoder import build_concept_matcher
from turnsense.text.tokens import CONTINUES, WINDOW_TOKEN_COUNT, Tokens, get_token_span, tokenise_texts
from turnsense.text.word_tokeniser import create_text_tokeniser

MAX_CONTEXT_TURN_COUNT = 6
_MIN_CONTEXT_TOKEN_COUNT = 44
_MAX_CONTEXT_TOKEN_COUNT = 72  # reached only to include a long previous turn, such as a list of questions
_MAX_PIECE_TOKEN_COUNT = 80  # a longer turn is split into pieces, each with its own window
_MAX_TOPIC_COUNT = 3
_MAX_TOPIC_TOKEN_COUNT = 8
_MAX_DISTANCE = 4  # turns further back share one segment id
TOPIC_SEGMENT = 0
_MODIFIER = re.compile(
    r"\b(?:an?|the|my|your|his|her|their|any|some|is|are|left|right|really|very|so|quite|pretty|bit|little)\b"
    r"|['’]s\b",
    re.IGNORECASE,
)


class SpeakerType(IntEnum):
    """What a turn's speaker tag claims. Training corrupts it, so the text can override a wrong tag."""

    UNKNOWN = 0
    PATIENT = 1
    CLINICIAN = 2


_SPEAKER_TYPE_COUNT = len(SpeakerType)
SEGMENT_COUNT = 1 + _SPEAKER_TYPE_COUNT * (_MAX_DISTANCE + 1)


class TokenisedTurn(NamedTuple):
    turn_index: int
    text: str
    speaker_type: SpeakerType
    tokens: Tokens
    matches: list[Match]  # of synonyms, and of a feature with a site in one sentence
    terms: list[Term]


class Window(NamedTuple):
    """One input of the cross-encoder.

    `inputs` [tokens, 3] holds the token id, the segment id, and 1 + the index of a matched concept or 0.
    `sources` [tokens, 2] holds each token's index in the list of turns (-1 for a topic) and in that turn.
    """

    inputs: Array
    sources: Array
    piece_size: int  # the last tokens, which belong to the text to label


class WindowBuilder:
    def __init__(self, tokenizer: Tokenizer, concepts: Sequence[Concept]) -> None:
        self._tokenise_text = create_text_tokeniser(tokenizer)
        self._matcher = build_concept_matcher(
            [
                Concept(_blank_modifiers(item.name), tuple(map(_blank_modifiers, item.synonyms)))
                for item in concepts
            ]
        )
        self._combinations = CombinationMatcher(concepts)
        names = tokenise_texts(tokenizer, [concept.name for concept in concepts])
        self._name_ids = [tokens.ids[1:-1] for tokens in names]

    def tokenise_turn(self, turn_index: int, text: str, speaker_type: SpeakerType) -> TokenisedTurn:
        tokens = self._tokenise_text(text)
        matches = self._matcher.find(_blank_modifiers(text))
        combinations, terms = self._combinations.find_combinations(text, matches)
        return TokenisedTurn(turn_index, text, speaker_type, tokens, matches + combinations, terms)

    def resolve_terms(self, turns: Sequence[TokenisedTurn]) -> list[TokenisedTurn]:
        """Return `turns`, with matches in the last two for terms whose other part is in an earlier turn."""
        resolved, terms = list(turns), [turn.terms for turn in turns]
        for index in range(len(turns))[-2:]:
            if matches := self._combinations.resolve_free_terms(terms, index):
                resolved[index] = turns[index]._replace(matches=turns[index].matches + matches)
        return resolved

    def build_windows(
        self, turns: Sequence[TokenisedTurn], mention_counts: Mapping[int, int]
    ) -> Iterator[Window]:
        """Yield the windows of the last of `turns`.

        The concepts with the highest `mention_counts` lead each window, so that "the pain" or "any
        swelling?" can be resolved after the body part has left the context.
        """
        known = [concept for concept in mention_counts if 0 <= concept < len(self._name_ids)]
        topics = sorted(known, key=mention_counts.__getitem__, reverse=True)[:_MAX_TOPIC_COUNT]
        topic_tokens = [(token_id, concept + 1) for concept in topics for token_id in self._name_ids[concept]]
        prefix_tokens = [(turns[-1].tokens.ids[0], 0), *topic_tokens[:_MAX_TOPIC_TOKEN_COUNT]]
        prefix = np.array([(token_id, TOPIC_SEGMENT, match, -1, 0) for token_id, match in prefix_tokens])
        previous_size = len(turns[-2].tokens.ids) if len(turns) > 1 else 0
        preferred_size = min(max(previous_size, _MIN_CONTEXT_TOKEN_COUNT), _MAX_CONTEXT_TOKEN_COUNT)
        rows = _build_rows(turns, preferred_size)
        turn_start = len(rows) - len(turns[-1].tokens.ids) + 1
        for start, stop in pairwise(_find_piece_boundaries(turns[-1])):
            context_size = min(preferred_size, WINDOW_TOKEN_COUNT - len(prefix) - (stop - start))
            first = turn_start + start
            window = np.concatenate([prefix, rows[max(first - context_size, 0) : turn_start + stop]])
            if start:
                # The earlier pieces of this turn are context, like an earlier turn of the same speaker.
                context = window[len(prefix) : len(window) - (stop - start)]
                context[context[:, 3] == len(turns) - 1, 1] += _SPEAKER_TYPE_COUNT
            yield Window(window[:, :3], window[:, 3:], stop - start)


def count_mentions(mention_counts: dict[int, int], matches: Iterable[Match]) -> None:
    """Add 1 to `mention_counts` for each distinct concept among one turn's `matches`."""
    for concept in dict.fromkeys(concept for _, _, concept in matches):
        mention_counts[concept] = mention_counts.get(concept, 0) + 1


def _blank_modifiers(text: str) -> str:
    """Replace modifiers with spaces, so that "pain in my chest" matches "pain in your left chest"."""
    return _MODIFIER.sub(lambda match: " " * len(match[0]), text)


def _build_rows(turns: Sequence[TokenisedTurn], context_size: int) -> Array:
    """Return the columns of `Window.inputs` and `Window.sources`, without the turns' start markers.

    The rows cover the last of `turns`, and enough earlier ones for `context_size` tokens.
    """
    first_index = len(turns) - 1
    while first_index and context_size > 0:
        first_index -= 1
        context_size -= len(turns[first_index].tokens.ids) - 1
    columns: tuple[list[int], ...] = ([], [], [], [], [])
    for index, turn in enumerate(turns[first_index:], first_index):
        count = len(turn.tokens.ids) - 1
        segment = 1 + turn.speaker_type + _SPEAKER_TYPE_COUNT * min(len(turns) - 1 - index, _MAX_DISTANCE)
        marks = [0] * (count + 1)
        for start, end, concept in turn.matches:
            first, stop = get_token_span(turn.tokens, start, end)
            marks[first:stop] = [concept + 1] * (stop - first)
        parts = turn.tokens.ids[1:], [segment] * count, marks[1:], [index] * count, range(1, count + 1)
        for column, part in zip(columns, parts, strict=True):
            column.extend(part)
    return np.array(columns, np.int64).T


def _find_piece_boundaries(turn: TokenisedTurn) -> list[int]:
    """Return boundaries among the turn's rows, after a sentence where possible and else between words."""
    row_count = len(turn.tokens.ids) - 1

    def rank_boundary(row: int) -> tuple[bool, bool, int]:
        previous_token = turn.text[slice(*turn.tokens.offsets[row])]
        return previous_token in (".", "!"), turn.tokens.shapes[row + 1] < CONTINUES, row

    boundaries = [0]
    while row_count - boundaries[-1] > _MAX_PIECE_TOKEN_COUNT:
        # The last piece keeps several tokens, so that it is never the end marker alone.
        last = min(boundaries[-1] + _MAX_PIECE_TOKEN_COUNT, row_count - 8)
        boundaries.append(max(range(last - _MAX_PIECE_TOKEN_COUNT // 2, last + 1), key=rank_boundary))
    return [*boundaries, row_count]
