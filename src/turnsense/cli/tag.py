"""`turnsense tag`."""

import os
import sys
from contextlib import closing
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

import turnsense
from turnsense.batch import Workers
from turnsense.batch.jobs import DEFAULT_PART_TURN_COUNT
from turnsense.batch.tagging import TaggingOptions, build_dialogue_rows
from turnsense.cli.inputs import Columns, Format, Inputs, SkipBad, To, open_inputs
from turnsense.cli.redact import Redact, RedactSlots, parse_redaction_options
from turnsense.cli.tagging import (
    ModelName,
    ProcessCount,
    RayAddress,
    SpeakerLog,
    Speakers,
    create_workers,
    parse_speaker_mapping,
)
from turnsense.cli.terminal import print_note, print_status
from turnsense.cli.turn_table import show_dialogues
from turnsense.cpu import limit_blas_threads
from turnsense.formats.catalogue import WRITERS, get_format_by_suffix, get_format_suffix
from turnsense.formats.object_store import Location, protect_input_locations, resolve_location
from turnsense.formats.reader import read_entries
from turnsense.formats.writer import get_output_format
from turnsense.storage.paths import STANDARD_STREAM

if TYPE_CHECKING:
    from turnsense.batch.resumable_job import Progress


class OutputUnit(StrEnum):
    TURN = "turn"
    DIALOGUE = "dialogue"


def _parse_reference_time(text: str) -> datetime:
    if text.strip().casefold() == "now":
        return datetime.now()
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        raise typer.BadParameter(f"expected 2026-03-14, 2026-03-14T09:30 or now, and got {text!r}.") from None


def tag(
    model: ModelName,
    files: Inputs,
    out: Annotated[
        str | None,  # a Path would lose the slash that marks a directory
        typer.Option(
            "--out",
            "-o",
            metavar="PATH",
            help="The file to write, DIRECTORY/ for a file per shard, or - for standard output.",
        ),
    ] = None,
    to: To = None,
    per: Annotated[
        OutputUnit,
        typer.Option(case_sensitive=False, help="With dialogue, write one row for each conversation."),
    ] = OutputUnit.TURN,
    speaker: Speakers = None,
    now: Annotated[
        datetime | None,
        typer.Option(
            parser=_parse_reference_time,
            metavar="TIME",
            help='When the conversations took place, for values such as "tomorrow": ISO 8601, or now.',
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, metavar="P", help="An intent with a lower confidence becomes out of scope."
        ),
    ] = None,
    entities: Annotated[
        str | None,
        typer.Option(metavar="TYPES", help="Add built-in entities: all, or types separated by commas."),
    ] = None,
    table: Annotated[bool, typer.Option("--table", help="Print the table in a pipe too.")] = False,
    redact: Redact = False,
    redact_slots: RedactSlots = None,
    workers: ProcessCount = None,
    ray: RayAddress = None,
    shard_turns: Annotated[
        int, typer.Option(min=1, metavar="N", help="The turns in a shard that a rerun can keep.")
    ] = DEFAULT_PART_TURN_COUNT,
    format: Format = None,
    column: Columns = None,
    skip_bad: SkipBad = False,
) -> None:
    """Give each turn its intent, slots, state and findings.

    Prints a table on a terminal and JSON Lines in a pipe. With a directory as output, or with --ray, running
    the command again skips the shards that are finished.

    \b
    Examples:
      turnsense tag model conversation.txt
      turnsense tag model calls/ --out tagged.jsonl.gz
      turnsense tag model calls/ --per dialogue --out calls.csv
      turnsense tag model s3://bucket/calls/ --out s3://bucket/tagged/ --to parquet --ray auto
      turnsense tag symptoms visit.vtt --speaker "Dr. Lee=doctor"
      echo "User: fly to Rome tomorrow" | turnsense tag model - --now 2026-03-14
    """
    limit_blas_threads()
    from turnsense.formats.tables.plain_rows import ROW_FORMATS, write_rows

    per_dialogue = per == OutputUnit.DIALOGUE
    if table and (out or to or per_dialogue):
        raise typer.BadParameter(
            "it cannot be combined with --out, --to or --per dialogue.", param_hint="--table"
        )
    options = TaggingOptions(
        parse_speaker_mapping(speaker), now, parse_redaction_options(redact, redact_slots)
    )
    target = resolve_location(out or STANDARD_STREAM)
    is_directory = _is_directory_output(out, target, create_workers(workers, ray))
    if is_directory:  # a suffix of its name, as in run.2, need not be a format
        to = to or get_format_by_suffix(get_format_suffix(target), WRITERS) or "jsonl"
    to = get_output_format(target, to) if out or to else None
    if per_dialogue and to and to not in ROW_FORMATS:
        raise typer.BadParameter(
            f"rows are written as {', '.join(ROW_FORMATS)}, not {to}.", param_hint="--per"
        )
    protect_input_locations(out, [model])
    with open_inputs(format, column, skip_bad, out=out) as reader:
        input_files = reader.find(files)
        loaded_model = turnsense.load(model, threshold=threshold, entities=entities)
        worker_config = create_workers(workers, ray, uses_threads=loaded_model.uses_threads)
        speaker_log = SpeakerLog(loaded_model, worker_config)
        if is_directory or (ray and _is_file_output(out, target)):
            from turnsense.batch.resumable_job import ResumableTaggingJob, get_parts_directory

            job = ResumableTaggingJob(
                loaded_model,
                worker_config,
                options,
                shard_turns,
                lambda progress: print_status(_format_progress(progress)),
                per_dialogue,
            )
            if not is_directory:
                protect_input_locations(get_parts_directory(target), files)
            write_output = job.write_directory if is_directory else job.write_file
            progress = write_output(input_files, target, to or "jsonl")
            if not progress.reused_part_count:
                speaker_log.expect_speakers(options)
            speaker_log.add_role_counts(progress.role_counts)
            print_note(_format_progress(progress))
        else:
            with closing(speaker_log.tag(read_entries(*input_files), **vars(options))) as tagged_dialogues:
                if per_dialogue:
                    write_rows(build_dialogue_rows(tagged_dialogues), target, format=to)
                elif table or (to is None and sys.stdout.isatty()):
                    show_dialogues(tagged_dialogues)
                else:
                    turnsense.write(tagged_dialogues, target, format=to)
        speaker_log.print_summary()


def _is_directory_output(out: str | None, target: Location, workers: Workers) -> bool:
    if out in (None, STANDARD_STREAM):
        return False
    if target.is_dir() or str(out).partition("?")[0].endswith(("/", os.sep)):
        return True
    return workers.ray is not None and not (get_format_suffix(target) or target.exists())


def _is_file_output(out: str | None, target: Location) -> bool:
    """Return False for a stream or a device, which cannot have a directory of parts next to it."""
    return out not in (None, STANDARD_STREAM) and (target.is_file() or not target.exists())


def _format_progress(progress: "Progress") -> str:
    reused_count = progress.reused_part_count
    new_count = len(progress.part_names) - reused_count
    suffix = f", and kept {reused_count:,} from an earlier run" if reused_count else ""
    return f"Tagged {progress.turn_count:,} turns in {new_count:,} shard{'s' * (new_count != 1)}{suffix}."
