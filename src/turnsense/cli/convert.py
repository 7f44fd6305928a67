"""`turnsense convert`."""

from pathlib import Path
from typing import Annotated

import typer

from turnsense import formats
from turnsense.cli.inputs import Columns, Format, Inputs, SkipBad, To, open_inputs
from turnsense.storage.paths import STANDARD_STREAM


def convert(
    data: Inputs,
    out: Annotated[
        Path, typer.Option("--out", "-o", help="The file to write, or - for standard output.")
    ] = Path(STANDARD_STREAM),
    to: To = None,
    format: Format = None,
    column: Columns = None,
    skip_bad: SkipBad = False,
) -> None:
    """Turn transcripts and training data from one format into another.

    \b
    Examples:
      turnsense convert meeting.vtt --out meeting.jsonl
      turnsense convert calls.csv --column text=Body --out calls.jsonl
      turnsense convert tagged.jsonl --out tagged.xlsx
      turnsense convert tagged.jsonl --out tagged.parquet
      turnsense convert tagged.jsonl --to label-studio --out tasks.json
      turnsense convert my-rasa-bot/ --out train.jsonl
    """
    with open_inputs(format, column, skip_bad, out=out) as read:
        formats.write(read(data), out, format=to)
