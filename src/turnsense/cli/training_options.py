"""The options that `train` and `pretrain` share."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from turnsense.cli.inputs import Read
from turnsense.config import OBJECTIVES
from turnsense.dialogue import Dialogue
from turnsense.errors import InputError
from turnsense.storage.paths import STANDARD_STREAM

Encoder: TypeAlias = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="A pretrained encoder's name on Hugging Face, or its directory. The default suits the language.",
    ),
]
Seed: TypeAlias = Annotated[
    int | None,
    typer.Option(min=0, metavar="N", help="The same data and seed give the same result. Default: 0."),
]
Minutes: TypeAlias = Annotated[
    float | None,
    typer.Option(min=0, metavar="N", help="The time budget of a run with unlabelled conversations."),
]
Steps: TypeAlias = Annotated[
    str | None,
    typer.Option(metavar="N,N", help="To repeat a run: the steps on its card, in place of --minutes."),
]
Objective: TypeAlias = Annotated[
    str | None,
    typer.Option(
        metavar="NAMES",
        help=f"How to learn from unlabelled conversations, separated by commas: {', '.join(OBJECTIVES)}.",
    ),
]
Device: TypeAlias = Annotated[
    str | None, typer.Option(metavar="NAME", help="Where to train: auto (the default), cpu, cuda or mps.")
]
ConfigFile: TypeAlias = Annotated[
    Path | None,
    typer.Option(
        "--config", metavar="FILE", help="A training config in JSON, YAML or TOML. Flags override it."
    ),
]
TrustPredictions: TypeAlias = Annotated[
    bool,
    typer.Option("--trust-predictions", help="Accept the output of `tag` as labels, once it is checked."),
]
Quiet: TypeAlias = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress and no summary.")]


def create_dialogue_source(read: Read, paths: Sequence[Path]) -> Callable[[], Iterator[Dialogue]]:
    """Return a function that streams `paths` from disk, for each pass over the unlabelled data."""
    for path in paths:
        if str(path) == STANDARD_STREAM or path.is_fifo():
            raise InputError("Unlabelled conversations are read several times. Give a file, not a pipe.")
    return lambda: read(paths)


def parse_step_counts(text: str | None) -> list[int] | None:
    if text is None:
        return None
    counts = text.split(",")
    if not all(count.strip().isdecimal() for count in counts):
        raise typer.BadParameter(f"expected counts such as 400,900, and got {text!r}.", param_hint="--steps")
    return [int(count) for count in counts]
