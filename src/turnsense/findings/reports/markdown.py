"""A report as Markdown, with a table for each section of each conversation."""

import re
from collections.abc import Iterable, Iterator

from turnsense.findings.reports.note import arrange_sections, format_note
from turnsense.findings.review import DRAFT_NOTICE, OMISSION_NOTICE, Item, Review

# Markup, and what some renderers turn into links, emoji or mathematics.
_SPECIAL_CHARACTER = re.compile(r"[\\`*_\[\]<>#|&~$@]|:(?=[^\s\d])|(?<=www)\.", re.IGNORECASE)
_TABLE_HEADER = (
    "| System | Finding | Status | Confidence | Attributes | Evidence |\n|---|---|---|--:|---|---|\n"
)


def escape_markdown(text: str) -> str:
    return _SPECIAL_CHARACTER.sub(r"\\\g<0>", text)


def render_markdown(reviews: Iterable[Review]) -> Iterator[str]:
    yield f"# Review of systems\n\n**{DRAFT_NOTICE}** {OMISSION_NOTICE}\n"
    for review in reviews:
        yield f"\n## {escape_markdown(review.conversation)}\n"
        if review.message:
            yield f"\n{review.message}\n"
        for title, items in arrange_sections(review):
            yield f"\n### {title}\n\n"
            if items:
                yield _TABLE_HEADER
                yield from map(_render_row, items)
            else:
                # Each line starts with a fixed phrase, so no text can close the fence.
                yield "```text\n" + "\n".join(format_note(review)) + "\n```\n"


def _render_row(item: Item) -> str:
    status, confidence = item.final.status, item.final.confidence
    cells = (
        escape_markdown(item.system),
        escape_markdown(f"{item.name} ({item.code})" if item.code else item.name),
        (status if status == "absent" else f"**{status}**") + (", conflict" if item.conflicting else ""),
        "" if confidence is None else f"{confidence:.0%}",
        "<br>".join(map(escape_markdown, item.format_attributes())),
        "<br>".join(map(escape_markdown, item.format_evidence())),
    )
    return f"| {' | '.join(cells)} |\n"
