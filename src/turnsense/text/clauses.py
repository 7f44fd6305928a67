"""Split spoken English into normalised clauses, with or without letter case and punctuation.

A clause's text has lower-case words separated by single spaces, with contractions expanded and without
fillers, non-speech markers or repeated words, so that one regular expression matches every transcription.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from turnsense.text.phrase_matcher import FILLERS
from turnsense.text.transcript import blank_markers

MAX_CLAUSE_WORD_COUNT = 60  # bounds the cost of matching a clause
NUMBER_PATTERN = (
    r"(?:\d+(?:\.\d+)?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]{3,5}teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand)"
)
# A word, a number, a punctuation mark, or a filler of two words.
_TOKEN = re.compile(
    r"(?:[Yy]ou know|[Ii] mean)\b(?! (?:if|what|of|how|the name)\b)"
    r"|[^\W\d_]+(?:['’][^\W\d_]+)?|[.?!;,]|\d+(?:[./]\d+)*"
)
_PUNCTUATION = frozenset(".?!;,")


def create_word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_FILLERS = frozenset({*FILLERS, "umm", "uhh", "ah", "oh", "ohh", "hm", "hmm", "em", "you know", "i mean"})
_TITLES = create_word_set("dr mr mrs ms")
_SUFFIX_EXPANSIONS = {"ve": "have", "m": "am", "re": "are", "ll": "will", "d": "would"}
_EXPANSIONS = {
    **{
        f"{verb}nt": f"{verb} not"
        for verb in create_word_set("do does did have has had is was are were could would should")
    },
    **{f"{subject}s": f"{subject} is" for subject in create_word_set("it that there he she what how where")},
    **{"nt": "not", "cant": "can not", "cannot": "can not", "ca": "can", "wont": "will not", "wo": "will"},
    **{"im": "i am", "ive": "i have", "youre": "you are", "youve": "you have", "youll": "you will"},
    **{"gonna": "going to", "gon": "going", "wanna": "want to", "wan": "want", "na": "to", "lets": "let us"},
    **{"ok": "okay", "kinda": "kind of", "sorta": "sort of", "cause": "because"},
}
_DISCOURSE_WORDS = create_word_set("okay so and well alright but now then also actually great good sure like")
_ANSWER_WORDS = create_word_set("yes yeah yep yup no nope")
_WH_WORDS = create_word_set("what when where whereabouts which how why who")
_AUXILIARIES = create_word_set("do does did have has had is are was were can could would will should")
_SUBJECTS = create_word_set("i we he she they it you")
_QUESTION_SUBJECTS = create_word_set("you he she your anyone anybody anything there it that this they the")
# A subject after one of these words belongs to a subordinate clause or a question.
_SUBORDINATORS = (
    _WH_WORDS
    | _AUXILIARIES
    | create_word_set(
        "if whenever since after before until while that time anytime as think say said like know sure "
        "whether unless once than worried wondering hope thought told to case"
    )
)
_PREDICATES = _AUXILIARIES | create_word_set(
    "started starts began hurts hurt feels felt gets got comes came goes went seems looks sounds lasts "
    "happens just really kind helps helped"
)
_OBJECT_VERBS = create_word_set("i we me what will to not may might")  # as in "I have you on aspirin"
_CONJUNCTIONS = create_word_set("but although however alright yes yeah yep yup nope")
_BOUNDARY_WORDS = _CONJUNCTIONS | _AUXILIARIES | _WH_WORDS | _SUBJECTS | {"okay", "no", "my"}
_QUESTION_START = re.compile(
    rf"(?:(?:{'|'.join(_DISCOURSE_WORDS)}) )*(?:(?:{'|'.join(_AUXILIARIES)}) "
    r"(?:you|he|she|your|anyone|anybody|anything|there|it|that|this|they)\b|(?:is|are|does|did|has) the\b"
    rf"|any\b|ever\b|tell me\b|how\b|(?:{'|'.join(_WH_WORDS)})\b(?! (?:i|we|you|he|she|it|they|my)\b))"
)


class Clause(Struct):
    """The normalised `words` of a part of `source`, and their `text`. Test `word_set` before a pattern.

    `token_indices` and `follows_comma` have an item for each word. Source offsets are computed on demand.
    """

    text: str
    words: list[str]
    word_set: frozenset[str]
    is_question: bool
    sentence_index: int
    source: str
    token_indices: list[int]
    follows_comma: list[bool]

    def get_word_index(self, offset: int) -> int:
        """Return the index of the word at `offset` in `text`."""
        return self.text.count(" ", 0, offset)

    def iterate_words(self) -> Iterator[tuple[str, int, bool]]:
        """Yield each word, its offset in `text`, and whether it follows a comma."""
        offset = 0
        for word, follows_comma in zip(self.words, self.follows_comma, strict=True):
            yield word, offset, follows_comma
            offset += len(word) + 1

    def get_source_span(self, start: int, end: int) -> tuple[int, int]:
        """Convert offsets in `text` to offsets in `source`."""
        spans, indices = _find_token_spans(self.source), self.token_indices
        return spans[indices[self.get_word_index(start)]][0], spans[indices[self.get_word_index(end - 1)]][1]

    def get_normalised_span(self, source_start: int, source_end: int) -> tuple[int, int] | None:
        """Convert offsets in `source` to offsets in `text`, or return None if they lie outside."""
        spans, indices = _find_token_spans(self.source), self.token_indices
        if source_end <= spans[indices[0]][0] or spans[indices[-1]][1] <= source_start:
            return None
        inside = [
            position
            for position, index in enumerate(indices)
            if spans[index][0] < source_end and source_start < spans[index][1]
        ]
        if not inside:
            return None
        end = len(" ".join(self.words[: inside[-1] + 1]))
        return end - len(" ".join(self.words[inside[0] : inside[-1] + 1])), end


@lru_cache(maxsize=128)  # several tasks read the same chunk of turns
def split_clauses(text: str) -> tuple[Clause, ...]:
    source = blank_markers(text)
    clauses = []
    for sentence_index, (words, indices, commas, has_question_mark) in enumerate(_split_sentences(source)):
        start = 0
        for end in _find_clause_ends(words, commas):
            segment = words[start:end]
            clause_text = " ".join(segment)
            is_question = (has_question_mark and end == len(words)) or bool(
                _QUESTION_START.match(clause_text)
            )
            clauses.append(
                Clause(
                    clause_text,
                    segment,
                    frozenset(segment),
                    is_question,
                    sentence_index,
                    source,
                    indices[start:end],
                    commas[start:end],
                )
            )
            start = end
    return tuple(clauses)


@lru_cache(maxsize=64)
def _find_token_spans(source: str) -> list[tuple[int, int]]:
    return [match.span() for match in _TOKEN.finditer(source)]


def _split_sentences(source: str) -> Iterator[tuple[list[str], list[int], list[bool], bool]]:
    """Yield each sentence's words, their token indices and comma flags, and whether it ends with "?"."""
    words: list[str] = []
    indices: list[int] = []
    commas: list[bool] = []
    follows_comma = False
    for index, parts in enumerate(map(_normalise_token, _TOKEN.findall(source))):
        for word in parts:
            if word not in _PUNCTUATION:
                is_repeated = word in words[-3:]
                words.append(word)
                indices.append(index)
                commas.append(follows_comma)
                follows_comma = False
                if is_repeated and (length := _get_repetition_length(words)):
                    del words[-length:], commas[-length:], indices[-2 * length : -length]
            elif word == ",":
                follows_comma = True
            elif words and words[-1] not in _TITLES:
                yield words, indices, commas, word == "?"
                words, indices, commas = [], [], []
    if words:
        yield words, indices, commas, False


