"""The hashes that represent texts and filter terms in the vector table.

The vector table holds no text, so a purge has only SQLite to clear, and no user input reaches LanceDB's SQL.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import msgspec

from turnsense.dialogue import OUT_OF_SCOPE, STATUSES, Dialogue, Turn
from turnsense.errors import InputError
from turnsense.explore.hits import Filters
from turnsense.explore.store.dates import FilterTerm, list_query_date_terms, list_stored_date_terms

MAX_FILTER_VALUE_COUNT = 1_000
# Punctuation inside a number is significant, so that 1.5 differs from 15 and from 1,5.
_SEPARATOR_PATTERN = re.compile(r"""(?:[\s"'’“”!?。，、！？…]|[.,;:](?!\d))+""")


def compute_digest(*parts: object) -> bytes:
    """Return a 128-bit digest, which makes collisions among a billion dialogues negligible."""
    try:
        return blake2b(msgspec.json.encode(parts, order="deterministic"), digest_size=16).digest()
    except UnicodeError:
        raise InputError("Text must be valid Unicode, with no lone surrogate.") from None


def compute_text_key(*texts: str) -> int:
    """Return a hash that is equal for `texts` that differ only in letter case, spacing and punctuation."""
    return _hash_strings(*(_SEPARATOR_PATTERN.sub(" ", _fold_text(text)).strip() for text in texts))


def list_turn_terms(dialogue: Dialogue) -> Iterator[list[FilterTerm]]:
    """Yield the filter terms of each turn, such as ("intent", "refund") or ("meta", "queue", "billing")."""
    dialogue_terms = _list_meta_terms(dialogue.meta) + _list_label_terms(dialogue.labels)
    # A table's additional columns, such as "Queue", are in `extra`, and may be filled only on the first row.
    columns: dict[str, object] = {}
    inherited_terms = dialogue_terms
    for turn in dialogue.turns:
        turn_columns = {key: value for key, value in turn.extra.items() if not isinstance(value, list | dict)}
        if not turn_columns.items() <= columns.items():
            columns |= turn_columns
            inherited_terms = dialogue_terms + _list_meta_terms(columns)
        yield _list_own_terms(turn) + inherited_terms


def hash_stored_terms(terms: Iterable[FilterTerm]) -> list[int]:
    return [key for term in terms for key in _hash_stored_term(term)]


def hash_filters(filters: Filters, is_indexed: Callable[[int], bool]) -> list[list[int]]:
    """Return lists of filter keys. A turn passes `filters` if it has one key of each list."""
    fields = (
        filters.speaker,
        filters.intent,
        filters.finding,
        *filters.meta.values(),
        *filters.labels.values(),
    )
    if sum(len(_to_list(values)) for values in fields) > MAX_FILTER_VALUE_COUNT:
        raise InputError(f"The filters have more than {MAX_FILTER_VALUE_COUNT:,} values, which is the limit.")

    def list_meta_terms(key: str, values: Any) -> Iterator[FilterTerm]:
        for value in map(str, _to_list(values)):
            yield "meta", key, value
            yield from list_query_date_terms(key, value, lambda term: is_indexed(_hash_term(term)))

    term_lists: list[Iterable[FilterTerm]] = [
        [("speaker", name) for name in _to_list(filters.speaker)],
        [("intent", name) for name in _to_list(filters.intent)],
        [("finding", *_parse_finding_filter(text)) for text in _to_list(filters.finding)],
        *(list_meta_terms(key, values) for key, values in filters.meta.items()),
        *(
            [_create_label_term(key, value) for value in _to_list(values)]
            for key, values in filters.labels.items()
        ),
    ]
    return [keys for terms in term_lists if (keys := list(map(_hash_term, terms)))]


def _list_own_terms(turn: Turn) -> list[FilterTerm]:
    terms: list[FilterTerm] = [("speaker", name) for name in (turn.speaker, turn.speaker_role) if name]
    intents = dict.fromkeys([OUT_OF_SCOPE if turn.intent is None else turn.intent, *(turn.intents or ())])
    terms += [("intent", name) for name in intents if isinstance(name, str)]
    for finding in turn.findings or ():
        terms += [("finding", finding.concept, status) for status in ("", finding.status)]
    return terms + _list_label_terms(turn.labels)


def _list_label_terms(labels: Mapping[str, Any] | None) -> list[FilterTerm]:
    return [_create_label_term(key, value) for key, value in (labels or {}).items()]


def _create_label_term(key: str, value: Any) -> FilterTerm:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "labels", key, value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _list_meta_terms(meta: Mapping[str, Any] | None) -> list[FilterTerm]:
    items = msgspec.to_builtins(meta or {}).items()
    return [("meta", *pair) for key, value in items for pair in _flatten_value(str(key), value)]


def _flatten_value(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for nested_key, item in value.items():
            yield from _flatten_value(f"{key}.{nested_key}", item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _flatten_value(key, item)
    elif value is not None:
        yield key, str(value)
        if isinstance(value, float) and value.is_integer():  # data frames export 3 as 3.0
            yield key, str(int(value))


def _to_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple | set) else [values]


def _parse_finding_filter(text: str) -> tuple[str, str]:
    concept, separator, status = text.rpartition("=")
    if separator and _fold_text(status) not in STATUSES:
        raise InputError(f"A finding's status is one of: {', '.join(STATUSES)}. Got {status!r}.")
    return (concept, status) if separator else (text, "")


@lru_cache(maxsize=4096)
def _hash_stored_term(term: FilterTerm) -> tuple[int, ...]:
    date_terms = list_stored_date_terms(*term[1:]) if term[0] == "meta" else ()
    return tuple(map(_hash_term, dict.fromkeys([term, *date_terms])))


def _hash_term(term: FilterTerm) -> int:
    return _hash_strings(*map(_fold_text, term))


def _fold_text(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip()


def _hash_strings(*parts: str) -> int:
    return int.from_bytes(compute_digest(*parts)[:8]) >> 1
