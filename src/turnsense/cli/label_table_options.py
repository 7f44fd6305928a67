"""The options that join a table of dialogue labels to the input files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

if TYPE_CHECKING:
    from turnsense.calls.label_join import LabelTable

LabelTablePath: TypeAlias = Annotated[
    Path | None,
    typer.Option("--labels", metavar="TABLE", help="A table with each conversation's id and labels."),
]
LabelFields: TypeAlias = Annotated[
    list[str] | None,
    typer.Option(
        "--label-field", metavar="COLUMN", help="Use only this column of --labels. May be repeated."
    ),
]


def load_label_table(path: Path | None, fields: list[str] | None) -> "LabelTable | None":
    if path is None:
        if fields:
            raise typer.BadParameter("it requires --labels.", param_hint="--label-field")
        return None
    from turnsense.calls.label_join import LabelTable

    return LabelTable(path, fields or ())
