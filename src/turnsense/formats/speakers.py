"""Distinguish speaker names from other text before a colon, and normalise their spelling."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

NAME = r"(?:[^\W_]|\+(?=\d))[^:：?!？！。，<>\[\]\t\n]{0,59}?"  # a name or a telephone number
_NAME_PARTICLES = frozenset({"al", "bin", "da", "de", "del", "der", "di", "du", "la", "le", "van", "von"})
_MAX_CACHED_NAME_COUNT = 50_000  # a log can have a new customer in every conversation


def get_name_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".:")


class SpeakerNormaliser:
    """Maps `Doctor`, `doctor` and `Doctor:` to the spelling that it was first called with."""

    def __init__(self) -> None:
        self._spellings_by_key: dict[str, str] = {}
        self._cache: dict[str | None, str | None] = {}

    def __call__(self, name: str | None) -> str | None:
        if name in self._cache:
            return self._cache[name]
        if len(self._cache) > _MAX_CACHED_NAME_COUNT:
            self._cache.clear()
            self._spellings_by_key.clear()
        spelling = " ".join(unicodedata.normalize("NFC", name or "").split()).rstrip(":")
        key = get_name_key(spelling)
        self._cache[name] = self._spellings_by_key.setdefault(key, spelling) if key else None
        return self._cache[name]


def select_speaker_names(candidates: Iterable[str]) -> set[str]:
    """Return the keys of the `candidates` that are speaker names and not phrases such as "the plan is"."""
    names = list(candidates)
    counts = Counter(map(get_name_key, names))
    is_lower_case = sum(name.islower() for name in names) * 2 > len(names)
    return {
        get_name_key(name)
        for name in set(names)
        if is_capitalised(name)
        or (len(name.split()) <= 3 and (is_lower_case or counts[get_name_key(name)] > 1))
    }


def is_capitalised(name: str) -> bool:
    words = re.sub(r"\(.*", "", name).split()
    return len(words) <= 6 and all(not word[0].islower() or word in _NAME_PARTICLES for word in words)