def _get_repetition_length(words: list[str]) -> int:
    """Return the length of the phrase of up to three words that `words` ends with twice, or 0."""
    for length in (1, 2, 3):
        if words[-length:] == words[-2 * length : -length]:
            return length
    return 0


@lru_cache(maxsize=20_000)
def _normalise_token(token: str) -> tuple[str, ...]:
    """Return the lower-case words of `token`: none for a filler, and two for a contraction."""
    token = token.lower().replace("’", "'")
    if token in _FILLERS:
        return ()
    stem, _, suffix = token.partition("'")
    if suffix in _SUFFIX_EXPANSIONS:
        return stem, _SUFFIX_EXPANSIONS[suffix]
    return tuple(_EXPANSIONS.get(stem + suffix, stem if suffix == "s" else stem + suffix).split())


def _find_clause_ends(words: list[str], commas: list[bool]) -> list[int]:
    ends: list[int] = []
    start, content_start = 0, -1  # `content_start` is the clause's first word that is no discourse word
    is_after_answer = False
    for index, word in enumerate(words):
        if index - start >= MAX_CLAUSE_WORD_COUNT or (
            content_start >= 0
            and (is_after_answer or word in _BOUNDARY_WORDS)
            and _is_clause_start(words, index, commas[index], content_start)
        ):
            boundary = index
            while boundary - 1 > start and words[boundary - 1] in ("and", "so", "then", "because"):
                boundary -= 1
            ends.append(boundary)
            start, content_start = boundary, -1
        is_after_answer = False
        if content_start < 0 and word not in _DISCOURSE_WORDS:
            content_start, is_after_answer = index, word in _ANSWER_WORDS
    ends.append(len(words))
    return ends


