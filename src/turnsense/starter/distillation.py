"""Distil a cross-encoder model into its own gate, which then tags without the encoder."""

import time
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from turnsense.dialogue import Dialogue, Turn
from turnsense.runtime.model import Model
from turnsense.starter.adapter_run import AdapterRun
from turnsense.storage.atomic import replace_owned_files
from turnsense.storage.locks import lock_output
from turnsense.storage.model_directory import list_model_files, write_card
from turnsense.training.cross_encoder.trainer import iterate_progress
from turnsense.training.distillation.agreement import compare_models
from turnsense.training.distillation.options import DistillationOptions
from turnsense.training.distillation.transcripts import sample_transcripts
from turnsense.training.progress import ProgressReporter

_MAX_TOKEN_COUNT = 400_000
_TURNS_PER_STEP = 16
_LABELLING_TIME_FRACTION = 0.5  # of a time limit


def distill_starter(
    teacher: Model,
    dialogues: Iterable[Dialogue],
    options: DistillationOptions,
    output_directory: Path,
    show_progress: bool,
) -> None:
    start_time, seconds = time.monotonic(), 60 * (options.minutes or float("inf"))
    settings = replace(teacher.schema.tasks["findings"].cross_encoder, min_gate_certainty=None)
    schema = teacher.schema.replace_task("findings", cross_encoder=settings)
    sample = sample_transcripts(dialogues, _MAX_TOKEN_COUNT, options.seed)
    with lock_output(output_directory), ProgressReporter(show_progress) as reporter:
        deadline = start_time + _LABELLING_TIME_FRACTION * seconds
        labelled = list(
            takewhile(lambda _: time.monotonic() < deadline, _label_dialogues(teacher, sample.training))
        )
        turn_count = sum(len(dialogue.turns) for dialogue in labelled)
        run = AdapterRun(teacher, schema, labelled, options.seed)
        progress = iterate_progress(options.steps or turn_count // _TURNS_PER_STEP, reporter)
        run.train_adapter(_limit_time(progress, start_time + seconds), options.device)
        with replace_owned_files(output_directory, list_model_files) as directory:
            card = run.write_model(directory, {"dialogues": len(labelled), "turns": turn_count})
            card.distillation = compare_models(teacher, Model(directory), sample.held_out)
            write_card(card, directory, card.training_files)


def _label_dialogues(teacher: Model, dialogues: Iterable[Dialogue]) -> Iterator[Dialogue]:
    """Yield `dialogues` with the teacher's roles as speakers, and its findings as required labels."""
    for dialogue in teacher.tag(dialogues):
        yield Dialogue(
            [
                Turn(
                    turn.text,
                    turn.speaker_role or turn.speaker,
                    findings=[replace(finding, confidence=None) for finding in turn.findings or ()],
                )
                for turn in dialogue.turns
            ]
        )


def _limit_time(progress: Iterable[float], deadline: float) -> Iterator[float]:
    """Speed `progress` up where necessary, so that the learning rate reaches 0 by `deadline`."""
    start_time = time.monotonic()
    for fraction in progress:
        if (now := time.monotonic()) >= deadline:
            return
        yield max(fraction, (now - start_time) / (deadline - start_time))
