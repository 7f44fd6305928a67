"""Recognise the terms of a medical history: from lists, and for drug names also by word shape."""

import hashlib
import re
import struct
import tomllib
import zlib
from array import array
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

from turnsense.text.phrase_matcher import PhraseMatcher

FEATURE_COUNT = 2**16
WEIGHT_SCALE = 16  # the stored int8 weights are the classifier's weights times this
WEIGHTS_FILE_NAME = "drug_name_weights.bin"
FILTER_BIT_COUNT = 2**20
FILTER_FILE_NAME = "english_word_filter.bin"  # a Bloom filter
CONDITION_HEADS = frozenset(
    {
        "cancer",
        "cancers",
        "disease",
        "syndrome",
        "disorder",
        "surgery",
        "replacement",
        "transplant",
        "deficiency",
    }
)
_CONDITION_WORD = re.compile(
    r"(?!diagnos|prognos|aroma|diploma|academ|oklahoma|tacoma)\w{2,}(?:itis|osis|a?emia|oma|opathy|ectomy"
    r"|otomy"
    r"|oplasty)"
)
_MIN_NAME_LENGTH = 4
_FILTER_HASH_COUNT = 6
_INFLECTIONS = (
    ("s", ""),
    ("es", ""),
    ("ed", ""),
    ("ed", "e"),
    ("ing", ""),
    ("ing", "e"),
    ("ly", ""),
    ("er", ""),
)


class Term(NamedTuple):
    """A term in a clause. `key` is the same for all names of one term, and `kind` is its list's name."""

    start: int
    end: int
    key: str
    kind: str


def find_terms(text: str) -> list[Term]:
    """Return the longest matches in `text` of the lists in `data/terms.toml`."""
    return [Term(start, end, *label) for start, end, label in _build_matcher().find(text)]


@lru_cache(maxsize=50_000)
def is_possible_term(word: str) -> bool:
    """Return whether a clause with the lower-case `word` can have a listed or an unlisted term."""
    return word in _get_keywords() or has_condition_suffix(word) or is_unknown_word(word)


@lru_cache(maxsize=50_000)
def has_condition_suffix(word: str) -> bool:
    return bool(_CONDITION_WORD.fullmatch(word))


@lru_cache(maxsize=50_000)
def is_unknown_word(word: str) -> bool:
    """Return whether the lower-case `word` can be a name, and is no English word."""
    return len(word) >= _MIN_NAME_LENGTH and word.isalpha() and word.isascii() and not is_english_word(word)


@cache
def load_terms() -> dict[str, list[list[str]]]:
    """Return the names of each term, by list name."""
    lists = tomllib.loads((files(__package__) / "data" / "terms.toml").read_text(encoding="utf-8"))
    return {
        kind: [term.split("/") for term in re.split(r"; |\n", text.strip())] for kind, text in lists.items()
    }


def get_feature_indices(word: str) -> list[int]:
    """Return the hashed features of the lower-case `word`: a bias, the word and its character n-grams."""
    padded_word = f"<{word}>"
    ngrams = [
        padded_word[start : start + length]
        for length in (2, 3, 4, 5)
        for start in range(len(padded_word) - length + 1)
    ]
    return [zlib.crc32(feature.encode()) % FEATURE_COUNT for feature in ("bias", f"={word}", *ngrams)]


def compute_drug_name_logit(word: str) -> float:
    """Return the log-odds that the lower-case `word` is a drug name and no ordinary English word."""
    weights = _load_bytes(WEIGHTS_FILE_NAME)
    return sum(weights[index] for index in get_feature_indices(word)) / WEIGHT_SCALE


def get_filter_indices(word: str) -> list[int]:
    """Return the bits of the Bloom filter that are set for `word`."""
    digest = hashlib.blake2b(word.encode(), digest_size=4 * _FILTER_HASH_COUNT).digest()
    return [value % FILTER_BIT_COUNT for (value,) in struct.iter_unpack("<I", digest)]


@lru_cache(maxsize=50_000)
def is_english_word(word: str) -> bool:
    """Return whether the lower-case `word`, or its stem, is in the classifier's negative examples."""
    bits = _load_bytes(FILTER_FILE_NAME)
    stems = [word.removesuffix(suffix) + ending for suffix, ending in _INFLECTIONS if word.endswith(suffix)]
    return any(
        all(bits[index // 8] >> index % 8 & 1 for index in get_filter_indices(form))
        for form in (word, *stems)
    )


@cache
def _load_bytes(file_name: str) -> "array[int]":
    return array("b", (files(__package__) / "data" / file_name).read_bytes())


def _iterate_names() -> Iterator[tuple[str, tuple[str, str]]]:
    """Yield each name that is a term by itself, with its key and kind."""
    for kind, terms in load_terms().items():
        if kind not in ("condition_modifiers", "non_drugs"):
            yield from ((name, (names[0], kind)) for names in terms for name in names)


@cache
def _build_matcher() -> PhraseMatcher[tuple[str, str]]:
    return PhraseMatcher(_iterate_names(), plurals=True)


@cache
def _get_keywords() -> frozenset[str]:
    """Return one word of each name, and its plural. The longest word of a name is seldom a frequent one."""
    words = {max(name.split(), key=len) for name, _ in _iterate_names()}
    return CONDITION_HEADS.union(words, (f"{word}s" for word in words))
