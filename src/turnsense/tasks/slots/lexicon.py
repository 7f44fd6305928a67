"""Find the slot values that the user's lexicon lists, and merge them with the tagger's."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from turnsense.dialogue import Lexicon, Slot
from turnsense.tasks.slots.mentions import Mention
from turnsense.tasks.slots.schema import SlotType
from turnsense.tasks.slots.spans import TaggerOutput
from turnsense.text.phrase_matcher import PhraseMatcher, find_words
from turnsense.text.tokens import get_token_span, is_inside_word

_LOOKUP_PRIOR = 10.0  # odds that a synonym of no known slot belongs to a slot whose values the user lists


class LexiconMatcher:
    def __init__(self, lexicon: Lexicon, slot_types: Sequence[SlotType]) -> None:
        self._slot_types = slot_types
        self._type_indices: dict[str | None, list[int]] = {}
        for index, slot_type in enumerate(slot_types):
            if not slot_type.hidden:
                self._type_indices.setdefault(slot_type.name, []).append(index)
                self._type_indices.setdefault(None, []).append(index)
        self._synonym_priors = [
            _LOOKUP_PRIOR if slot_types[index].name in lexicon.lookups else 1.0
            for index in self._type_indices.get(None, ())
        ]
        phrases: list[tuple[str, str | None]] = [
            (value, name) for name, values in lexicon.lookups.items() for value in values
        ]
        slot_names = {value.casefold(): name for value, name in phrases}
        for value, surface_forms in lexicon.synonyms.items():
            phrases += [(form, slot_names.get(value.casefold())) for form in (value, *surface_forms)]
        self._phrase_matcher = PhraseMatcher(phrases)
        self._patterns = [
            (re.compile(pattern, re.IGNORECASE), name)
            for name, patterns in lexicon.patterns.items()
            for pattern in patterns
            if name in self._type_indices
        ]
        self.is_empty = not phrases and not self._patterns

    def merge_mentions(self, output: TaggerOutput, predicted: list[Mention]) -> list[Mention]:
        """Prefer a lexicon match, unless the predicted span has more words or is the same span."""
        if self.is_empty or not (listed := list(self._find_mentions(output))):
            return predicted
        kept: list[Mention] = []
        replaced_indices: set[int] = set()
        for mention in predicted:
            slot = mention.slot
            first = bisect_right(listed, slot.start, key=lambda other: other.slot.end)
            stop = bisect_left(listed, slot.end, key=lambda other: other.slot.start)
            spans = [(other.slot.start, other.slot.end) for other in listed[first:stop]]
            is_covered = all(
                any(start <= slot.start + word.start() < end for start, end in spans)
                for word in find_words(output.text[slot.start : slot.end])
            )
            if not spans or (not mention.hidden and (spans == [(slot.start, slot.end)] or not is_covered)):
                kept.append(mention)
                replaced_indices.update(range(first, stop))
        kept += [other for index, other in enumerate(listed) if index not in replaced_indices]
        return sorted(kept, key=lambda mention: mention.slot.start)

    def _find_mentions(self, output: TaggerOutput) -> Iterator[Mention]:
        text = output.text
        matches = self._phrase_matcher.find(text) + [
            (match.start(), match.end(), name)
            for pattern, name in self._patterns
            for match in pattern.finditer(text)
            if not is_inside_word(text, match.start()) and not is_inside_word(text, match.end())
        ]
        last_end = 0
        for start, end, name in sorted(matches, key=lambda match: (match[0], -match[1])):
            first, stop = get_token_span(output.tokens, start, end)
            if start < last_end or start == end or first == stop:
                continue
            if name in self._type_indices:  # the network chooses the role, or the slot of a bare synonym
                indices = self._type_indices[name]
                weights = output.score_tokens(first, stop)[1][indices]
                confidence = 1.0
                if name is None:
                    weights = weights * self._synonym_priors
                    confidence = round(float(weights.max() / weights.sum()), 4)
                slot_type = self._slot_types[indices[weights.argmax()]]
                yield Mention(slot_type.create_slot(start, end, confidence), first, stop)
            elif name is not None:
                yield Mention(Slot(name, start, end, confidence=1.0), first, stop)
            last_end = end
