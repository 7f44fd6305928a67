"""The slot vocabulary, and the statistics of the labels that decoding uses."""

from msgspec import Struct, field

from turnsense.dialogue import Slot

IMPLIED = "turnsense:implied"  # in `Slot.extra`: the span comes from a state label, not a slot label


class SlotType(Struct, frozen=True, omit_defaults=True):
    name: str
    role: str | None = None
    group: str | int | None = None
    hidden: bool = False  # learned from state labels alone, so it feeds the state and is not reported

    @property
    def label(self) -> str:
        return repr((self.name, self.role, self.group, self.hidden))

    def create_slot(self, start: int, end: int, confidence: float) -> Slot:
        return Slot(self.name, start, end, role=self.role, group=self.group, confidence=round(confidence, 4))


class EntityCounts(Struct, frozen=True):
    """How the labelled spans align with built-in entities: see `entity_statistics.py`."""

    slot_features: list[dict[str, int]] = []  # for each slot type: feature -> count
    decisions: dict[str, tuple[int, int]] = {}  # a yes-or-no question -> the counts of no and of yes


class SlotsSchema(Struct, frozen=True):
    """The fields that default to None are absent from a format-1 model."""

    slot_types: list[SlotType]
    whole_words: bool  # whether slots start and end only between words
    intent_counts: list[tuple[int, int, int]] = field(name="slot_pairs", default_factory=list)
    entity_counts: EntityCounts | None = None
    edge_tokens: dict[str, list[str]] = {}  # slot name -> punctuation and function words at its edges
    list_slots: list[str] | None = None  # the state keys of the slots that hold several values
    offered_slots: list[str] | None = None  # the slots that the user can set by accepting an offer


def get_state_key(slot: Slot | SlotType) -> str:
    return f"{slot.name}.{slot.role}" if slot.role else slot.name