def _is_clause_start(words: list[str], index: int, follows_comma: bool, content_start: int) -> bool:
    """Return whether the word at `index` starts a new clause, after one with content from `content_start`."""
    text, previous_text = words[index], words[index - 1]
    next_text = words[index + 1] if index + 1 < len(words) else ""
    if text in _CONJUNCTIONS:
        return True
    if text == "okay":
        return bool(next_text) and previous_text not in _AUXILIARIES
    if content_start == index - 1 and previous_text in _ANSWER_WORDS:
        is_determiner = previous_text == "no" and not follows_comma
        if not is_determiner or text in _DISCOURSE_WORDS or text in ("just", "only", "not", "my", "except"):
            return True
    if text in _AUXILIARIES:
        if next_text not in _QUESTION_SUBJECTS or previous_text in _OBJECT_VERBS:
            return False
        if not _WH_WORDS.isdisjoint(words[max(content_start, index - 5) : index]):
            return False
        is_inverted = next_text in ("you", "he", "she", "anyone", "anybody", "anything")
        is_subject_known = previous_text in _SUBJECTS or previous_text == "that"
        return not is_subject_known and (is_inverted or previous_text in ("and", "so") or follows_comma)
    if text == "no":
        return previous_text not in _AUXILIARIES and previous_text not in ("got", "with")
    if text in _WH_WORDS:
        return text not in ("who", "which") and (
            next_text in _AUXILIARIES or next_text in ("about", "long", "often", "bad", "much", "many")
        )
    if text == "my":
        return previous_text in ("so", "because") or (follows_comma and words[content_start] in ("my", "i"))
    # Neither a spelled abbreviation ("I V") nor a hedge ("for, I'd say, days") is a subject.
    if text == "i" and (
        (len(next_text) == 1 and next_text != "a") or previous_text in ("past", "last", "for", "about")
    ):
        return False
    if text not in _SUBJECTS or (previous_text in _SUBORDINATORS and not follows_comma):
        return False
    if text == "you":
        return previous_text in ("and", "so") or (
            next_text in _AUXILIARIES and previous_text not in _SUBORDINATORS
        )
    return text != "it" or next_text in _PREDICATES
