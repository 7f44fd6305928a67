"""The filters and the results of a search."""

from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from turnsense.dialogue import Turn, to_dict


class Filters(Struct, kw_only=True, forbid_unknown_fields=True):
    """A turn must match one of the values of each non-empty field. Comparison ignores letter case."""

    speaker: list[str] = []  # a name, or the role that a model assigned to it
    intent: list[str] = []  # None is spelled "(out of scope)"
    finding: list[str] = []  # "fever", or with a status, "fever=absent"
    meta: dict[str, list[str]] = {}
    labels: dict[str, list[str]] = {}  # of the dialogue or of the turn; None is spelled "null"


class Hit(Struct, kw_only=True):
    """A turn that a search found. `dialogue` and `position` identify it for `like`."""

    dialogue: str
    position: int  # the turn's index in its dialogue
    score: float  # cosine similarity
    count: int  # the number of turns with this text that pass the filters
    turn: Turn
    before: list[Turn]
    after: list[Turn]
    meta: dict[str, Any] | None
    source: str  # the path of the input file
    labels: dict[str, Any] | None = None  # of the dialogue
    matches: list[tuple[int, int]] = []  # the (start, end) code points of exact matches in `turn.text`

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form, with turns in the native format."""
        neighbours = {name: list(map(to_dict, getattr(self, name))) for name in ("before", "after")}
        return asdict(self) | {"turn": to_dict(self.turn), **neighbours}
