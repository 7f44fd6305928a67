"""Edit the text of an example and move its spans to match."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeAlias

from turnsense.tasks.examples import Example
from turnsense.text.edits import EditedText

Edit: TypeAlias = tuple[int, int, str]  # start, end and replacement


def apply_edits(example: Example, edits: Iterable[Edit]) -> Example:
    """Apply the sorted `edits` to a copy of `example`. An edit that overlaps an earlier one is omitted."""
    disjoint_edits: list[Edit] = []
    for edit in edits:
        if not disjoint_edits or edit[0] >= disjoint_edits[-1][1]:
            disjoint_edits.append(edit)
    if not disjoint_edits:
        return example
    edited = EditedText(example.text, disjoint_edits)
    spans = {
        name: [
            span._replace(start=edited.map_offset(span.start), end=edited.map_offset(span.end))
            for span in task_spans
        ]
        for name, task_spans in example.spans.items()
    }
    return replace(example, text=edited.text, spans=spans)
