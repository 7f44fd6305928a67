"""The results of `discover`."""

from collections.abc import Iterable

from msgspec import Struct

from turnsense.dialogue import Dialogue


class Member(Struct, frozen=True):
    """A turn of a dialogue in the index. `turn` counts from 0."""

    dialogue: str
    turn: int
    text: str


class Group(Struct):
    """`size` counts turns in the whole index. `members` are those in the sample, most typical first."""

    name: str
    size: int
    phrases: list[str]
    examples: list[str]
    members: list[Member]
    centre: list[float]


class Assignment(Struct, frozen=True):
    """A dialogue, and the name of the group of its opening request."""

    id: str | int | None
    group: str | None


class Discovery(Struct, kw_only=True):
    """If `sampled` is less than `turns`, all sizes are estimates for the whole index."""

    requests: list[Group]  # the candidate intents, largest first
    follow_ups: list[Group]  # answers and questions within a request
    turns: int
    sampled: int
    small_talk: int
    other_speakers: int
    ungrouped: int
    known: int  # turns of the dialogues that the model recognises
    starter: list[Dialogue]  # labelled with the names of `requests`, for `train`
    assignments: Iterable[Assignment]  # of every dialogue; iterating reads the index if it was sampled

    def get_turn_counts(self) -> dict[str, int]:
        """Return the number of turns of each type, by display name."""
        return {
            "requests": sum(group.size for group in self.requests),
            "follow-ups": sum(group.size for group in self.follow_ups),
            "in no group": self.ungrouped,
            "small talk": self.small_talk,
            "by other speakers": self.other_speakers,
            "in conversations that the model knows": self.known,
        }
