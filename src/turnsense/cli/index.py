"""`turnsense index`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import turnsense
from turnsense.cli.inputs import Columns, Format, SkipBad, open_inputs
from turnsense.cli.redact import Redact, RedactSlots, parse_redaction_options
from turnsense.cli.tagging import ProcessCount, RayAddress, Speakers, create_workers, parse_speaker_mapping
from turnsense.cli.terminal import print_note, print_status

if TYPE_CHECKING:
    from turnsense.explore.index_writer import IndexUpdateCounts


def index(
    out: Annotated[Path, typer.Option("--out", "-o", metavar="INDEX", help="The index's directory.")],
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Files or directories of conversations, or - for standard input."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="A model directory, or `symptoms`. It tags these and later conversations, for the filters.",
        ),
    ] = None,
    delete: Annotated[
        list[str] | None,
        typer.Option(metavar="DIALOGUE", help="Purge this conversation from the index. May be repeated."),
    ] = None,
    speaker: Speakers = None,
    redact: Redact = False,
    redact_slots: RedactSlots = None,
    workers: ProcessCount = None,
    ray: RayAddress = None,
    format: Format = None,
    column: Columns = None,
    skip_bad: SkipBad = False,
) -> None:
    """Add conversations to an index, for `search` and `discover`.

    Unchanged conversations are skipped, and edited ones replace their earlier version. After an
    interruption, run the same command again.

    \b
    Examples:
      turnsense index calls/ --out calls.index
      turnsense index visits/ --out visits.index --model symptoms
      turnsense index --out calls.index --delete call-17
    """
    if bool(files) == bool(delete):
        raise typer.BadParameter("give either files to add, or --delete.", param_hint="FILES")
    from turnsense.explore.index import Index

    if not files:
        print_note(f"Deleted {_format_count(Index(out).delete(delete or ()), 'conversation')}.")
        return
    speaker_mapping, worker_config = parse_speaker_mapping(speaker), create_workers(workers, ray)
    with open_inputs(format, column, skip_bad, out=out) as reader:
        input_files, opened_index = reader.find(files), Index(out, create=True)
        loaded_model = None if model is None else turnsense.load(model)
        counts = opened_index.add(
            input_files,
            model=loaded_model,
            speakers=speaker_mapping,
            redacted_slots=parse_redaction_options(redact, redact_slots),
            workers=worker_config,
            progress=lambda counts: print_status(_format_counts(counts)),
        )
    print_note(f"{_format_counts(counts)} The index has {_format_count(len(opened_index), 'turn')}.")


def _format_counts(counts: "IndexUpdateCounts") -> str:
    other_counts = {"replaced": counts.replaced, "there already": counts.unchanged}
    parts = [f"{count:,} {name}" for name, count in other_counts.items() if count]
    return ", ".join([_format_count(counts.new, "new conversation"), *parts]) + "."


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
