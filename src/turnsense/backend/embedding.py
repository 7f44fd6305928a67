"""One vector for each turn, for search and clustering."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from turnsense.backend.graph import Array
from turnsense.backend.text_encoder import EncodedText, TextEncoder
from turnsense.dialogue import Dialogue, Turn
from turnsense.errors import InputError
from turnsense.text.transcript import Fragment, link_fragments

_MAX_REPLY_WORD_COUNT = 10  # a longer turn says what it is about
_QUESTION_WEIGHT = 1.5
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|\w+")  # in scripts without spaces, each character
_QUESTION_MARK = re.compile("[?？؟]")
_FULL_STOPS = tuple(".!。！।")


def embed_items(
    encoder: TextEncoder, items: Iterable[str | Dialogue] | str | Dialogue, *, context: bool = True
) -> Array:
    """Return unit vectors [rows, hidden_size]: one for each text, and for each turn of each dialogue.

    With `context`, the vector of a short reply includes the question that it answers, and that of a
    recogniser's fragment includes the earlier text of its utterance.
    """
    texts: list[str] = []
    rows: list[int] = []
    utterances: dict[int, str] = {}
    for item in [items] if isinstance(items, str | Dialogue) else items:
        if isinstance(item, str):
            texts.append(item)
        elif isinstance(item, Dialogue):
            if context:
                rows += [len(texts) + index for index in find_reply_indices(item.turns)]
                utterances |= {len(texts) + index: text for index, text in join_fragments(item.turns).items()}
            texts += [turn.text for turn in item.turns]
        else:
            raise InputError(
                f"Expected texts, or Dialogue objects as read() gives, not {type(item).__name__}."
            )
    vectors = embed_texts(encoder, [*texts, *utterances.values()])
    vectors[rows] = mix_with_questions(vectors, rows)
    vectors[list(utterances)] = vectors[len(texts) :]
    return vectors[: len(texts)]


def embed_texts(encoder: TextEncoder, texts: Sequence[str]) -> Array:
    """Return unit vectors [texts, hidden_size]. Identical texts are encoded once."""
    # Sorted texts fill the encoder's batches. The empty one gives an empty result its width.
    distinct = sorted(dict.fromkeys(texts), key=len) or [""]
    rows = {text: row for row, text in enumerate(distinct)}
    vectors: Array = np.array(list(map(compute_embedding, _encode_texts(encoder, distinct))))[
        [rows[text] for text in texts]
    ]
    return vectors


def compute_embedding(encoded: EncodedText) -> Array:
    return _normalise_vectors(encoded.vectors.sum(0))


def find_reply_indices(turns: Sequence[Turn]) -> list[int]:
    """Return the indices of the `turns` whose meaning depends on the previous turn."""
    return [index for index, pair in enumerate(pairwise(turns), 1) if _is_reply(*pair)]


def join_fragments(turns: Sequence[Turn]) -> dict[int, str]:
    """Return the text of the utterance so far, by the index of each of the `turns` that continues one."""
    fragments = link_fragments((turn.speaker, turn.text) for turn in turns)
    return {index: f"{prefix} {text}" for index, (text, prefix) in enumerate(fragments) if prefix}


def mix_with_questions(vectors: Array, rows: list[int]) -> Array:
    """Return the `vectors` at `rows`, each mixed with the previous row."""
    return _normalise_vectors(vectors[rows] + _QUESTION_WEIGHT * vectors[[row - 1 for row in rows]])


def _normalise_vectors(vectors: Array) -> Array:
    scaled: Array = vectors / np.sqrt(np.square(vectors).sum(-1, keepdims=True))
    return scaled


def _is_reply(previous_turn: Turn, turn: Turn) -> bool:
    previous_text = previous_turn.text.rstrip()
    return (
        (turn.speaker is None or turn.speaker != previous_turn.speaker)
        # A speech recogniser may write no punctuation, so only a full stop rules a question out.
        and bool(
            previous_text
            and (_QUESTION_MARK.search(previous_text) or not previous_text.endswith(_FULL_STOPS))
        )
        and not _QUESTION_MARK.search(turn.text)
        and 0 < len(_WORD.findall(turn.text)) <= _MAX_REPLY_WORD_COUNT
    )


def _encode_texts(encoder: TextEncoder, texts: list[str]) -> Iterator[EncodedText]:
    if len(texts) == 1:  # a query, which has two threads to itself
        return encoder.encode([Fragment(texts[0])])
    return (encoded for _, (encoded,) in encoder.stream(texts, lambda text: [Fragment(text)]))
