"""A report as one HTML file, which runs no script and loads nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files

from turnsense.dialogue import STATUSES
from turnsense.display import PAGE_END, render_page_start
from turnsense.findings.quotes import Quote
from turnsense.findings.reports.note import arrange_sections, format_note
from turnsense.findings.review import (
    DRAFT_NOTICE,
    NO_FINDINGS,
    OMISSION_NOTICE,
    RED_FLAG_SECTION,
    Item,
    Review,
    group_by_system,
)

_HEADER_CELLS = "".join(f'<th scope="col">{name}</th>' for name in ("Finding", "Status", "Evidence"))


def render_html(reviews: Iterable[Review]) -> Iterator[str]:
    style = (files(__package__) / "page.css").read_text(encoding="utf-8")
    yield render_page_start("Review of systems (draft)", style) + "<main>\n<h1>Review of systems</h1>\n"
    yield f'<p class="notice"><strong>{DRAFT_NOTICE}</strong> {OMISSION_NOTICE}</p>\n'
    for review in reviews:
        yield from _render_review(review)
    yield f"</main>\n{PAGE_END}"


def _render_review(review: Review) -> Iterator[str]:
    counts = Counter(item.final.status for item in review.items)
    summary = ", ".join(f"{counts[status]} {status}" for status in STATUSES if counts[status])
    yield f"<section>\n<header><h2>{escape(review.conversation)}</h2>"
    yield f"<p>{summary or ('' if review.warning else NO_FINDINGS)}</p></header>\n"
    if review.warning:
        yield f'<p class="notice"><strong>{escape(review.warning)}</strong></p>\n'
    for title, items in arrange_sections(review):
        yield f'<h3 class="red-flags">{title}</h3>\n' if title == RED_FLAG_SECTION else f"<h3>{title}</h3>\n"
        if not items:
            yield f'<p class="note">{"<br>".join(map(escape, format_note(review)))}</p>\n'
            continue
        yield f"<table>\n<thead><tr>{_HEADER_CELLS}</tr></thead>\n"
        for system, system_items in group_by_system(items):
            yield f'<tbody>\n<tr class="system"><th scope="rowgroup" colspan="3">{escape(system)}</th></tr>\n'
            yield from map(_render_row, system_items)
            yield "</tbody>\n"
        yield "</table>\n"
    yield "</section>\n"


def _render_row(item: Item) -> str:
    status, confidence = item.final.status, item.final.confidence
    details = "".join(
        f"<small>{escape(text)}</small>" for text in (item.code, *item.format_attributes()) if text
    )
    qualifiers = "" if confidence is None else f"<small>{confidence:.0%} confident</small>"
    evidence = "".join(map(_render_quote, item.final.quotes))
    if item.conflicting:
        qualifiers += "<small>conflict</small>"
        quotes = "".join(map(_render_quote, item.conflicting.quotes))
        heading = f"<small>Conflicting evidence, {item.conflicting.status}</small>"
        evidence += f'<div class="conflict">{heading}{quotes}</div>'
    return (
        f'<tr><th scope="row">{escape(item.name)}{details}</th>'
        f'<td><span class="status {status}">{status}</span>{qualifiers}</td><td>{evidence}</td></tr>\n'
    )


def _render_quote(quote: Quote) -> str:
    speaker = f"<b><bdi>{escape(quote.speaker)}</bdi></b> " if quote.speaker else ""
    span = f"<mark>{escape(quote.span_text)}</mark>" if quote.span_text else ""
    return (
        f'<p class="quote"><span class="location">{quote.location}</span>'
        f'<span>{speaker}<q dir="auto">{escape(quote.prefix)}{span}{escape(quote.suffix)}</q></span></p>'
    )
