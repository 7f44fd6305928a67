"""`turnsense annotate`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import turnsense
from turnsense.cli.inputs import Columns, Format, Inputs, SkipBad, open_inputs
from turnsense.cli.suggest import protect_labels
from turnsense.cli.terminal import print_note, print_status
from turnsense.errors import InputError
from turnsense.formats.object_store import resolve_location
from turnsense.formats.writer import get_output_format
from turnsense.storage.paths import STANDARD_STREAM, protect_inputs

if TYPE_CHECKING:
    from turnsense.training.teachers.llm import AnnotationResult


def annotate(
    files: Inputs,
    schema: Annotated[Path, typer.Option(metavar="FILE", help="The labels to assign, as YAML.")],
    llm: Annotated[str, typer.Option(metavar="URL", help="The base URL of an OpenAI-compatible API.")],
    llm_model: Annotated[str, typer.Option(metavar="NAME", help="The name of the model at that URL.")],
    count: Annotated[int, typer.Option("--count", "-n", min=1, help="How many dialogues to label.")] = 200,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The file to write, whose name gives its format.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="Prefer dialogues on which this model is uncertain."),
    ] = None,
    labelled: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Conversations that are labelled already. May be repeated."),
    ] = None,
    redact: Annotated[
        bool | None,
        typer.Option(
            "--redact/--no-redact", help="Redact personal data. The default is on, except for loopback."
        ),
    ] = None,
    concurrency: Annotated[int, typer.Option(min=1, max=64, help="How many requests to send at once.")] = 4,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the tokens and send nothing.")] = False,
    format: Format = None,
    column: Columns = None,
    skip_bad: SkipBad = False,
) -> None:
    """Have a large language model label the most useful dialogues.

    The API key is read from TURNSENSE_LLM_API_KEY. Responses are cached, so a repeated command sends only
    the remaining requests. Prints JSON Lines unless --out names a file.

    \b
    Examples:
      turnsense annotate calls/ --schema schema.yml --llm http://localhost:8080/v1 --llm-model NAME --dry-run
      turnsense annotate calls/ --schema schema.yml --llm URL --llm-model NAME -n 500 --out labelled.jsonl
    """
    from turnsense.explore.suggest import suggest
    from turnsense.explore.uncertainty import remove_predictions
    from turnsense.formats.label_specification import read_label_specification
    from turnsense.models import get_starter_directory
    from turnsense.training.teachers.llm import LlmTeacher
    from turnsense.training.teachers.llm_client import Endpoint, LlmClient

    specification, endpoint = read_label_specification(schema), Endpoint(llm)
    protect_inputs(out, [schema, model])
    if not dry_run:
        protect_labels(out)
    get_output_format(resolve_location(out or STANDARD_STREAM), None)
    cache_directory = get_starter_directory().with_name("llm-responses")
    with closing(LlmClient(endpoint, llm_model, cache_directory)) as client:
        with open_inputs(format, column, skip_bad, out=out) as read:
            loaded_model = turnsense.load(model) if model else None
            selected = suggest(loaded_model, read(files), count, labelled=read(labelled or []))
        if not selected:
            raise InputError("There is nothing to annotate: every conversation is labelled or empty.")
        teacher = LlmTeacher(list(map(remove_predictions, selected)), specification, client, redact)
        requests = teacher.list_uncached_requests()
        (typer.echo if dry_run else print_note)(
            f"Dialogues: {len(selected):,}. Requests to {endpoint.address}: {len(requests):,}, "
            f"{'redacted' if teacher.should_redact else 'not redacted'}. "
            f"Input tokens: about {sum(request.estimate_token_count() for request in requests):,}."
        )
        if dry_run:
            return
        result = teacher.label_dialogues(
            concurrency, lambda done, total: print_status(f"{done:,} of {total:,}")
        )
    turnsense.write(result.dialogues, out or STANDARD_STREAM)
    _print_result(result, len(selected))


def _print_result(result: "AnnotationResult", selected_count: int) -> None:
    print_note(
        f"Labelled {len(result.dialogues):,} of {selected_count:,} dialogues. "
        f"Cached responses: {result.cached_request_count:,}. Tokens used: {result.token_count:,}.",
        f"Spans not found in the text: {result.dropped_span_count:,}. "
        f"Labels missing or not in the schema: {result.invalid_label_count:,}.",
    )
    if result.errors:
        print_note(f"Failed requests: {len(result.errors):,}. The first error: {result.errors[0]}")
