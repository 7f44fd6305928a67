"""Find listed phrases in a text, whatever their case, spacing and punctuation."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Generic, TypeVar

Label = TypeVar("Label")

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]+|[\u0300-\u036f]|(?<=\w)['’](?=[^\Ws]))+")
FILLERS = ("um", "uh", "er", "erm", "uhm")
_END = ""


@lru_cache(maxsize=20_000)
def _fold_word(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold().replace("'", "").replace("’", "")


def find_words(text: str) -> list[re.Match[str]]:
    return list(_WORD.finditer(text))


class PhraseMatcher(Generic[Label]):
    """A trie of phrases. A phrase that is listed twice keeps its first label."""

    def __init__(self, phrases: Iterable[tuple[str, Label]], *, plurals: bool = False) -> None:
        """With `plurals`, a listed "pain" also finds "pains", but a listed "fits" never finds "fit"."""
        self._trie: dict[str, Any] = {}
        phrases = list(phrases)
        for phrase, label in phrases + [(f"{phrase}s", label) for phrase, label in phrases if plurals]:
            node = self._trie
            for word in _WORD.findall(phrase):
                node = node.setdefault(_fold_word(word), {})
            if node is not self._trie:
                node.setdefault(_END, label)

    def find(self, text: str) -> list[tuple[int, int, Label]]:
        """Return the start, end and label of each longest match, in order. Fillers may interrupt one."""
        if not self._trie:
            return []
        folded = list(map(_fold_word, _WORD.findall(text)))
        if self._trie.keys().isdisjoint(folded):
            return []
        matches = find_words(text)
        spans, next_free_index = [], 0
        for first, word in enumerate(folded):
            if first < next_free_index or word not in self._trie:
                continue
            node, longest = self._trie, None
            for index in range(first, len(folded)):
                if folded[index] in node:
                    node = node[folded[index]]
                    if _END in node:
                        longest, next_free_index = (
                            (matches[first].start(), matches[index].end(), node[_END]),
                            index + 1,
                        )
                elif folded[index] not in FILLERS:
                    break
            if longest:
                spans.append(longest)
        return spans
