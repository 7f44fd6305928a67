"""The state slots and their closed-set values."""

from msgspec import Struct

from turnsense.dialogue import Scalar

NO_PREFERENCE = "dontcare"


class ClosedValue(Struct, frozen=True):
    """A value that a state slot can take without being copied from the text. None clears the slot."""

    slot: int
    value: Scalar | None


class StateSchema(Struct, frozen=True):
    """Both lists are empty if the state follows the rule, and is not learned."""

    state_slots: list[str] = []
    closed_values: list[ClosedValue] = []
