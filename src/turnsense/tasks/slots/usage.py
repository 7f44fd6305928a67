"""Learn from the labels how each slot is used: in lists, in offers, or with punctuation at its edges."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from msgspec import UNSET
from msgspec.structs import replace

from turnsense.dialogue import Dialogue, Turn, get_value_key, split_name_words
from turnsense.tasks.protocols import extend_vocabulary
from turnsense.tasks.slots.schema import SlotsSchema, get_state_key
from turnsense.tasks.slots.trimming import find_edge_tokens

_LIST_SEPARATOR = re.compile(r"[\s,、]*(?:(?:and|&|plus|uh|um)\s+)?", re.IGNORECASE)
_MIN_LIST_SHARE = 0.1  # of the turns with the slot
_MIN_REPEAT_SHARE = 0.15  # of the slot's labels


def add_usage(schema: SlotsSchema, dialogues: Sequence[Dialogue]) -> SlotsSchema:
    """Return `schema` with the usage in `dialogues` added to what it has."""
    turns = [turn for dialogue in dialogues for turn in dialogue.turns if turn.slots]
    speakers = {turn.speaker for turn in turns if turn.intent is not UNSET or turn.intents is not None}
    user_turns = [turn for turn in turns if turn.speaker in speakers] or turns
    edge_tokens = defaultdict(set, {name: set(kept) for name, kept in schema.edge_tokens.items()})
    for turn in turns:
        for slot in turn.slots or ():
            edge_tokens[slot.name] |= find_edge_tokens(turn.text[slot.start : slot.end])
    user_slots = {slot.name for turn in user_turns for slot in turn.slots or ()}
    return replace(
        schema,
        edge_tokens={name: sorted(kept) for name, kept in edge_tokens.items() if kept},
        list_slots=extend_vocabulary(schema.list_slots or [], _find_list_slots(user_turns)),
        offered_slots=extend_vocabulary(
            schema.offered_slots or [], sorted(user_slots | _find_item_slots(dialogues))
        ),
    )


def _find_list_slots(turns: Sequence[Turn]) -> list[str]:
    """Return the state keys whose values are enumerated, as in "ham and olives"."""
    turn_counts: Counter[str] = Counter()
    list_counts: Counter[str] = Counter()
    for turn in turns:
        slots = sorted(turn.slots or (), key=lambda slot: slot.start)
        turn_counts.update({get_state_key(slot) for slot in slots})
        list_counts.update(
            {
                get_state_key(left)
                for left, right in pairwise(slots)
                if get_state_key(left) == get_state_key(right)
                and _LIST_SEPARATOR.fullmatch(turn.text, left.end, right.start)
            }
        )
    return sorted(key for key, count in list_counts.items() if count >= _MIN_LIST_SHARE * turn_counts[key])


def _find_item_slots(dialogues: Sequence[Dialogue]) -> set[str]:
    """Return the slots that identify a proposed item: a name, or a value that a later turn confirms.

    Other slots that the user never gives, such as a price, only describe the item.
    """
    label_counts: Counter[str] = Counter()
    repeat_counts: Counter[str] = Counter()
    for dialogue in dialogues:
        values = Counter(
            pair
            for turn in dialogue.turns
            for pair in {
                (slot.name, get_value_key(turn.text[slot.start : slot.end])) for slot in turn.slots or ()
            }
        )
        for (name, _), count in values.items():
            label_counts[name] += count
            repeat_counts[name] += count - 1
    return {
        name
        for name, count in label_counts.items()
        if split_name_words(name)[-1:] in (["name"], ["title"])
        or repeat_counts[name] >= _MIN_REPEAT_SHARE * count
    }
