"""State by rule, for a model without state labels: the user's slots, and the offers that the user accepts."""

from collections import defaultdict
from collections.abc import Sequence

from turnsense.dialogue import get_value_key
from turnsense.schema import Schema
from turnsense.tasks.chunk import TurnChunk
from turnsense.tasks.protocols import Decoder
from turnsense.tasks.slots.mentions import Mention
from turnsense.tasks.slots.schema import SlotsSchema, get_state_key
from turnsense.tasks.state import cues
from turnsense.tasks.state.editor import StateEditor, TurnEdit
from turnsense.tasks.state.memory import StateEntry, StateMemory

_OFFER_TURN_COUNT = 7  # an offer stays open while the user asks about it
_MIN_OFFER_CONFIDENCE = 0.5


class RuleStateDecoder(Decoder[StateMemory]):
    memory_type = StateMemory
    uses_network = False

    def __init__(self, schema: Schema) -> None:
        self._editor = StateEditor(schema)
        slots_schema = schema.find_task(SlotsSchema)
        self._offered_slots = slots_schema.offered_slots if slots_schema else None

    def annotate_turns(self, chunk: TurnChunk, memory: StateMemory) -> None:
        for row, turn in enumerate(chunk.turns):
            turn_index = chunk.first_index + row
            if "state" not in chunk.roles[row].tasks:
                self._record_offers(chunk, row, memory)
                memory.expects_addition = cues.asks_for_more(chunk.texts[row])
                continue
            edit = self._editor.read_turn(chunk, row, memory)
            if memory.offers:
                self._answer_offers(memory, edit, turn_index)
            for key in dict.fromkeys([*edit.accepted, *edit.rejected]):
                self._editor.update_slot(memory, key, edit, turn_index)
            memory.write_state(turn_index, turn)

    def _record_offers(self, chunk: TurnChunk, row: int, memory: StateMemory) -> None:
        mentions: Sequence[Mention] = chunk.results["slots"][row]
        if not mentions:
            return
        # Unless this speaker's slots were labelled, a value may be mere information, such as a balance.
        is_labelled = self._offered_slots is not None and "slots" in chunk.roles[row].tasks
        groups = defaultdict(list)
        for mention in mentions:
            slot = mention.slot
            if (self._offered_slots is None or slot.name in self._offered_slots) and (
                is_labelled or cues.is_proposed(chunk.texts[row], slot.start, slot.end)
            ):
                groups[get_state_key(slot)].append(mention)
        for key, (mention, *others) in groups.items():
            is_choice = any(
                get_value_key(other.slot.value) != get_value_key(mention.slot.value) for other in others
            )
            if is_choice or (mention.slot.confidence or 0) < _MIN_OFFER_CONFIDENCE:
                memory.offers.pop(key, None)  # a yes to "Monday or Friday?" selects neither
            else:
                memory.offers[key] = StateEntry(mention.text, chunk.first_index + row, mention.slot.value)

    def _answer_offers(self, memory: StateMemory, edit: TurnEdit, turn_index: int) -> None:
        offers = {
            key: offer
            for key, offer in memory.offers.items()
            if turn_index - offer.turn <= _OFFER_TURN_COUNT
            and key not in edit.rejected
            and key not in edit.accepted
        }
        answer = cues.classify_answer(edit.masked)
        memory.offers = offers if answer is None else {}
        for key, offer in offers.items() if answer else ():
            items = memory.get_items(key)
            if all(get_value_key(value) != get_value_key(offer.value) for _, value in items):
                is_list = self._editor.is_list(key, str(offer.text), len(items))
                memory.set_items(key, (items if is_list else []) + offer.get_items(), offer.turn)
