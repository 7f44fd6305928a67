"""`turnsense suggest`."""

from pathlib import Path
from typing import Annotated

import typer

import turnsense
from turnsense.cli.inputs import Columns, Format, Inputs, SkipBad, open_inputs
from turnsense.cli.tagging import Speakers, parse_speaker_mapping
from turnsense.cli.terminal import print_note
from turnsense.errors import InputError
from turnsense.storage.paths import STANDARD_STREAM, protect_inputs

NO_MODEL = "none"


def suggest(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help=f"A model directory, `symptoms`, or `{NO_MODEL}` before the first is trained.",
        ),
    ],
    files: Inputs,
    count: Annotated[int, typer.Option("--count", "-n", min=1, help="How many dialogues to select.")] = 50,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The file to write, whose name gives its format.")
    ] = None,
    labelled: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Conversations that are labelled already. May be repeated."),
    ] = None,
    guesses: Annotated[
        bool, typer.Option("--guesses", help="Fill in the model's labels, for a person to correct.")
    ] = False,
    sample: Annotated[
        int | None,
        typer.Option(metavar="TURNS", min=1, help="How many turns to choose from. The default is 30,000."),
    ] = None,
    speaker: Speakers = None,
    format: Format = None,
    column: Columns = None,
    skip_bad: SkipBad = False,
) -> None:
    """Select the dialogues that are most useful to label next.

    Prefers typical turns that have a low confidence and differ from those labelled so far. Prints
    JSON Lines unless --out names a file.

    \b
    Examples:
      turnsense suggest none calls/ --count 200 --out first.jsonl
      turnsense suggest model calls/ --labelled first.jsonl --guesses --out second.xlsx
    """
    from turnsense.explore.suggest import SAMPLE_TURN_COUNT, suggest
    from turnsense.explore.uncertainty import remove_predictions

    speaker_mapping = parse_speaker_mapping(speaker)
    has_model = model.casefold() != NO_MODEL or (Path(model) / "card.json").is_file()
    if not has_model and (guesses or speaker_mapping):
        raise typer.BadParameter("it requires a model.", param_hint="--guesses" if guesses else "--speaker")
    protect_labels(out)
    protect_inputs(out, [model])
    with open_inputs(format, column, skip_bad, out=out) as read:
        dialogues, labelled_dialogues = read(files), read(labelled or [])
        loaded_model = turnsense.load(model) if has_model else None
        selected = suggest(
            loaded_model,
            dialogues,
            count,
            labelled=labelled_dialogues,
            speakers=speaker_mapping,
            sample=sample or SAMPLE_TURN_COUNT,
        )
    if not selected:
        raise InputError("There is nothing to suggest: every conversation is labelled or empty.")
    if loaded_model and guesses:
        output_dialogues = loaded_model.tag(selected, speakers=speaker_mapping)
    else:
        output_dialogues = map(remove_predictions, selected)
    turnsense.write(output_dialogues, out or STANDARD_STREAM)
    turn_count = sum(len(dialogue.turns) for dialogue in selected)
    suffix = "" if len(selected) == count else " No others are unlabelled."
    print_note(f"Dialogues to label: {len(selected):,}. Turns: {turn_count:,}.{suffix}")


def protect_labels(out: Path | None) -> None:
    """Raise `InputError` if `out` exists, because a person may have added labels to an earlier output."""
    if out and out.is_file() and out.stat().st_size:
        raise InputError(f"{out} exists, and may hold labels. Pass another path, or delete the file.")
