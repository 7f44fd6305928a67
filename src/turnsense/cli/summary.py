"""`turnsense summary`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turnsense.cli.inputs import Columns, Format, Inputs, SkipBad, open_inputs
from turnsense.cli.terminal import create_table, escape_controls, print_note, print_renderable
from turnsense.formats.reader import read_entries

if TYPE_CHECKING:
    from rich.table import Table

    from turnsense.explore.summary import Summary

_MAX_COLUMN_COUNT, _MAX_ROW_COUNT, _TOP_LABEL_COUNT = 4, 400, 3
_MAX_METRIC_COLUMN_COUNT = 8


def summary(
    files: Inputs,
    by: Annotated[
        str | None,
        typer.Option(metavar="FIELD", help="Split by a field of meta or labels, or by day, week or month."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", help="The file to write: .csv, or a chart in .html or .svg. - prints CSV."
        ),
    ] = None,
    date: Annotated[
        str | None,
        typer.Option(metavar="FIELD", help="The field that holds the date, if its name is unusual."),
    ] = None,
    day_first: Annotated[
        bool | None,
        typer.Option(
            "--day-first/--month-first", help="How to read 03/04/2026, where no other date shows it."
        ),
    ] = None,
    format: Format = None,
    column: Columns = None,
    skip_bad: SkipBad = False,
) -> None:
    """Count tagged conversations by label, main intent and finding.

    \b
    Examples:
      turnsense summary tagged.jsonl
      turnsense summary tagged.jsonl --by queue --out queues.csv
      turnsense summary tagged.jsonl --by week --out weeks.html
    """
    from turnsense.explore.summary import summarise, write_summary
    from turnsense.explore.summary.splits import UNREADABLE
    from turnsense.explore.summary.writer import get_renderer

    if out:
        get_renderer(out)  # rejects an unknown suffix before the input is read
    with open_inputs(format, column, skip_bad, out=out) as read:
        entries, options = read.find(files)
        dialogues = read_entries(entries, replace(options, skip_state=True))
        summary_counts = summarise(dialogues, by, date=date, day_first=day_first)
    if out:
        write_summary(summary_counts, out)
    else:
        print_renderable(*_create_label_tables(summary_counts))
        if len(summary_counts.conversations.split) > _MAX_COLUMN_COUNT:
            print_renderable(_create_split_table(summary_counts))
        if summary_counts.metrics:
            print_renderable(_create_metric_table(summary_counts))
    if summary_counts.by_date and (unreadable_count := summary_counts.conversations.split.get(UNREADABLE)):
        print_note(
            f"Warning: dates that cannot be read are counted under {UNREADABLE}: {unreadable_count:,}."
        )


def _create_label_tables(summary_counts: "Summary") -> Iterator["Table"]:
    conversations = summary_counts.conversations
    columns = list(conversations.split) if len(conversations.split) <= _MAX_COLUMN_COUNT else []
    for title, counts in summary_counts.iterate_sections():
        table = create_table(
            escape_controls(title),
            *map(escape_controls, columns),
            "Conversations",
            "Share",
            numbers=len(columns) + 2,
        )
        for label, count in (*counts.items(), ("All conversations", conversations)):
            numbers = [*(count.split.get(name, 0) for name in columns), count.total]
            share = f"{count.total / conversations.total:.1%}"
            table.add_row(
                escape_controls(label), *(f"{conversation_count:,}" for conversation_count in numbers), share
            )
        yield table


def _create_metric_table(summary_counts: "Summary") -> "Table":
    split_means = {value: means for value, means in summary_counts.split_metrics.items() if means}
    columns = split_means if len(split_means) <= _MAX_METRIC_COLUMN_COUNT else {}
    table = create_table("Call metric", *map(escape_controls, columns), "Mean", numbers=len(columns) + 1)
    for name in summary_counts.metrics:
        spec = ".1%" if name.endswith("share") else ",.1f"
        all_means = *columns.values(), summary_counts.metrics
        table.add_row(name, *(format(means[name], spec) if name in means else "" for means in all_means))
    if split_means and not columns:
        table.caption = "For the metrics of each conversation, run tag with --per dialogue."
    return table


def _create_split_table(summary_counts: "Summary") -> "Table":
    """Return a table with a row for each value of the split, and its most frequent labels."""
    sections = dict(summary_counts.iterate_sections())
    values = [(name, size) for name, size in summary_counts.conversations.split.items() if size]
    table = create_table(
        escape_controls(summary_counts.by), *map(escape_controls, sections), "Conversations", numbers=1
    )
    for name, size in values[:_MAX_ROW_COUNT]:
        cells = []
        for counts in sections.values():
            label_counts = [
                (count.split[name], label) for label, count in counts.items() if name in count.split
            ]
            label_counts.sort(key=lambda item: -item[0])
            cells.append(
                "\n".join(
                    f"{escape_controls(label)} {conversation_count:,}"
                    for conversation_count, label in label_counts[:_TOP_LABEL_COUNT]
                )
            )
        table.add_row(escape_controls(name), *cells, f"{size:,}")
    table.caption = (
        f"Each row has its {_TOP_LABEL_COUNT} most frequent labels. For every count, add --out summary.csv."
    )
    if len(values) > _MAX_ROW_COUNT:
        table.caption = f"The first {_MAX_ROW_COUNT} of {len(values):,} rows. {table.caption}"
    return table
