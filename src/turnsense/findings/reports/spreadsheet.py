"""A report as CSV, with a row for each concept and history entry of each conversation."""

from collections.abc import Iterable, Iterator
from typing import Any

from turnsense.findings.reports.note import format_note
from turnsense.findings.review import DRAFT_NOTICE, Item, Review
from turnsense.formats.tables.delimited import format_csv_line

_COLUMNS = (
    *("conversation", "system", "concept", "code", "status", "confidence", "turn", "seconds", "evidence"),
    *("note", "section", "conflict", "attributes", "history", "visit_note"),
)


def render_csv(reviews: Iterable[Review]) -> Iterator[str]:
    yield format_csv_line(_COLUMNS)
    for review in reviews:
        rows = [_create_row(item) for items in review.get_sections().values() for item in items] or [{}]
        rows[0]["visit_note"] = "\n".join(format_note(review))
        # A line above the header would break other programs, so every row has the draft notice.
        notice = f"{review.message} {DRAFT_NOTICE}" if review.message else DRAFT_NOTICE
        for row in rows:
            row |= {"conversation": review.conversation, "note": notice}
            yield format_csv_line([row.get(column) for column in _COLUMNS])


def _create_row(item: Item) -> dict[str, Any]:
    row = {
        "system": item.system,
        "history" if item.category else "concept": item.name,
        "code": item.code,
        "status": item.final.status,
        "confidence": item.final.confidence,
        "evidence": "\n".join(item.format_evidence()),
        "section": item.section,
        "conflict": "true" if item.conflicting else None,
        "attributes": "\n".join(item.format_attributes()),
    }
    for answer in item.final.quotes[-1:]:
        row |= {"turn": answer.turn + 1, "seconds": answer.seconds}
    return row
