"""The parsed line that all transcript parsers produce."""

from typing import NamedTuple


class Line(NamedTuple):
    """A non-blank line. If it starts a turn, `text` is what follows the speaker and the time.

    `start` and `end` are offsets into the recording, and `timestamp` is a date or a time of day, all as
    written. `is_fragment` marks a caption, which is joined with the same speaker's adjacent ones.
    """

    text: str
    starts_turn: bool = False
    speaker: str | None = None
    start: str | None = None
    end: str | None = None
    timestamp: str | None = None
    is_fragment: bool = False
