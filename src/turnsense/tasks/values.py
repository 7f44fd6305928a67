"""The parts of a schema that slots and state share: the lexicon, and the value type of each slot."""

import re
from collections import defaultdict
from collections.abc import Sequence

from turnsense.dialogue import Dialogue, Lexicon
from turnsense.entities import infer_value_types
from turnsense.errors import InputError
from turnsense.tasks.state.labels import collect_state_values

_RELATIVE_TYPES = ("date", "time", "datetime")


def build_value_types(dialogues: Sequence[Dialogue]) -> dict[str, str]:
    texts = defaultdict(list)
    for turn in (turn for dialogue in dialogues for turn in dialogue.turns):
        for slot in turn.slots or ():
            texts[slot.name].append(turn.text[slot.start : slot.end])
    return infer_value_types(collect_state_values(dialogues) | texts)


def build_lexicon(
    dialogues: Sequence[Dialogue], value_types: dict[str, str], base: Lexicon | None
) -> Lexicon:
    """Merge `base` and the lexicons of `dialogues`. A span whose `value` is another text adds a synonym."""
    merged = Lexicon()
    for lexicon in filter(None, (base, *(dialogue.lexicon for dialogue in dialogues))):
        for field in ("synonyms", "lookups", "patterns"):
            for name, entries in getattr(lexicon, field).items():
                getattr(merged, field).setdefault(name, []).extend(entries)
    for turn in (turn for dialogue in dialogues for turn in dialogue.turns):
        for slot in turn.slots or ():
            text = turn.text[slot.start : slot.end]
            # The value of "tomorrow" holds for one day only, and a predicted value is not the user's.
            is_constant = value_types.get(slot.name) not in _RELATIVE_TYPES and slot.confidence is None
            if (
                isinstance(slot.value, str)
                and slot.value != text
                and is_constant
                and not _is_timestamp(slot.value)
            ):
                merged.synonyms.setdefault(slot.value, []).append(text)
    for entries_by_name in (merged.synonyms, merged.lookups, merged.patterns):
        entries_by_name.update(
            {name: list(dict.fromkeys(entries)) for name, entries in entries_by_name.items()}
        )
    _validate_patterns(merged)
    return merged


def _is_timestamp(value: str) -> bool:
    return bool(re.fullmatch(r"\d{4}-\d\d-\d\d([T ]\d.*)?", value))


def _validate_patterns(lexicon: Lexicon) -> None:
    for name, patterns in lexicon.patterns.items():
        for pattern in patterns:
            try:
                re.compile(pattern, re.IGNORECASE)
            except (re.error, OverflowError, RecursionError) as error:
                raise InputError(
                    f"The lexicon pattern {pattern!r} of the slot {name!r} is not a valid regular "
                    f"expression ({error}). Correct or remove it."
                ) from None
