"""Apply a turn's rejections, corrections and list edits to the state. They need no state labels."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnsense.dialogue import Slot, Turn, get_value_key, split_name_words
from turnsense.entities.lexer import split_words
from turnsense.schema import Schema
from turnsense.tasks.chunk import TurnChunk
from turnsense.tasks.slots.mentions import Mention, write_slots
from turnsense.tasks.slots.schema import SlotsSchema, get_state_key
from turnsense.tasks.state import cues
from turnsense.tasks.state.memory import StateMemory
from turnsense.tasks.state.rejections import SlotFacts, find_rejected

# With such an intent, "remove Priya" names the argument of the request, and rejects nothing.
_REMOVAL_INTENT_WORDS = split_words("remove delete cancel drop")


class TurnEdit(NamedTuple):
    """A turn's masked text, and its mentions by state key."""

    masked: str
    accepted: dict[str, list[Mention]]
    rejected: dict[str, list[Mention]]


class StateEditor:
    def __init__(self, schema: Schema) -> None:
        self._value_types = schema.value_types
        slots_schema = schema.find_task(SlotsSchema)
        slot_types = slots_schema.slot_types if slots_schema else []
        self._slot_types = {get_state_key(slot_type): slot_type for slot_type in slot_types}
        self._list_slots = slots_schema.list_slots if slots_schema else []

    def is_list(self, key: str, text: str, item_count: int) -> bool:
        """Whether the state slot `key`, which has `item_count` values, takes `text` as one more."""
        if self._list_slots is None:  # a format-1 model: any text slot whose value is not a proper name
            return item_count > 1 or (key not in self._value_types and text.islower())
        return item_count > 1 or key in self._list_slots

    def read_turn(self, chunk: TurnChunk, row: int, memory: StateMemory) -> TurnEdit:
        """Decide which of the turn's values are rejected, and move those to `Turn.rejected_slots`."""
        turn, text = chunk.turns[row], chunk.texts[row]
        mentions: list[Mention] = chunk.results["slots"][row] if "slots" in chunk.results else []
        untagged = list(self._find_untagged_items(text, mentions, memory))
        candidates = sorted(mentions + untagged, key=lambda mention: mention.slot.start)
        slots = [mention.slot for mention in candidates]
        if not slots and not memory.offers:
            return TurnEdit("", {}, {})
        masked = cues.mask_text(chunk.prefixes[row]) + cues.mask_text(
            text, [(slot.start, slot.end) for slot in slots]
        )
        for index in find_rejected(masked, slots, lambda slot: self._get_facts(slot, turn, memory)):
            candidates[index].is_rejected = True
        edit = TurnEdit(masked, defaultdict(list), defaultdict(list))
        # Only the tagger's mentions have tokens. An untagged item counts only if it is rejected.
        candidates = [mention for mention in candidates if mention.is_rejected or mention.stop]
        for mention in candidates:
            (edit.rejected if mention.is_rejected else edit.accepted)[get_state_key(mention.slot)].append(
                mention
            )
        if edit.rejected:
            write_slots(turn, candidates)
        return edit

    def update_slot(self, memory: StateMemory, key: str, edit: TurnEdit, turn_index: int) -> None:
        """Apply what `edit` says about the state slot `key`."""
        accepted, rejected = edit.accepted.get(key, []), edit.rejected.get(key, [])
        current = memory.get_items(key)
        rejected_keys = {
            get_value_key(value) for mention in rejected for value in (mention.text, mention.slot.value)
        }
        kept = [item for item in current if rejected_keys.isdisjoint(map(get_value_key, item))]
        is_edited = len(kept) < len(current)
        if accepted and accepted[0].joined_text:
            kept = kept[:-1]  # the value's first part
        elif accepted and not is_edited and not self._is_addition(memory, key, edit):
            kept = []
        if accepted or is_edited:
            items = kept + [(mention.text, mention.slot.value) for mention in accepted]
            memory.set_items(key, list({get_value_key(item[1]): item for item in items}.values()), turn_index)

    def is_list_edit(self, memory: StateMemory, key: str, edit: TurnEdit) -> bool:
        """Whether the turn gives `key` several values or adds to it, which one copied mention cannot do."""
        is_enumeration = len(edit.accepted[key]) > 1 and key in (self._list_slots or ())
        return is_enumeration or self._is_addition(memory, key, edit)

    def _is_addition(self, memory: StateMemory, key: str, edit: TurnEdit) -> bool:
        current, slot, masked = memory.get_items(key), edit.accepted[key][0].slot, edit.masked
        if not current or cues.RESTRICTION.search(masked):
            return False
        if cues.EXPLICIT_ADDITION.search(masked) and slot.name not in self._value_types:
            return True
        is_list = self.is_list(key, slot.text or "", len(current))
        return is_list and (memory.expects_addition or bool(cues.ADDITION.search(masked)))

    def _get_facts(self, slot: Slot, turn: Turn, memory: StateMemory) -> SlotFacts:
        items = memory.get_items(get_state_key(slot))
        is_list = self.is_list(get_state_key(slot), slot.text or "", len(items))
        is_in_state = any(get_value_key(slot.value) == get_value_key(value) for _, value in items)
        is_request = isinstance(turn.intent, str) and (
            not _REMOVAL_INTENT_WORDS.isdisjoint(split_name_words(turn.intent))
            or (bool(turn.intent_changed) and not is_list)
        )
        return SlotFacts(self._value_types.get(slot.name), is_list, is_in_state and not is_request)

    def _find_untagged_items(
        self, text: str, mentions: Sequence[Mention], memory: StateMemory
    ) -> Iterator[Mention]:
        """Yield the list items that `text` names but the tagger missed, as in an unseen way to remove one."""
        folded = text.lower()
        spans = [(mention.slot.start, mention.slot.end) for mention in mentions]
        for key, entry in memory.entries.items():
            is_list = isinstance(entry.value, list) or key in (self._list_slots or ())
            for item_text, value in entry.get_items() if is_list and key in self._slot_types else ():
                pattern = rf"\b{re.escape(item_text)}\b"
                match = re.search(pattern, text, re.IGNORECASE) if item_text.lower() in folded else None
                if match and all(end <= match.start() or match.end() <= start for start, end in spans):
                    spans.append(match.span())
                    slot = self._slot_types[key].create_slot(*match.span(), 1.0)
                    slot.text, slot.value = match[0], value
                    yield Mention(slot, 0, 0, self._slot_types[key].hidden)
