"""`turnsense report`."""

from collections.abc import Iterable, Iterator
from itertools import starmap, tee
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import turnsense
from turnsense.cli.inputs import Columns, Format, Inputs, SkipBad, open_inputs
from turnsense.cli.redact import Redact
from turnsense.cli.tagging import ModelName, SpeakerLog, Speakers, parse_speaker_mapping
from turnsense.cli.terminal import create_table, escape_controls, print_note, print_renderable
from turnsense.dialogue import Dialogue
from turnsense.errors import ModelError
from turnsense.storage.paths import STANDARD_STREAM, protect_inputs

if TYPE_CHECKING:
    from rich.table import Table

    from turnsense.findings.review import Item, Review

_STATUS_STYLES = {"present": "bold red", "uncertain": "bold yellow", "absent": ""}


def report(
    model: ModelName,
    files: Inputs,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="The file to write: .md, .csv, .html, or .json for FHIR."),
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="FORMAT", help="markdown, csv, html or fhir, where --out does not tell."),
    ] = None,
    subject: Annotated[
        str | None, typer.Option(metavar="ID", help="For FHIR: the patient, as 123 or Patient/123.")
    ] = None,
    encounter: Annotated[
        str | None, typer.Option(metavar="ID", help="For FHIR: the encounter, as 456 or Encounter/456.")
    ] = None,
    keep_labels: Annotated[
        bool,
        typer.Option("--keep-labels", help="Report the input's own findings, on the turns that have them."),
    ] = False,
    redact: Redact = False,
    speaker: Speakers = None,
    format: Format = None,
    column: Columns = None,
    skip_bad: SkipBad = False,
) -> None:
    """Draft each conversation's review of systems and history, for a clinician to review.

    Lists red flags, a note to paste, items to check, findings by body system and the history, with
    quotes and times. Prints tables unless --out or --to chooses a format.

    \b
    Examples:
      turnsense report symptoms visit.vtt
      turnsense report model visits/ --out review.html
      turnsense report symptoms corrected.csv --keep-labels --out review.html
      turnsense report symptoms visit.vtt --to fhir --subject Patient/123
    """
    # These import numpy, which `--help` must not.
    from turnsense.findings.reports import resolve_report_format, validate_references, write_report
    from turnsense.findings.review import merge_labels, reviews

    # Options are validated before the model is loaded, which can involve a download.
    output_path = out or STANDARD_STREAM
    is_terminal = out is None and to in (None, "table")
    report_format = "table" if is_terminal else resolve_report_format(output_path, to)
    validate_references(report_format, subject, encounter)
    roles = parse_speaker_mapping(speaker)
    protect_inputs(out, [model])
    with open_inputs(format, column, skip_bad, out=out) as read:
        input_dialogues, dialogues = tee(read(files))
        loaded_model = turnsense.load(model)
        if not loaded_model.card.concepts:
            raise ModelError(
                f"{model} has not learned findings. Train on turns that have findings, or use `symptoms`."
            )
        tagger = SpeakerLog(loaded_model)
        pairs = zip(input_dialogues, tagger.tag(dialogues, speakers=roles), strict=True)
        tagged_dialogues: Iterable[Dialogue] = (
            starmap(merge_labels, pairs) if keep_labels else _select_predictions(pairs)
        )
        if redact:
            from turnsense.redaction import redact_dialogue

            tagged_dialogues = map(redact_dialogue, tagged_dialogues)
        visit_reviews = reviews(tagged_dialogues, loaded_model.card.concepts)
        if is_terminal:
            _print_reviews(visit_reviews)
        else:
            write_report(
                _print_warnings(visit_reviews),
                output_path,
                format=report_format,
                subject=subject,
                encounter=encounter,
            )
        tagger.print_summary()


def _select_predictions(pairs: Iterable[tuple[Dialogue, Dialogue]]) -> Iterator[Dialogue]:
    """Yield the tagged dialogue of each pair, then print a note if an input dialogue had findings."""
    has_ignored_labels = False
    for input_dialogue, tagged_dialogue in pairs:
        has_ignored_labels = has_ignored_labels or any(turn.findings for turn in input_dialogue.turns)
        yield tagged_dialogue
    if has_ignored_labels:
        print_note("These are the model's findings, not the input's own. --keep-labels reports those.")


def _print_warnings(visit_reviews: Iterable["Review"]) -> Iterator["Review"]:
    """Yield `visit_reviews`, and print their warnings on standard error."""
    for review in visit_reviews:
        if review.warning:
            print_note(f"Warning: {review.conversation}: {review.warning}")
        yield review


def _print_reviews(visit_reviews: Iterable["Review"]) -> None:
    from rich.text import Text

    from turnsense.findings.reports.note import arrange_sections, format_note
    from turnsense.findings.review import DRAFT_NOTICE, OMISSION_NOTICE

    print_renderable(f"{DRAFT_NOTICE}\n{OMISSION_NOTICE}")
    for review in visit_reviews:
        heading = Text(escape_controls(review.conversation), "bold underline")
        print_renderable(Text.assemble(heading, f"\n{review.message}" if review.message else ""))
        for title, items in arrange_sections(review):
            if items:
                print_renderable(_create_section_table(title, items))
            else:
                note = "\n".join(map(escape_controls, format_note(review)))
                print_renderable(Text.assemble((title, "bold"), f"\n{note}"))


def _create_section_table(title: str, items: list["Item"]) -> "Table":
    from rich.text import Text

    from turnsense.findings.review import group_by_system

    table = create_table("System", "Finding", "Status", "Evidence", title=title)
    for system, system_items in group_by_system(items):
        for item in system_items:
            status, confidence = item.final.status, item.final.confidence
            status_text = status if confidence is None else f"{status} {confidence:.0%}"
            table.add_row(
                escape_controls(system) if item is system_items[0] else "",
                "\n".join(map(escape_controls, [item.name, *item.format_attributes()])),
                Text(status_text + ("\nconflict" if item.conflicting else ""), _STATUS_STYLES[status]),
                "\n".join(map(escape_controls, item.format_evidence())),
            )
    return table
