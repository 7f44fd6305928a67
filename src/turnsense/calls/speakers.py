"""Tell a customer from an agent by the words in a speaker's name."""

from functools import lru_cache
from typing import Literal, TypeAlias

from turnsense.dialogue import split_name_words

Party: TypeAlias = Literal["customer", "agent"]
_CUSTOMER_WORDS = frozenset("user customer caller client patient human guest visitor member".split())  # noqa: SIM905
_AGENT_WORDS = frozenset(
    "agent assistant bot system tool operator advisor adviser representative rep support staff "  # noqa: SIM905
    "doctor dr nurse clinician".split()
)


@lru_cache(maxsize=1024)
def infer_party(speaker: str | None, speaker_role: str | None) -> Party | None:
    """Return the party that `speaker` names, or else the one that `speaker_role` names, or None."""
    for name in (speaker, speaker_role):
        words = [word.rstrip("0123456789") for word in split_name_words(name or "")]
        if not _AGENT_WORDS.isdisjoint(words):  # first, because of names such as "Customer support"
            return "agent"
        if not _CUSTOMER_WORDS.isdisjoint(words):
            return "customer"
    return None
