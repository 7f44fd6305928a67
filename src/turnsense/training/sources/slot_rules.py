"""Label slots by rule, from the built-in types and the listed values of a label specification."""

from collections import defaultdict
from collections.abc import Sequence

from turnsense.dialogue import Lexicon, Slot, split_name_words
from turnsense.entities import extract_entities
from turnsense.formats.label_specification import FieldDefinition
from turnsense.text.phrase_matcher import PhraseMatcher

_CONTEXT_WORD_COUNT = 4
_FUNCTION_WORDS = frozenset("a an and is of or that the which".split())  # noqa: SIM905
_TYPE_VALUES = {
    "number": "2|three|15|forty|120",
    "ordinal": "first|2nd|third|4th|tenth",
    "money": "$40|twenty dollars|£12.50|300 euros|$1,250",
    "date": "tomorrow|next Friday|3 May|March 14th|2031-06-21",
    "time": "7 pm|10:30|half past six|9:15 am|noon",
    "datetime": "tomorrow at 7 pm|Friday at 10:30|3 May at noon|today at 9 am",
    "duration": "two hours|15 minutes|a week|3 days|half an hour",
    "range": "from 2 pm to 4 pm|between 3 May and 7 May|from Monday to Friday",
    "email": "ana@example.com|j.smith@example.org|billing7@example.net",
    "phone": "202-555-0143|+44 20 7946 0958|(415) 555-0172",
    "url": "example.com/help|https://example.org|www.example.net",
}


def list_type_values(slot: FieldDefinition) -> list[str]:
    """Return model-written values of the built-in type of `slot`, or none if it has no type."""
    return _TYPE_VALUES[slot.type].split("|") if slot.type else []


def list_slot_phrases(slot: FieldDefinition) -> list[str]:
    """Return the examples of `slot`, its values, and the examples of each value, which are its synonyms."""
    return [*slot.examples, *(text for value in slot.values for text in (value.name, *value.examples))]


def build_slot_lexicon(slots: Sequence[FieldDefinition]) -> Lexicon:
    return Lexicon(
        synonyms={
            value.name: list(value.examples) for slot in slots for value in slot.values if value.examples
        },
        lookups={slot.name: list_slot_phrases(slot) for slot in slots if slot.values},
    )


class SlotLabeller:
    def __init__(self, slots: Sequence[FieldDefinition]) -> None:
        slots_by_phrase: defaultdict[str, list[FieldDefinition]] = defaultdict(list)
        self._slots_by_type: dict[str, list[FieldDefinition]] = {}
        for slot in slots:
            for phrase in dict.fromkeys(map(str.casefold, list_slot_phrases(slot))):
                slots_by_phrase[phrase].append(slot)
            if slot.type:
                self._slots_by_type.setdefault(slot.type, []).append(slot)
        self._matcher = PhraseMatcher(slots_by_phrase.items())

    def find_slots(self, text: str, previous_text: str = "") -> list[Slot] | None:
        """Return the slots of `text`, or None (unlabelled) if a value could belong to several."""
        matches = self._matcher.find(text)
        if self._slots_by_type:
            # Without `types`, the extractor does not report the numbers inside a date or an amount.
            entities = extract_entities(text)
            if not self._slots_by_type.keys().isdisjoint(("date", "time", "money")):
                entities += extract_entities(text, types=self._slots_by_type.keys() - {"number", "ordinal"})
            matches += [
                (entity.start, entity.end, self._slots_by_type[entity.type])
                for entity in entities
                if entity.type in self._slots_by_type
            ]
        slots: list[Slot] = []
        for start, end, candidates in sorted(matches, key=lambda match: (match[0], -match[1])):
            previous_end = slots[-1].end if slots else 0
            if start >= previous_end:
                if not (name := _select_slot_name(candidates, text[previous_end:start], previous_text)):
                    return None
                slots.append(Slot(name, start, end))
        return slots


def _select_slot_name(candidates: Sequence[FieldDefinition], prefix: str, previous_text: str) -> str | None:
    """Select by a word that only one candidate's name or description has, in `prefix` or `previous_text`."""
    if len(candidates) == 1:
        return candidates[0].name
    vocabularies = {
        slot.name: set(split_name_words(f"{slot.name} {slot.description}")) - _FUNCTION_WORDS
        for slot in candidates
    }
    contexts = [[word] for word in reversed(split_name_words(prefix)[-_CONTEXT_WORD_COUNT:])]
    for words in (*contexts, split_name_words(previous_text)):
        owners = ([name for name, vocabulary in vocabularies.items() if word in vocabulary] for word in words)
        if len(names := {owner[0] for owner in owners if len(owner) == 1}) == 1:
            return names.pop()
    return None
