"""Run all detectors on a transcript and merge their spans."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from turnsense.redaction.addresses import find_address_answers, find_formatted_addresses
from turnsense.redaction.birth_dates import find_birth_dates
from turnsense.redaction.cues import find_cues
from turnsense.redaction.identifiers import find_identifiers
from turnsense.redaction.names import find_names
from turnsense.redaction.number_runs import is_numeric
from turnsense.redaction.tokens import Span, Transcript, split_text_words, tokenise_text
from turnsense.redaction.vocabulary import FUNCTION_WORDS


def detect_spans(
    transcript: Transcript, name_words: Collection[str] = (), slot_spans: Iterable[Span] = ()
) -> list[Span]:
    """Return the personal data of `transcript` and `slot_spans`, in order and without overlaps.

    `name_words` are the parts of names that are known from other fields.
    """
    # Where spans overlap, the one that is listed first gives its type to their union.
    spans = list(slot_spans)
    if transcript.tokens:
        cues = find_cues(transcript)
        for turn, text in enumerate(transcript.texts):
            spans += find_formatted_addresses(text, turn)
        spans += find_birth_dates(transcript, cues)
        spans += find_address_answers(transcript, cues)
        repeats = list(_find_repeats(transcript, _merge_spans(spans)))
        spans += *find_identifiers(transcript, cues), *find_names(transcript, cues, name_words), *repeats
    return _merge_spans(spans)


def _find_repeats(transcript: Transcript, spans: Iterable[Span]) -> Iterator[Span]:
    """Yield the other occurrences of the text of `spans`."""
    phrases: dict[tuple[str, ...], Span] = {}
    for span in spans:
        text = transcript.texts[span.turn][span.start : span.end]
        phrase = tuple(token.word for token in tokenise_text(text))
        # A short number or a function word is too common to be a copy.
        if any(
            not (is_numeric(word) and len(word) < 4 + 5 * word.isalpha()) and word not in FUNCTION_WORDS
            for word in split_text_words(text)
        ):
            phrases.setdefault(phrase, span)
    lengths: defaultdict[str, set[int]] = defaultdict(set)
    for phrase in phrases:
        lengths[phrase[0]].add(len(phrase))
    for first, word in enumerate(transcript.words if phrases else ()):
        for length in lengths.get(word, ()):
            if original := phrases.get(tuple(transcript.words[first : first + length])):
                last = min(first + length, len(transcript.words)) - 1
                yield transcript.create_span(first, last, original.type, original.value)


def _merge_spans(spans: list[Span]) -> list[Span]:
    merged: list[tuple[Span, int]] = []
    for span, rank in sorted((span, rank) for rank, span in enumerate(spans)):
        if merged and merged[-1][0].turn == span.turn and span.start < merged[-1][0].end:
            previous, previous_rank = merged.pop()
            source = span if rank < previous_rank else previous
            span = source._replace(start=previous.start, end=max(previous.end, span.end))
            rank = min(rank, previous_rank)
        merged.append((span, rank))
    return [span for span, _ in merged]
