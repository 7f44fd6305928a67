"""Adapt an encoder to unlabelled transcripts, on its own or as the first phase of training."""

from functools import partial
from pathlib import Path
from random import Random

from torch import nn

from turnsense.config import PRETRAINING, ScheduleConfig, TrainingConfig
from turnsense.nn.device import select_device, use_device
from turnsense.storage.atomic import check_output_directory, replace_owned_files
from turnsense.tasks.examples import iterate_batches
from turnsense.training.checkpoint import compute_run_digest, open_checkpoint_directory
from turnsense.training.encoder_loader import (
    PretrainedEncoder,
    list_encoder_files,
    load_encoder,
    save_encoder,
)
from turnsense.training.hub import select_default_encoder
from turnsense.training.inputs import DialogueSource
from turnsense.training.pretraining_loss import PretrainingLoss
from turnsense.training.progress import ProgressReporter
from turnsense.training.sources.unlabelled import UnlabelledCorpus
from turnsense.training.trainer import Trainer, create_warmup_schedule

_BATCH_TOKEN_COUNT = 900
_MAX_TOKEN_COUNT = 500_000  # without a time budget
_MAX_EPOCH_COUNT = 3  # more epochs over little data would memorise it


def count_pretraining_steps(corpus: UnlabelledCorpus, config: ScheduleConfig) -> int:
    """Return the most steps that the phase takes."""
    if not config.pretraining_objectives:
        return 0
    if (step_count := config.get_step_count(PRETRAINING)) is not None:
        return step_count
    token_count = _MAX_EPOCH_COUNT * corpus.token_count
    return (token_count if config.seconds else min(token_count, _MAX_TOKEN_COUNT)) // _BATCH_TOKEN_COUNT + 1


def run_pretraining_phase(
    trainer: Trainer,
    pretrained: PretrainedEncoder,
    loss: PretrainingLoss,
    role_embedding: nn.Embedding | None,
    corpus: UnlabelledCorpus,
    config: ScheduleConfig,
    deadline_seconds: float | None,
) -> int:
    batches = iterate_batches(corpus.iterate_epochs(), _BATCH_TOKEN_COUNT, Random(trainer.seed))
    compute_loss = partial(loss, pretrained.backbone, pretrained.tokenizer, role_embedding)
    rates = create_warmup_schedule(count_pretraining_steps(corpus, config), 0.7)
    return trainer.run_phase(PRETRAINING, batches, compute_loss, rates, deadline_seconds)


def pretrain_encoder(
    source: DialogueSource, config: TrainingConfig, output_directory: Path, show_progress: bool
) -> None:
    check_output_directory(output_directory, list_encoder_files)
    schedule = config.schedule
    with (
        use_device(select_device(config.device), config.seed),
        open_checkpoint_directory(output_directory) as checkpoint_directory,
        ProgressReporter(show_progress) as progress,
    ):
        corpus = UnlabelledCorpus(source, [], config.seed)
        texts = (example.text for segment in corpus.first_sample[:500] for example in segment)
        pretrained = load_encoder(config.encoder or select_default_encoder(texts))
        loss = PretrainingLoss(
            pretrained.backbone.encoder.config.hidden_size, schedule.pretraining_objectives
        )
        module = nn.ModuleDict({"backbone": pretrained.backbone, "pretraining": loss})
        run_digest = compute_run_digest(corpus.digest, pretrained.compute_digest(), config)
        trainer = Trainer(module, config, checkpoint_directory, run_digest, progress)
        progress.total_step_count, progress.total_seconds = (
            count_pretraining_steps(corpus, schedule),
            schedule.seconds,
        )
        step_count = run_pretraining_phase(
            trainer, pretrained, loss, None, corpus, schedule, schedule.seconds
        )
        record: dict[str, str | int | float] = {
            "objective": ",".join(schedule.pretraining_objectives),
            "steps": step_count,
        }
        with replace_owned_files(output_directory, list_encoder_files) as temporary_directory:
            save_encoder(
                pretrained, temporary_directory, record | {"seed": config.seed, "turns": corpus.turn_count}
            )
