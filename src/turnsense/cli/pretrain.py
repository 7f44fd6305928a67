"""`turnsense pretrain`."""

from pathlib import Path
from typing import Annotated

import typer

import turnsense
from turnsense.cli.inputs import Columns, Format, SkipBad, open_inputs
from turnsense.cli.terminal import print_note
from turnsense.cli.training_options import (
    ConfigFile,
    Device,
    Encoder,
    Minutes,
    Objective,
    Quiet,
    Seed,
    Steps,
    create_dialogue_source,
    parse_step_counts,
)
from turnsense.storage.paths import protect_inputs


def pretrain(
    files: Annotated[list[Path], typer.Argument(help="Files or directories of conversations.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The directory to save the encoder in.")],
    minutes: Minutes = None,
    steps: Steps = None,
    objective: Objective = None,
    encoder: Encoder = None,
    seed: Seed = None,
    device: Device = None,
    config: ConfigFile = None,
    quiet: Quiet = False,
    format: Format = None,
    column: Columns = None,
    skip_bad: SkipBad = False,
) -> None:
    """Adapt an encoder to unlabelled conversations.

    `train --encoder` starts from the result. To resume an interrupted run, give the same command again.

    \b
    Example:
      turnsense pretrain calls/ --minutes 60 --out encoder
      turnsense train labelled.jsonl --encoder encoder --out model
    """
    protect_inputs(out, [encoder, *files])
    with open_inputs(format, column, skip_bad) as read:
        encoder_directory = turnsense.pretrain(
            create_dialogue_source(read, files),
            out,
            encoder=encoder,
            objective=objective,
            minutes=minutes,
            steps=parse_step_counts(steps),
            seed=seed,
            device=device,
            config=config,
            progress=not quiet,
        )
    if not quiet:
        print_note(f"Saved the encoder in {encoder_directory}.")
