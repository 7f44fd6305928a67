"""A turn's `intent` or `intents` as one list of display names."""

from msgspec import UNSET

from turnsense.dialogue import OUT_OF_SCOPE, Turn


def get_intent_names(turn: Turn) -> list[str]:
    """Return the intents of `turn`: none if it is unlabelled, and `OUT_OF_SCOPE` if it is out of scope."""
    if turn.intents is not None:
        return turn.intents or [OUT_OF_SCOPE]
    return [] if turn.intent is UNSET else [OUT_OF_SCOPE if turn.intent is None else turn.intent]
