"""The fields of `labels`, on dialogues or on turns, and their vocabularies."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypeAlias

from turnsense.card import Card
from turnsense.dialogue import Dialogue, Scalar, Turn
from turnsense.logs import logger

Level: TypeAlias = Literal["dialogue", "turn"]
Value: TypeAlias = Scalar | None
NO_VALUE = "(none of the known values)"  # the display name of None
CARD_PREFIXES: dict[Level, str] = {"dialogue": "dialogue_labels.", "turn": "labels."}
MAX_VALUE_COUNT = 500
_MIN_IDENTIFIER_COUNT = 20  # with fewer examples, one for each value is few-shot data


def get_card_fields(card: Card, level: Level) -> dict[str, list[str]]:
    """Return the values of each field that the model of `card` predicts at `level`."""
    prefix = CARD_PREFIXES[level]
    return {
        name.removeprefix(prefix): values for name, values in card.labels.items() if name.startswith(prefix)
    }


def normalise_value(value: Value) -> str | None:
    """Return the key by which label values are compared, which ignores letter case and spacing."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None else " ".join(unicodedata.normalize("NFC", str(value)).casefold().split())


def format_value(value: Value) -> str:
    if value is None:
        return NO_VALUE
    return str(value).lower() if isinstance(value, bool) else str(value)


def get_labels(record: Dialogue | Turn) -> dict[str, Value]:
    """Return the `labels` of `record` without blank values, which mean unlabelled."""
    return {field: value for field, value in (record.labels or {}).items() if normalise_value(value) != ""}


def build_vocabularies(
    records: Iterable[Dialogue | Turn], base_vocabularies: Mapping[str, Sequence[Scalar]]
) -> dict[str, list[Scalar]]:
    """Return the values of each learnable field of `records`, after those of `base_vocabularies`.

    A value has its most frequent spelling. A constant or an identifier is not learnable, and logs a warning.
    """
    spellings: defaultdict[str, defaultdict[str | None, Counter[Value]]] = defaultdict(
        lambda: defaultdict(Counter)
    )
    for record in records:
        for field, value in get_labels(record).items():
            spellings[field][normalise_value(value)][value.strip() if isinstance(value, str) else value] += 1
    vocabularies = {field: list(values) for field, values in base_vocabularies.items()}
    for field, counters in spellings.items():
        counts = [counter.total() for counter in counters.values()]
        problem = "it has only one value" if len(counts) == 1 else find_vocabulary_problem(counts)
        if problem and field not in vocabularies:
            logger.warning("The label field %r is not learned, because %s.", field, problem)
            continue
        values = vocabularies.setdefault(field, [])
        new_keys = counters.keys() - set(map(normalise_value, values))
        new_values = (counters[key].most_common(1)[0][0] for key in sorted(new_keys, key=str))
        values += [value for value in new_values if value is not None]
    return vocabularies


def find_vocabulary_problem(value_counts: Sequence[int]) -> str | None:
    """Return why a field with `value_counts` is an identifier or free text, or None if it is categorical."""
    if len(value_counts) > MAX_VALUE_COUNT:
        return f"it has {len(value_counts):,} values, and the limit is {MAX_VALUE_COUNT}"
    if 2 * value_counts.count(1) > sum(value_counts) >= _MIN_IDENTIFIER_COUNT:
        return "most of its examples have a value that occurs only once"
    return None
