"""`turnsense check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turnsense.cli.exits import FAILED
from turnsense.cli.inputs import Columns, Format, Inputs, SkipBad, open_inputs
from turnsense.cli.label_table_options import LabelFields, LabelTablePath, load_label_table
from turnsense.cli.terminal import create_table, escape_controls, print_json, print_renderable, truncate_text

if TYPE_CHECKING:
    from turnsense.checks import Problem

_MAX_LABEL_COUNT = 30
_MAX_EXAMPLE_COUNT = 10


def check(
    data: Inputs,
    test: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Test data, to compare with the training data.")
    ] = None,
    labels: LabelTablePath = None,
    label_field: LabelFields = None,
    show_all: Annotated[bool, typer.Option("--all", help="Show every label and every example.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object instead of tables.")] = False,
    format: Format = None,
    column: Columns = None,
    skip_bad: SkipBad = False,
) -> None:
    """Validate labelled data before training.

    Counts the labels, and lists rare labels, conflicting duplicates, bad or overlapping offsets, overlap
    with the test data and likely label errors. Exits with 1 if it finds an error; warnings do not count.

    \b
    Examples:
      turnsense check labelled.csv
      turnsense check train.jsonl --test test.jsonl
    """
    from turnsense import checks

    with open_inputs(format, column, skip_bad, check_offsets=False) as read:
        dialogues, test_dialogues = read(data), read(test) if test else None
        if table := load_label_table(labels, label_field):
            dialogues = table.join_dialogues(dialogues)
            test_dialogues = test_dialogues and table.join_dialogues(test_dialogues, require_match=False)
        report = checks.check(dialogues, test_dialogues)
    if json:
        print_json(report)
    else:
        for kind, counts in report.counts.items():
            _print_counts(kind, counts, None if show_all else _MAX_LABEL_COUNT)
        for problem in report.problems:
            _print_problem(problem, None if show_all else _MAX_EXAMPLE_COUNT)
        summary = ", ".join(
            f"{_format_kind(problem.kind)} ({len(problem.examples):,})" for problem in report.problems
        )
        print_renderable(
            f"Dialogues: {report.dialogues:,}. Turns: {report.turns:,}. Problems: {summary or 'none'}."
        )
    if report.has_errors:
        raise typer.Exit(FAILED)


def _print_counts(kind: str, counts: dict[str, int], limit: int | None) -> None:
    table = create_table(f"{kind.capitalize()} ({len(counts):,})", "Count", numbers=1)
    for label, count in list(counts.items())[:limit]:
        table.add_row(escape_controls(label), f"{count:,}")
    print_renderable(table, *_describe_omitted(len(counts), limit))


def _print_problem(problem: "Problem", limit: int | None) -> None:
    lines = [f"{problem.severity.capitalize()}: {_format_kind(problem.kind)}. {problem.advice}"]
    for example in problem.examples[:limit]:
        if example.text is None:
            lines.append(f"  {escape_controls(example.detail)}")
        else:
            lines.append(
                escape_controls(f"  {example.dialogue}, turn {example.turn}: {truncate_text(example.text)}")
            )
            lines.append(f"      {escape_controls(example.detail)}")
    typer.echo("\n".join([*lines, *_describe_omitted(len(problem.examples), limit), ""]))


def _describe_omitted(count: int, limit: int | None) -> list[str]:
    return [f"  And {count - limit:,} more, which --all shows."] if limit and count > limit else []


def _format_kind(kind: str) -> str:
    return kind.replace("_", " ")
