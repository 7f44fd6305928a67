"""`turnsense distill`."""

from pathlib import Path
from typing import Annotated

import typer

import turnsense
from turnsense.cli.card import show_dev_scores
from turnsense.cli.inputs import Columns, Format, SkipBad, open_inputs
from turnsense.cli.tagging import ModelName
from turnsense.cli.terminal import print_note
from turnsense.cli.training_options import Device, Quiet, Seed
from turnsense.storage.paths import protect_inputs


def distill(
    model: ModelName,
    files: Annotated[
        list[Path], typer.Argument(help="Files or directories of conversations. They need no labels.")
    ],
    out: Annotated[Path, typer.Option("--out", "-o", help="The directory to save the student in.")],
    minutes: Annotated[
        float | None,
        typer.Option(min=0, metavar="N", help="The time limit. More time gives a closer student."),
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Training steps. The default suits the data's size."),
    ] = None,
    seed: Seed = None,
    device: Device = None,
    quiet: Quiet = False,
    format: Format = None,
    column: Columns = None,
    skip_bad: SkipBad = False,
) -> None:
    """Train a much faster model that imitates MODEL.

    The student learns from MODEL's outputs for the conversations, so give thousands that resemble the ones
    it will tag. To resume an interrupted run, give the same command again.

    \b
    Example:
      turnsense distill model calls/ --out student
      turnsense evaluate student test.jsonl --compare model
    """
    protect_inputs(out, files)
    with open_inputs(format, column, skip_bad) as read:
        student = turnsense.distill(
            model,
            read(files),
            out,
            minutes=minutes,
            steps=steps,
            seed=seed,
            device=device,
            progress=not quiet,
        )
    if not quiet:
        show_dev_scores(student.card)
        print_note(f"Saved the student in {student.path}.")
