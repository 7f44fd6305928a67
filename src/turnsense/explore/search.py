"""Find the turns that match a query, merge repeated texts, and read the neighbouring turns."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from turnsense.backend.graph import Array
from turnsense.explore.hits import Hit
from turnsense.explore.store.dialogues import DialogueStore
from turnsense.explore.store.keys import compute_text_key
from turnsense.explore.store.rows import Match, RowFilter
from turnsense.explore.store.tokens import Phrase, find_phrase_spans
from turnsense.explore.store.vectors import VectorStore

_CANDIDATES_PER_HIT = 6  # the first ranking is approximate, so more candidates get an exact score
_MIN_PAGE_HIT_COUNT = 10
_EQUIVALENT_SCORE = 0.95  # a turn with a higher score is a paraphrase of the query
MAX_PREFERRED_TURN_COUNT = 500  # words in more turns are common, and the vectors rank them well


class SearchQuery(NamedTuple):
    """`ParsedQuery` describes the phrases."""

    vector: Array
    row_filter: RowFilter
    limit: int
    neighbour_count: int  # on each side of a hit
    required_phrases: Sequence[Phrase] = ()
    preferred_phrase_sets: Sequence[Sequence[Phrase]] = ()


def find_hits(store: DialogueStore, vectors: VectorStore, query: SearchQuery) -> list[Hit]:
    """Return the hits of each tier of `_iterate_tiers` in turn, by descending score within a tier."""
    vectors.refresh()
    hits: dict[int, Hit] = {}  # by text key
    tier_indices: dict[int, int] = {}
    excluded_turns = set(query.row_filter.excluded_turns)
    excluded_text_keys: list[int] = []
    base_filter = query.row_filter._replace(
        excluded_text_keys=excluded_text_keys, excluded_turns=excluded_turns
    )
    for tier_index, (phrases, text_keys) in enumerate(_iterate_tiers(store, query)):
        for match in _iterate_matches(vectors, query, base_filter._replace(text_keys=text_keys)):
            turn_key = match.dialogue_number, match.position
            if turn_key in excluded_turns or (hit := _read_hit(store, match, query.neighbour_count)) is None:
                excluded_turns.add(turn_key)
                continue
            excluded_text_keys.append(match.text_key)
            if not (match.is_reply and _is_redundant_reply(hit, hits)):
                hit.matches = find_phrase_spans(hit.turn.text, phrases) if phrases else []
                hits[match.text_key], tier_indices[match.text_key] = hit, tier_index
                excluded_turns.add(turn_key)  # a reply has two rows
            if len(hits) == query.limit:
                break
        if len(hits) == query.limit:
            break
    ranked_keys = sorted(hits, key=lambda key: (tier_indices[key], -hits[key].score))
    counts = vectors.count_repeats(ranked_keys, query.row_filter._replace(excluded_turns=())) if hits else []
    return [replace(hits[key], count=count) for key, count in zip(ranked_keys, counts, strict=True)]


def _iterate_tiers(
    store: DialogueStore, query: SearchQuery
) -> Iterator[tuple[list[Phrase], list[int] | None]]:
    """Yield the phrases of each non-empty tier, best first, with the keys of its texts or None for all."""
    for preferred_phrases in query.preferred_phrase_sets:
        phrases = [*query.required_phrases, *preferred_phrases]
        if text_keys := store.find_text_keys(phrases, MAX_PREFERRED_TURN_COUNT):
            yield phrases, text_keys
    if not query.required_phrases:
        yield [], None
    elif text_keys := store.find_text_keys(query.required_phrases):
        yield list(query.required_phrases), text_keys


def _iterate_matches(vectors: VectorStore, query: SearchQuery, row_filter: RowFilter) -> Iterator[Match]:
    """Yield distinct texts, nearest first. Each page omits what the caller has excluded in `row_filter`."""
    page_size = _CANDIDATES_PER_HIT * max(query.limit, _MIN_PAGE_HIT_COUNT)
    while True:
        page = vectors.find_nearest(query.vector, row_filter, page_size)
        yield from page
        if len(page) < page_size:
            return


def _is_redundant_reply(reply: Hit, hits: dict[int, Hit]) -> bool:
    """Return whether the reply's own text is a hit, or its question is a hit that paraphrases the query."""
    question = hits.get(compute_text_key(reply.before[-1].text))
    return compute_text_key(reply.turn.text) in hits or bool(question and question.score > _EQUIVALENT_SCORE)


def _read_hit(store: DialogueStore, match: Match, neighbour_count: int) -> Hit | None:
    start = max(match.position - max(neighbour_count, match.is_reply), 0)
    turns = store.read_turns(match.dialogue_number, start, match.position + neighbour_count + 1)
    index = match.position - start
    if index >= len(turns) or (header := store.read_header(match.dialogue_number)) is None:
        return None
    return Hit(
        dialogue=header.name,
        position=match.position,
        score=round(match.score, 5),
        count=1,
        turn=turns[index],
        before=turns[:index],
        after=turns[index + 1 :],
        meta=header.dialogue.meta,
        source=header.source,
        labels=header.dialogue.labels,
    )
