"""Tokenise a text word by word from a cache, which is several times as fast as a call for each text."""

import json
from collections.abc import Callable
from functools import lru_cache, partial

from tokenizers import Tokenizer
from tokenizers.normalizers import BertNormalizer

from turnsense.text.tokens import Tokens, tokenise_text, validate_text
from turnsense.text.transcript import blank_markers

_CACHE_SIZE = 16_384  # words, at about 0.7 kB each
_MAX_WORD_LENGTH = 40  # characters; a text with a longer word is tokenised whole, which bounds the cache


def create_text_tokeniser(tokenizer: Tokenizer) -> Callable[[str], Tokens]:
    """Return a function with the results of `tokenise_text`. Threads may share it."""
    tokenise_whole = partial(tokenise_text, tokenizer)
    if not _is_split_at_spaces(tokenizer):
        return tokenise_whole
    tokenise_word = lru_cache(_CACHE_SIZE)(tokenise_whole)
    start_id, end_id = tokenise_whole("").ids

    def tokenise_words(text: str) -> Tokens:
        validate_text(text)
        words = blank_markers(text).split(" ")
        if max(map(len, words)) > _MAX_WORD_LENGTH:
            return tokenise_whole(text)
        ids, offsets, shapes, position = [start_id], [(0, 0)], [0], 0
        for word in words:
            word_ids, word_offsets, word_shapes = tokenise_word(word)
            for index in range(1, len(word_ids) - 1):
                start, end = word_offsets[index]
                ids.append(word_ids[index])
                offsets.append((position + start, position + end))
                shapes.append(word_shapes[index])
            position += len(word) + 1
        return Tokens([*ids, end_id], [*offsets, (0, 0)], [*shapes, 0])

    return tokenise_words


def _is_split_at_spaces(tokenizer: Tokenizer) -> bool:
    """Whether the tokens of a word never depend on the text beyond the spaces around it."""
    # The steps are read from JSON, because iterating over a Sequence never ends in tokenizers 0.21.0.
    state = json.loads(tokenizer.pre_tokenizer.__getstate__()) if tokenizer.pre_tokenizer else {}
    step_types = [step.get("type") for step in state.get("pretokenizers", [state])]
    return (
        isinstance(tokenizer.normalizer, BertNormalizer)
        and step_types in (["BertPreTokenizer"], ["BertPreTokenizer", "Split"])
        and all(token.special for token in tokenizer.get_added_tokens_decoder().values())
    )
