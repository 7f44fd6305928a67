"""English words that a speech recogniser could write in place of others: "know" for "no"."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

_MAX_HOMOPHONE_COUNT = 10
_SILENT = re.compile(r"^k(?=n)|^w(?=r)|(?<=.)g?h|(?<=[aeiou])w|'")
_SOUND_CLASSES = str.maketrans("bvdzcgqjxeiouy", "pftskkkssaaaaa")


@lru_cache(maxsize=50_000)
def _compute_phonetic_key(word: str) -> str:
    """Return the consonant classes of `word`. Vowels are recognised worst, so only an initial one counts."""
    sounds = _SILENT.sub("", word.replace("ph", "f").replace("ch", "s")).translate(_SOUND_CLASSES)
    return re.sub(r"(?<=.)a", "", re.sub(r"(.)\1+", r"\1", sounds))


class HomophoneIndex:
    """Indexes a tokenizer's `vocabulary`, whose lowest ids are the most frequent words."""

    def __init__(self, vocabulary: Mapping[str, int]) -> None:
        self._words_by_key = defaultdict(list)
        for token in sorted(vocabulary, key=vocabulary.__getitem__):
            if word := re.fullmatch(r"[▁Ġ]?([a-z]{2,})", token):
                self._words_by_key[_compute_phonetic_key(word[1])].append(word[1])

    def find_homophones(self, word: str) -> list[str]:
        candidates = self._words_by_key.get(_compute_phonetic_key(word), ())
        return [other for other in candidates if other != word and abs(len(other) - len(word)) <= 2][
            :_MAX_HOMOPHONE_COUNT
        ]
