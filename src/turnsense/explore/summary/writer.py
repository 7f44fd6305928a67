"""Write a summary as CSV, or as a chart in SVG or HTML."""

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from turnsense.errors import InputError
from turnsense.explore.summary.chart import render_chart, render_chart_page
from turnsense.explore.summary.counting import Summary
from turnsense.formats.tables.delimited import format_csv_line
from turnsense.storage.atomic import write_file_atomically
from turnsense.storage.paths import STANDARD_STREAM, PathLike


def write_summary(summary: Summary, path: PathLike) -> None:
    """Write `summary` in the format of the suffix of `path`: .csv, .svg or .html. `-` prints CSV."""
    content = get_renderer(path)(summary)
    if os.fspath(path) == STANDARD_STREAM:
        sys.stdout.buffer.write(content.encode())
        return
    with write_file_atomically(path) as file:
        # Excel reads UTF-8 only after a byte order mark.
        file.write(content.encode("utf-8-sig" if get_renderer(path) is _render_csv else "utf-8"))


def get_renderer(path: PathLike) -> Callable[[Summary], str]:
    suffix = ".csv" if os.fspath(path) == STANDARD_STREAM else Path(path).suffix.lower()
    renderers = {
        ".csv": _render_csv,
        ".svg": render_chart,
        ".html": render_chart_page,
        ".htm": render_chart_page,
    }
    if suffix not in renderers:
        raise InputError(f"Cannot infer a summary format from {path}. Use the suffix .csv, .svg or .html.")
    return renderers[suffix]


def _render_csv(summary: Summary) -> str:
    return "".join(map(format_csv_line, _iterate_rows(summary)))


def _iterate_rows(summary: Summary) -> Iterator[list[str | float | None]]:
    """Yield the header and the counts. There are no subtotal rows, which a pivot table would count twice."""
    by = [summary.by] if summary.by else []
    yield [*by, "kind", "name", "status", "conversations", "out_of", "share"]
    for label, count in summary.counts.items():
        for value, conversation_count in count.split.items() if by else [("", count.total)]:
            size = summary.conversations.split[value] if by else summary.conversations.total
            yield [*[value][: len(by)], *label, conversation_count, size, round(conversation_count / size, 4)]
