"""Find people's names: with the tagger, as spelled letters, and as repeats of a name found elsewhere."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from turnsense.entities.lexer import FILLERS, split_words
from turnsense.redaction.cues import Cue
from turnsense.redaction.name_tagger import WordFlag, load_name_tagger
from turnsense.redaction.tokens import BOUNDARIES, Span, Transcript, is_word
from turnsense.redaction.vocabulary import FUNCTION_WORDS, NUMBER_WORDS

_NAME_THRESHOLD = 0.4
_LOWER_CASE_THRESHOLD = 0.9  # for a dictionary word in lower case, in a turn that has capital letters
_FULL_NAME_THRESHOLD = 0.02  # for two adjacent capitalised words that are not in the dictionary
_ADJACENT_THRESHOLD = 0.15  # for a word next to a name
_REPEAT_THRESHOLD = 0.01  # for a dictionary word that is a name elsewhere in the dialogue
_MIN_LETTER_COUNT = 3  # of a spelling after a cue; one without a cue needs two more
# A symbol, a word with a digit, or an interjection. "Oh" is also a surname.
_NON_NAME = re.compile(r"[\W_].*|.*\d.*|oo+h*|ohh+|m+h*m+|mhm+|u+[hm]+|h+m+|[ae]h+|erm?|aw+|uh?huh")
TITLES = split_words("mr mrs ms mx miss mister missus dr doctor prof professor sir madam nurse")
_SPELLING_ALPHABET = split_words(
    "alpha alfa bravo charlie delta echo foxtrot golf hotel india juliet juliett kilo lima mike november "
    "oscar papa quebec romeo sierra tango uniform victor whiskey whisky xray yankee zulu"
)
_VERBS_AFTER_PRONOUN = split_words(
    "am was have had need want would will lost think just can do don't got like"
)
_SPELLING_SEPARATORS = FILLERS | split_words("- , . double")


def is_dictionary_word(word: str) -> bool:
    return bool(load_name_tagger().encoder.get_flags(word) & WordFlag.DICTIONARY)


def find_names(transcript: Transcript, cues: Sequence[Cue], known_words: Collection[str]) -> Iterator[Span]:
    """Yield the names in `transcript`. `known_words` are parts of names from other fields."""
    words = transcript.words
    probabilities = load_name_tagger().compute_probabilities(transcript)
    scores = {
        index: float(probabilities[index])
        for index in (probabilities > _REPEAT_THRESHOLD).nonzero()[0].tolist()
        if words[index] not in TITLES and not _NON_NAME.fullmatch(words[index])
    }
    for cue in cues:  # abbreviations such as "dob" and "iban" look like names
        for index in range(cue.first, cue.scope.start):
            scores.pop(index, None)
    indices = {index for index, score in scores.items() if score > _get_threshold(transcript, index)}
    name_words = {words[index] for index in indices}.union(known_words)
    spellings = list(_find_spellings(transcript, cues, name_words))
    name_words = {word for word in name_words.union(span.value for span in spellings) if len(word) > 1}
    for index in [index for index, word in enumerate(words) if word in name_words]:
        word = words[index]
        if word in FUNCTION_WORDS or word in NUMBER_WORDS:
            is_repeat = scores.get(index, 0) > _ADJACENT_THRESHOLD
        else:
            is_repeat = index in scores or not is_dictionary_word(word)
        if is_repeat:
            indices.add(index)
    for index in sorted(indices):
        for step in (-1, 1):
            neighbour = index + step * (2 if transcript.get_word(index + step) == "-" else 1)
            if scores.get(neighbour, 0) > _ADJACENT_THRESHOLD:
                indices.add(neighbour)
    yield from spellings
    first = None
    for index in sorted(indices):
        first = index if first is None else first
        if index + 1 not in indices and not (index + 2 in indices and words[index + 1] == "-"):
            yield transcript.create_span(first, index, "NAME")
            first = None


def _get_threshold(transcript: Transcript, index: int) -> float:
    if _is_proper_noun(transcript, index) and any(
        _is_proper_noun(transcript, index + step) for step in (-1, 1)
    ):
        return _FULL_NAME_THRESHOLD
    word, turn, start, _ = transcript.tokens[index]
    text = transcript.texts[turn]
    is_lower_case = text[start].islower() and text[0].isupper()
    return _LOWER_CASE_THRESHOLD if is_lower_case and is_dictionary_word(word) else _NAME_THRESHOLD


def _is_proper_noun(transcript: Transcript, index: int) -> bool:
    if not transcript.get_word(index).isalpha():
        return False
    word, turn, start, end = transcript.tokens[index]
    return transcript.texts[turn][start:end].istitle() and not is_dictionary_word(word)


def _find_spellings(transcript: Transcript, cues: Iterable[Cue], name_words: set[str]) -> Iterator[Span]:
    """Yield each turn's part of the words that are spelled, as in "s m i t h" or "S as in Sam, M, I"."""
    words = transcript.words
    expected_indices = {index for cue in cues if cue.type == "NAME" for index in cue.scope}
    end = 0
    for start in [index for index, word in enumerate(words) if len(word) == 1 or word in _SPELLING_ALPHABET]:
        if start < end or not words[start].isalpha():
            continue
        letters, parts, end = _read_spelling(transcript, start)
        min_count = _MIN_LETTER_COUNT if start in expected_indices else _MIN_LETTER_COUNT + 2
        if (len(letters) >= min_count and len(set(letters)) > 1 + (start not in expected_indices)) or (
            len(letters) > 1 and letters in name_words
        ):
            yield from (transcript.create_span(first, last, "NAME", letters) for first, last in parts)


def _read_spelling(transcript: Transcript, start: int) -> tuple[str, list[tuple[int, int]], int]:
    """Return the letters from token `start` on, their index range in each turn, and the end index."""
    get_word = transcript.get_word
    letters: list[str] = []
    parts: list[tuple[int, int]] = []
    index = end = start
    while index - end < 6:
        word, following = get_word(index), get_word(index + 1)
        is_sentence_start = word == "i" and following in _VERBS_AFTER_PRONOUN
        if ((len(word) == 1 and word.isalpha()) or word in _SPELLING_ALPHABET) and not is_sentence_start:
            letters.append(word[0] * (2 if get_word(index - 1) == "double" else 1))
            length = (
                3
                if (following, get_word(index + 2)) == ("as", "in")
                else 2
                if following in ("for", "like")
                else 0
            )
            example = get_word(index + length)
            last = index + length if is_word(example) and example[0] == word[0] else index
            is_same_turn = parts and transcript.tokens[parts[-1][0]].turn == transcript.tokens[index].turn
            parts.append((parts.pop()[0] if is_same_turn else index, last))
            index = end = last + 1
        elif (
            word in _SPELLING_SEPARATORS
            or word in BOUNDARIES
            or word in ("okay", "yes", "yeah", "mhm", "huh")
        ):
            index += 1
        else:
            break
    return "".join(letters), parts, max(end, start + 1)
