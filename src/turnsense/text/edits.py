"""Replace spans of a text, and map offsets in the original to offsets in the result."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence


class EditedText:
    """`edits` are sorted, disjoint triples of start, end and replacement. `text` is the result."""

    def __init__(self, original: str, edits: Sequence[tuple[int, int, str]] = ()) -> None:
        self.original, self.edits = original, edits
        self._starts = [start for start, _, _ in edits]
        self._ends = [end for _, end, _ in edits]
        self._shifts = [0]  # the change in length before each edit, and after the last
        segments: list[str] = []
        position = 0
        for start, end, replacement in edits:
            segments += original[position:start], replacement
            self._shifts.append(self._shifts[-1] + len(replacement) - (end - start))
            position = end
        self.text = "".join(segments) + original[position:]

    def map_offset(self, offset: int) -> int:
        """Return `offset`, shifted by the edits that end at or before it."""
        return offset + self._shifts[bisect_right(self._ends, offset)]

    def map_span(self, start: int, end: int) -> tuple[int, int]:
        """Return the offsets in `text` of a span. One that covers part of an edit covers its replacement."""
        first, stop = bisect_right(self._ends, start), bisect_left(self._starts, end)
        if first < stop:
            start, end = min(start, self._starts[first]), max(end, self._ends[stop - 1])
        return start + self._shifts[first], end + self._shifts[max(first, stop)]

    def is_edited(self, start: int, end: int) -> bool:
        return bisect_right(self._ends, start) < bisect_left(self._starts, end)
