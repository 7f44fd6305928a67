"""Print users' text on a terminal as text, never as markup or escape sequences."""

import sys
from typing import TYPE_CHECKING, Any

import msgspec
import typer

from turnsense.display import CONTROL_CHARACTERS

if TYPE_CHECKING:
    from rich.table import Table

_MAX_EXAMPLE_LENGTH = 160
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in CONTROL_CHARACTERS} | dict.fromkeys(
    map(ord, "\t\n\r"), " "
)


def escape_controls(value: object) -> str:
    """Return `value` on one line, with control characters and direction overrides escaped."""
    return str(value).translate(_ESCAPES)


def truncate_text(text: str) -> str:
    return text if len(text) <= _MAX_EXAMPLE_LENGTH else text[:_MAX_EXAMPLE_LENGTH] + "..."


def print_note(*lines: str) -> None:
    """Print `lines` on standard error, which leaves standard output to the results."""
    for line in lines:
        typer.echo(escape_controls(line), err=True)


def print_status(line: str) -> None:
    """Print a line that the next one overwrites, if standard error is a terminal."""
    if sys.stderr.isatty():
        typer.echo(f"{escape_controls(line)}\r", err=True, nl=False)


def print_renderable(*renderables: Any) -> None:
    """Print strings and tables on standard output, with a blank line after each."""
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    # rich would answer a broken pipe with an exit code of its own.
    with console.capture() as captured:
        for renderable in renderables:
            console.print(renderable)
            console.print()
    typer.echo(captured.get(), nl=False, color=True)


def print_json(value: object) -> None:
    typer.echo(msgspec.json.encode(value))


def create_table(*headings: str, title: object = None, numbers: int = 0) -> "Table":
    """Return an empty table whose last `numbers` columns align right. Cells need `escape_controls`."""
    from rich import box
    from rich.table import Table

    table = Table(
        title=None if title is None else escape_controls(title),
        title_justify="left",
        title_style="bold",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    for index, heading in enumerate(headings):
        is_number = index >= len(headings) - numbers
        table.add_column(heading, justify="right" if is_number else "left", overflow="fold")
    return table
