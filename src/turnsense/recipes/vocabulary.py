"""Whole-word vocabularies: counted from transcripts, or read with their vectors from a GloVe file."""

import io
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from turnsense.backend.graph import Array
from turnsense.errors import InputError
from turnsense.formats.streams import open_binary_stream

SPECIAL_TOKENS = ("[UNK]", "[CLS]", "[SEP]")
_MAX_FREQUENT_WORD_COUNT = 100_000  # of a GloVe file, which lists the commonest first


def create_word_tokenizer(words: Sequence[str]) -> Tokenizer:
    """Return a lower-casing tokenizer whose ids are those of `words`, then `SPECIAL_TOKENS`."""
    ids = {word: index for index, word in enumerate([*words, *SPECIAL_TOKENS])}
    tokenizer = Tokenizer(models.WordLevel(ids, unk_token=SPECIAL_TOKENS[0]))
    tokenizer.normalizer = normalizers.BertNormalizer(strip_accents=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]", special_tokens=[(token, ids[token]) for token in SPECIAL_TOKENS[1:]]
    )
    return tokenizer


def count_words(texts: Iterable[str]) -> Counter[str]:
    empty_tokenizer = create_word_tokenizer([])
    normalise, split = (
        empty_tokenizer.normalizer.normalize_str,
        empty_tokenizer.pre_tokenizer.pre_tokenize_str,
    )
    return Counter(word for text in texts for word, _ in split(normalise(text)))


def read_glove(path: str, texts: Iterable[str]) -> tuple[Tokenizer, Array]:
    """Read the most frequent words at `path`, and those of `texts`. Special tokens get zero vectors."""
    if not Path(path).is_file():
        raise InputError(
            f"There is no file {path}. Give a GloVe text file, with a word and its numbers a line."
        )
    word_counts, vector_size = count_words(texts), 0
    vectors: dict[str, Array] = {}
    with open_binary_stream(Path(path)) as file:
        for line_number, line in enumerate(io.TextIOWrapper(file, "utf-8-sig", errors="replace"), 1):
            word = line.partition(" ")[0].lower()
            if (
                not line.strip()
                or word in vectors
                or (line_number > _MAX_FREQUENT_WORD_COUNT and word not in word_counts)
            ):
                continue
            fields = line.rstrip().split(" ")
            if line_number == 1 and len(fields) == 2 and all(map(str.isdecimal, fields)):
                continue  # word2vec and fastText start with their counts
            vector_size = vector_size or max(len(fields) - 1, 1)
            try:
                vector = np.array(fields[1:][-vector_size:], np.float32).reshape(vector_size)
                np.asarray_chkfinite(vector)
            except ValueError:
                raise InputError(
                    f"{path}, line {line_number}: expected a word and {vector_size} numbers, "
                    "separated by spaces. "
                    "Give a GloVe text file."
                ) from None
            if len(fields) == vector_size + 1:  # the Common Crawl files have a few words with spaces in them
                vectors[word] = vector
    if word_counts.keys().isdisjoint(vectors):
        raise InputError(f"{path} has none of the data's words. Give vectors for the data's language.")
    special_vectors = np.zeros((len(SPECIAL_TOKENS), vector_size), np.float32)
    return create_word_tokenizer(list(vectors)), np.concatenate([list(vectors.values()), special_vectors])
