"""Quotations of the turns that a report gives as evidence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from turnsense.dialogue import Evidence, Turn
from turnsense.display import to_single_line
from turnsense.errors import InputError

_CONTEXT_LENGTH = 200  # characters quoted on each side of the span


@dataclass(frozen=True)
class Quote:
    """A turn, or the part of a long one around an evidence span. `turn` counts from 0."""

    turn: int
    speaker: str | None
    seconds: float | None
    prefix: str
    span_text: str = ""
    suffix: str = ""

    @property
    def text(self) -> str:
        return self.prefix + self.span_text + self.suffix

    @property
    def location(self) -> str:
        """The start time, or without one the turn number, counted from 1."""
        if self.seconds is None:
            return f"turn {self.turn + 1}"
        minutes, seconds = divmod(int(self.seconds), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}".removeprefix("0:")

    def __str__(self) -> str:
        return f'({self.location}) {f"{self.speaker}: " if self.speaker else ""}"{self.text}"'


def create_quotes(turns: Sequence[Turn], evidence: Iterable[Evidence]) -> tuple[Quote, ...]:
    """Return one quote for each turn in `evidence`, around its first span, in the order of `turns`."""
    evidence_by_turn: dict[int, Evidence] = {}
    for item in evidence:
        if not 0 <= item.turn < len(turns):
            raise InputError(
                f"Evidence refers to turn {item.turn}, but the dialogue has turns 0 to {len(turns) - 1}. "
                "Correct its `turn`, or remove the `evidence` key."
            )
        evidence_by_turn.setdefault(item.turn, item)
    return tuple(_create_quote(turns[index], item) for index, item in sorted(evidence_by_turn.items()))


def _create_quote(turn: Turn, evidence: Evidence) -> Quote:
    text, speaker = turn.text, turn.speaker and to_single_line(turn.speaker)
    if evidence.start is None or evidence.end is None:
        # Without a span, any part of the turn can matter, so the quote is longer.
        return Quote(evidence.turn, speaker, turn.start, _get_excerpt(text, 0, 5 * _CONTEXT_LENGTH))
    prefix = to_single_line(text[max(evidence.start - _CONTEXT_LENGTH, 0) : evidence.start])
    if evidence.start > _CONTEXT_LENGTH:
        prefix = "…" + prefix.split(" ", 1)[-1]
    span_text = to_single_line(text[evidence.start : evidence.end])
    suffix = _get_excerpt(text, evidence.end, _CONTEXT_LENGTH)
    return Quote(evidence.turn, speaker, turn.start, prefix, span_text, suffix)


def _get_excerpt(text: str, start: int, max_length: int) -> str:
    excerpt = to_single_line(text[start : start + max_length])
    return excerpt if len(text) <= start + max_length else excerpt.rsplit(" ", 1)[0] + "…"
