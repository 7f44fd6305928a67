"""`turnsense redact`, and the redaction options of other commands."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

import turnsense
from turnsense.batch import Job, Workers, run, shards
from turnsense.batch.jobs import deserialise_dialogues, serialise_dialogues
from turnsense.batch.tagging import create_model_job
from turnsense.cli.inputs import Columns, Format, Inputs, SkipBad, To, open_inputs
from turnsense.cli.tagging import ProcessCount, RayAddress, create_workers
from turnsense.cli.terminal import print_note
from turnsense.cpu import limit_blas_threads
from turnsense.dialogue import Dialogue
from turnsense.formats.object_store import protect_input_locations
from turnsense.storage.paths import STANDARD_STREAM

if TYPE_CHECKING:
    from turnsense.runtime.model import Model

Redact: TypeAlias = Annotated[
    bool, typer.Option("--redact", help="Replace names, numbers and addresses with placeholders.")
]
RedactSlots: TypeAlias = Annotated[
    str | None,
    typer.Option("--redact-slots", metavar="NAMES", help="Redact, and replace these slots too: a,b."),
]


def parse_redaction_options(redact: bool, redact_slots: str | None) -> tuple[str, ...] | None:
    """Return the names of the slots to replace, or None if redaction is off."""
    if not redact and redact_slots is None:
        return None
    return tuple(filter(None, map(str.strip, (redact_slots or "").split(","))))


def redact(
    files: Inputs,
    out: Annotated[
        str, typer.Option("--out", "-o", metavar="PATH", help="The file to write, or - for standard output.")
    ] = STANDARD_STREAM,
    to: To = None,
    slots: Annotated[
        str | None, typer.Option(metavar="NAMES", help="Slots to replace too, separated by commas.")
    ] = None,
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="A model that finds those slots.")
    ] = None,
    workers: ProcessCount = None,
    ray: RayAddress = None,
    format: Format = None,
    column: Columns = None,
    skip_bad: SkipBad = False,
) -> None:
    """Replace personal data with placeholders such as [NAME_1].

    Finds names, phone, card and account numbers, addresses, emails and birth dates in English, with or
    without case and punctuation. It misses some, so check a sample of the output before you share it.

    \b
    Examples:
      turnsense redact calls/ --out redacted.jsonl
      turnsense redact calls.csv --out redacted.csv --workers 8
      turnsense redact chats.jsonl --model model --slots order_id,employer --out redacted.jsonl
    """
    limit_blas_threads()
    slot_names = parse_redaction_options(True, slots) or ()
    if model and not slot_names:
        raise typer.BadParameter("it needs --slots, the names of the slots to replace.", param_hint="--model")
    protect_input_locations(out, [model] if model else [])
    with open_inputs(format, column, skip_bad, out=out) as read:
        dialogues = read(files)
        loaded_model = turnsense.load(model) if model else None
        uses_threads = loaded_model is not None and loaded_model.uses_threads
        worker_config = create_workers(workers, ray, uses_threads=uses_threads)
        if loaded_model:
            _validate_slot_names(loaded_model, slot_names)
        elif slot_names:
            dialogues = _warn_about_unseen_slots(dialogues, slot_names)
        with closing(_redact_on_workers(dialogues, slot_names, loaded_model, worker_config)) as redacted:
            turnsense.write(redacted, out, format=to)


def _validate_slot_names(model: "Model", slot_names: tuple[str, ...]) -> None:
    from turnsense.tasks.slots.schema import SlotsSchema

    schema = model.schema.find_task(SlotsSchema)
    known_names = sorted({slot.name for slot in schema.slot_types if not slot.hidden}) if schema else []
    for name in slot_names:
        if name not in known_names:
            message = f"the model has no slot {name!r}. Its slots are: {', '.join(known_names) or 'none'}."
            raise typer.BadParameter(message, param_hint="--slots")


def _warn_about_unseen_slots(dialogues: Iterable[Dialogue], slot_names: Iterable[str]) -> Iterator[Dialogue]:
    unseen_names = set(slot_names)
    for dialogue in dialogues:
        unseen_names.difference_update(slot.name for turn in dialogue.turns for slot in turn.slots or ())
        yield dialogue
    for name in sorted(unseen_names):
        print_note(f"Warning: no turn has the slot {name!r}. Check its spelling, or add --model to find it.")


def _redact_on_workers(
    dialogues: Iterable[Dialogue], slot_names: tuple[str, ...], model: "Model | None", workers: Workers
) -> Generator[Dialogue, None, None]:
    work = partial(_redact_shard, slot_names)
    job = create_model_job(model, work) if model else Job(Path(), _load_no_model, work, file_names=())
    for result in run(job, map(serialise_dialogues, shards(dialogues)), workers, model):
        yield from deserialise_dialogues(result)


def _load_no_model(directory: Path) -> None:
    """Return None: the name tagger's weights are installed with the package on each worker."""


def _redact_shard(slot_names: tuple[str, ...], model: "Model | None", shard: bytes) -> bytes:
    from turnsense.redaction import redact_dialogue

    dialogues = deserialise_dialogues(shard)
    predictions = model.tag(dialogues) if model else [None] * len(dialogues)
    pairs = zip(dialogues, predictions, strict=True)
    return serialise_dialogues(
        [redact_dialogue(dialogue, slot_names, predicted) for dialogue, predicted in pairs]
    )
