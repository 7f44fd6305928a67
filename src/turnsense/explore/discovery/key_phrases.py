"""Extract the phrases that distinguish each group from the others, and build its name from them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cmp_to_key
from itertools import combinations
from math import log

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from turnsense.backend.graph import Array
from turnsense.explore.discovery.turn_types import SMALL_TALK_WORDS, split_words
from turnsense.text.phrase_matcher import find_words
from turnsense.text.transcript import blank_markers

_PHRASE_COUNT = 5
_MAX_NAME_WORD_COUNT = 5  # the candidates for a name
_TOP_WORDS_BONUS = 0.1  # added to the score of the name that has the most distinctive words
_MIN_SCORE_RATIO = 0.1  # of a phrase's score to that of the best phrase
_MAX_PHRASE_WORD_COUNT = 3
_MAX_TEXT_COUNT, _MAX_TEXT_LENGTH = 300, 400  # texts of one group; characters of one text
_MAX_ROUTINE_RATIO = 0.25  # of a phrase's frequency in routine turns to its frequency in the group
# scikit-learn's stop words include words that name requests, as in "top up", "pay the bill" and "call back".
_CONTENT_WORDS = (
    "top up bill call back amount interest find move name empty full off out down show fire system"
)
_STOP_WORDS = (
    (ENGLISH_STOP_WORDS - set(_CONTENT_WORDS.split()))
    | SMALL_TALK_WORDS
    | {"want", "does", "did", "tell", "let", "uhm"}
)


def extract_key_phrases(
    groups: Sequence[Sequence[str]], routine_texts: Sequence[str] = ()
) -> list[list[str]]:
    """Return, for each group of texts, the phrases that are frequent in it and rare elsewhere, best first.

    Omits phrases, such as people's names, that are also frequent in `routine_texts`: one for each dialogue.
    """
    routine_frequencies = _compute_frequencies(routine_texts)
    group_frequencies = [
        {
            phrase: frequency
            for phrase, frequency in _compute_frequencies(texts).items()
            if routine_frequencies.get(phrase, 0) < _MAX_ROUTINE_RATIO * frequency
        }
        for texts in groups
    ]
    total_frequencies: Counter[str] = Counter()
    for frequencies in group_frequencies:
        total_frequencies.update(frequencies)
    return [_select_phrases(frequencies, total_frequencies, len(groups)) for frequencies in group_frequencies]


def create_group_name(
    phrases: Sequence[str],
    texts: Sequence[str],
    used_names: set[str],
    score_texts: Callable[[list[str]], Array],
) -> str:
    """Return a name such as `lost_card`, and add it to `used_names`.

    The candidates are pairs, then triples, of the words of `phrases`, in their usual order in `texts`.
    `score_texts` ranks them.
    """
    word_lists = [split_words(text[:_MAX_TEXT_LENGTH]) for text in texts[:_MAX_TEXT_COUNT]]

    def compare_positions(first: str, second: str) -> int:
        matching = (words for words in word_lists if first in words and second in words)
        return sum(1 if words.index(first) > words.index(second) else -1 for words in matching)

    def iterate_candidates() -> Iterator[str]:
        if phrases and len(split_words(phrases[0])) > len(phrases[0].split()):  # a script without spaces
            yield from ("_".join(phrases[:count]) for count in (1, 2, 3))
            return
        words = (word for phrase in phrases for word in split_words(phrase) if word not in _STOP_WORDS)
        words_by_stem: dict[str, str] = {}
        for word in words:
            words_by_stem.setdefault(_get_stem(word), word)
        key_words = list(words_by_stem.values())[:_MAX_NAME_WORD_COUNT]
        for count in (2, 3) if key_words else ():
            word_sets = combinations(key_words, min(count, len(key_words)))
            candidates = [" ".join(sorted(words, key=cmp_to_key(compare_positions))) for words in word_sets]
            scores = score_texts(candidates) + _TOP_WORDS_BONUS * (np.arange(len(candidates)) == 0)
            yield from (candidates[index].replace(" ", "_") for index in (-scores).argsort())

    name = next((candidate for candidate in iterate_candidates() if candidate not in used_names), None)
    name = name or f"{next(iterate_candidates(), 'group')}_{len(used_names) + 1}"
    used_names.add(name)
    return name


def _get_stem(word: str) -> str:
    return word[:5].removesuffix("s")


def _compute_frequencies(texts: Sequence[str]) -> dict[str, float]:
    """Return the fraction of `texts` that has each phrase, for the phrases in more than one text."""
    texts = texts[:_MAX_TEXT_COUNT]
    counts = Counter(phrase for text in texts for phrase in _iterate_phrases(text))
    return {phrase: count / len(texts) for phrase, count in counts.items() if count > 1}


def _iterate_phrases(text: str) -> Iterator[str]:
    text = blank_markers(text[:_MAX_TEXT_LENGTH]).casefold().replace("’", "'").replace("-", " ")
    words = find_words(text)
    is_content = [
        word[0] not in _STOP_WORDS and len(word[0].encode()) > 1 and word[0].isalpha() for word in words
    ]
    spans = (
        text[words[first].start() : words[last].end()]
        for first in range(len(words))
        for last in range(first, min(first + _MAX_PHRASE_WORD_COUNT, len(words)))
        if is_content[first] and is_content[last]
    )
    yield from dict.fromkeys(span for span in spans if not re.search(r"[^\w ']|  ", span))


def _select_phrases(
    frequencies: dict[str, float], total_frequencies: Counter[str], group_count: int
) -> list[str]:
    # A word that nearly always occurs in one phrase is represented by that phrase.
    subphrases = {
        subphrase
        for phrase, frequency in frequencies.items()
        for subphrase in _iterate_phrases(phrase)
        if subphrase != phrase and frequency > 0.6 * frequencies.get(subphrase, 0)
    }

    def score_phrase(phrase: str) -> float:
        rarity = log(1 + (group_count + 1) * frequencies[phrase] / (total_frequencies[phrase] + 0.5))
        return frequencies[phrase] * rarity * (1 + 0.5 * (len(split_words(phrase)) > 1))

    selected: list[str] = []
    used_stems: set[str] = set()
    for phrase in sorted(
        (phrase for phrase in frequencies if phrase not in subphrases), key=score_phrase, reverse=True
    ):
        if selected and score_phrase(phrase) < _MIN_SCORE_RATIO * score_phrase(selected[0]):
            break
        stems = {_get_stem(word) for word in split_words(phrase) if word not in _STOP_WORDS}
        if not stems <= used_stems:
            selected.append(phrase)
            used_stems |= stems
        if len(selected) == _PHRASE_COUNT:
            break
    return selected
