"""A training run, from dialogues to a saved model."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace as replace_inputs
from pathlib import Path
from random import Random
from typing import Any

import msgspec
import torch
from msgspec.structs import replace
from torch import nn

from turnsense.card import Card
from turnsense.chunks import split_into_chunks
from turnsense.config import SELF_TRAINING, TrainingConfig
from turnsense.evaluation import evaluate
from turnsense.nn.device import move_to_cpu, select_device, use_device
from turnsense.nn.label_noise import get_noise_models
from turnsense.registry import get_task
from turnsense.runtime.model import Model
from turnsense.runtime.schema_reader import describe_schema
from turnsense.schema import Schema
from turnsense.storage.atomic import replace_owned_files, write_directory_atomically
from turnsense.storage.model_directory import CONFIG_FILE, WEIGHTS_FILE, list_model_files, write_card
from turnsense.storage.training_digests import (
    DIGESTS_FILE,
    compute_dialogue_digest,
    read_digests,
    write_digests,
)
from turnsense.tasks.examples import DialogueSegment, split_dialogue
from turnsense.tasks.module import CalibrationInputs
from turnsense.training.checkpoint import compute_run_digest, open_checkpoint_directory
from turnsense.training.dataset import TrainingDataset
from turnsense.training.encoder_loader import load_encoder
from turnsense.training.export import ENCODER_FILES, write_encoder, write_heads
from turnsense.training.fine_tuning import BaseModel, count_labels, write_weights
from turnsense.training.hub import select_default_encoder
from turnsense.training.inputs import TrainingInputs
from turnsense.training.multitask_loss import MultiTaskLoss
from turnsense.training.network import MultiTaskNetwork
from turnsense.training.pretrain import count_pretraining_steps, run_pretraining_phase
from turnsense.training.pretraining_loss import PretrainingLoss
from turnsense.training.progress import ProgressReporter
from turnsense.training.role_fitting import fit_role_classifier
from turnsense.training.schedule import TrainingSchedule
from turnsense.training.sources.specification_inputs import apply_specification
from turnsense.training.sources.unlabelled import UnlabelledCorpus
from turnsense.training.teachers.pseudo_labels import SELF_TRAINED_TASKS, PseudoLabelTeacher
from turnsense.training.trainer import Trainer

_PRETRAINING_TIME_FRACTION = 0.3  # of a time budget; twice that without self-training
_QUANTISATION_TURN_COUNT = 300
_MAX_CALIBRATION_TURN_COUNT = 8000


def train_model(
    inputs: TrainingInputs, config: TrainingConfig, output_directory: Path, show_progress: bool
) -> None:
    inputs = apply_specification(inputs, config)
    with (
        use_device(select_device(config.device), config.seed),
        open_checkpoint_directory(output_directory) as checkpoint_directory,
        ProgressReporter(show_progress) as progress,
    ):
        run = TrainingRun(inputs, config, checkpoint_directory, progress)
        run.train_network()
        with replace_owned_files(output_directory, list_model_files) as temporary_directory:
            run.save_model(temporary_directory)


class TrainingRun:
    def __init__(
        self,
        inputs: TrainingInputs,
        config: TrainingConfig,
        checkpoint_directory: Path,
        progress: ProgressReporter,
    ) -> None:
        self._checkpoint_directory, self._progress = checkpoint_directory, progress
        self._base = base = BaseModel(Path(config.base_model)) if config.base_model else None
        if base:
            inputs = replace_inputs(
                inputs,
                dialogues=base.assign_speakers(inputs.dialogues),
                derived_dialogues=base.assign_speakers(inputs.derived_dialogues),
            )
        self._dataset = dataset = TrainingDataset(inputs, config.seed, base.schema if base else None)
        self._schema = schema = dataset.schema
        self._dialogue_digests = set(map(compute_dialogue_digest, inputs.dialogues))
        self._dialogue_digests |= (read_digests(base.directory) if base else None) or set()
        self._label_counts = count_labels(inputs.dialogues + inputs.derived_dialogues)
        self._is_partial = base is not None and not base.is_covered_by(self._label_counts)
        self._config = config = _resolve_config(
            config, schema, bool(inputs.unlabelled), self._is_partial, progress
        )
        self._corpus = None
        if inputs.unlabelled and config.schedule.phases:
            self._corpus = UnlabelledCorpus(
                inputs.unlabelled, [role.name for role in schema.roles], config.seed
            )
        self._pretrained = _, tokenizer, backbone = (
            base.load_encoder()
            if base
            else load_encoder(config.encoder or select_default_encoder(dataset.sample_texts))
        )
        if config.encoder_layer_count and not base:
            backbone.encoder.reduce_layers(config.encoder_layer_count)
        for note in dataset.describe_problems(tokenizer):
            progress.print_note(note)
        self._network = MultiTaskNetwork(
            backbone, tokenizer, schema, config, dataset.training_segments, self._is_partial
        )
        if base:
            self._prepare_fine_tuning(base)
        for module in self._network.task_modules.values():
            module.prepare_training()
        loss = MultiTaskLoss(self._network, config.augmentation)
        self._schedule = TrainingSchedule(loss, dataset, config.schedule, has_base=base is not None)
        self._pretraining_loss = PretrainingLoss(
            backbone.encoder.config.hidden_size, config.schedule.pretraining_objectives
        )
        sources = (
            self._corpus and self._corpus.digest,
            self._pretrained.compute_digest(),
            base and base.card.fingerprint,
            inputs.derived_dialogues,
        )
        run_digest = compute_run_digest(inputs.dialogues, inputs.dev, inputs.concepts, config, sources)
        losses = nn.ModuleDict({"supervised": loss, "pretraining": self._pretraining_loss})
        self._trainer = Trainer(losses, config, checkpoint_directory, run_digest, progress)
        self._dev_scores: dict[str, float] = {}

    def train_network(self) -> None:
        trainer, schedule, corpus, config = self._trainer, self._schedule, self._corpus, self._config.schedule
        self._progress.total_step_count, self._progress.total_seconds = schedule.step_count, config.seconds
        if corpus:
            self._progress.total_step_count += count_pretraining_steps(corpus, config)
            self._progress.total_step_count += schedule.count_self_training_steps(corpus) * 3 // 2
            deadline = config.seconds and config.seconds * _PRETRAINING_TIME_FRACTION * (
                2 - config.has_self_training
            )
            roles = self._network.role_embedding
            run_pretraining_phase(
                trainer, self._pretrained, self._pretraining_loss, roles, corpus, config, deadline
            )
        trainer.run_stage_once("initialisation", self._initialise_weights)
        if corpus and config.has_self_training:
            schedule.run_self_training(trainer, corpus, self._create_teacher, self._validate_once)
        else:
            schedule.run_supervised_training(trainer, self._validate_once)
        segments = schedule.segments + self._dataset.held_out_segments
        self._fit_statistics(segments)
        for module in self._network.task_modules.values():
            module.prepare_saving(segments)

    def save_model(self, output_directory: Path) -> None:
        card = self._export_model(output_directory)
        encoder = self._config.encoder and self._pretrained.name  # no local path
        stored_config = replace(self._config, encoder=encoder, base_model=None, device="auto")
        (output_directory / CONFIG_FILE).write_bytes(
            msgspec.json.format(msgspec.json.encode(stored_config)) + b"\n"
        )
        write_weights(self._network, self._label_counts, card.fingerprint, output_directory)
        write_digests(self._dialogue_digests, output_directory)
        write_card(card, output_directory, (CONFIG_FILE, DIGESTS_FILE, WEIGHTS_FILE))

    def _prepare_fine_tuning(self, base: BaseModel) -> None:
        base.copy_head_weights(self._network)
        for noise_model in get_noise_models(self._network):
            noise_model.is_enabled = False  # a user's corrections contradict the base model, as noise would
        if not self._is_partial:
            return
        self._progress.print_note("The data does not include the base model's, so its encoder stays frozen.")
        backbone = self._network.backbone
        backbone.encoder.requires_grad_(False)
        if base.schema.contextual and base.label_counts.keys() - self._label_counts.keys():
            # A task with no new labels could not adapt to a change in the contexts.
            backbone.context.requires_grad_(False)
            self._network.role_embedding.requires_grad_(False)
        for task_name, counts in base.label_counts.items():
            task_counts = self._label_counts.setdefault(task_name, {})
            task_counts |= {label: count + task_counts.get(label, 0) for label, count in counts.items()}

    @torch.no_grad()
    def _initialise_weights(self) -> None:
        for module in self._network.task_modules.values():
            module.initialise_weights()
        if self._base:
            self._base.copy_head_weights(self._network)
        if not (self._schedule.step_count or self._is_partial):
            fit_role_classifier(self._network, self._dataset.training_segments)

    @torch.no_grad()
    def _fit_statistics(self, segments: Sequence[DialogueSegment]) -> None:
        self._network.eval()
        for module in self._network.task_modules.values():
            self._schema = module.fit_statistics(self._schema, segments)

    def _create_teacher(self) -> PseudoLabelTeacher:
        def export_teacher() -> str:
            schema = self._schema
            if schema.contextual:
                self._fit_statistics(self._schedule.segments)
            else:  # the teacher must reject the traffic that is out of scope
                self._calibrate_schema()
            name, self._schema = self._export_snapshot("teacher").name, schema
            return name

        self._trainer.run_stage_once("teacher", export_teacher)
        return PseudoLabelTeacher(self._checkpoint_directory / "teacher")

    def _validate_once(self) -> None:
        tasks, self._dev_scores = self._trainer.run_stage_once("validation", self._calibrate_and_evaluate)
        tasks = {name: msgspec.convert(task, type(self._schema.tasks[name])) for name, task in tasks.items()}
        self._schema = replace(self._schema, tasks=tasks)

    def _calibrate_and_evaluate(self) -> tuple[Any, dict[str, float]]:
        """Return the calibrated task schemas as JSON, and the scores of the exported model."""
        self._calibrate_schema()
        scores = {}
        if dialogues := self._dataset.validation_dialogues:
            scores = evaluate(
                Model(self._export_snapshot("validation")), dialogues, trust_predictions=True
            ).scores
        return msgspec.to_builtins(self._schema.tasks), scores

    @torch.no_grad()
    def _calibrate_schema(self) -> None:
        self._fit_statistics(self._schedule.segments)
        inputs = CalibrationInputs(
            self._network.run_inference,
            _sample_segments(
                map(self._dataset.example_encoder.encode_dialogue, self._dataset.calibration_dialogues)
            ),
            _sample_segments(self._corpus.first_sample if self._corpus else ()),
            self._schedule.synthetic_fraction,
        )
        for module in self._network.task_modules.values():
            self._schema = module.calibrate_schema(self._schema, inputs)

    def _export_snapshot(self, name: str) -> Path:
        with write_directory_atomically(self._checkpoint_directory / name) as temporary_directory:
            self._export_model(temporary_directory)
        return self._checkpoint_directory / name

    def _export_model(self, output_directory: Path) -> Card:
        with move_to_cpu(self._network):
            if self._base and self._is_partial:  # its int8 scales come from more data than this run has
                for name in ENCODER_FILES:
                    shutil.copyfile(self._base.directory / name, output_directory / name)
            else:
                texts = self._dataset.sample_texts[:_QUANTISATION_TURN_COUNT]
                write_encoder(
                    self._network.backbone.encoder, self._network.tokenizer, texts, output_directory
                )
            write_heads(self._network, self._schema, output_directory)
        card = self._create_card()
        write_card(card, output_directory)
        return card

    def _create_card(self) -> Card:
        config, step_counts = self._config.schedule, self._trainer.step_counts
        training: dict[str, str | int | float] = {
            "seed": self._config.seed,
            "all_steps": sum(step_counts.values()),
        }
        data = dict(self._dataset.sizes)
        if self._corpus:
            data["unlabelled_turns"] = self._corpus.turn_count
            training["objective"] = ",".join(config.objectives or ())
            training["steps"] = ",".join(str(step_counts.get(phase, 0)) for phase in config.phases)
        notes = list(self._dataset.describe_label_sources())
        if corrected_count := len(self._schedule.corrected_turn_indices):
            notes.append(
                f"The labels appear noisy: training replaced those of {corrected_count:,} turns with its own "
                "predictions. The dev scores use the labels as given."
            )
        return Card(
            encoder=self._pretrained.name,
            base_model=self._base.card.fingerprint if self._base else None,
            data=data,
            training=training,
            dev_scores=self._dev_scores,
            notes=notes,
            **describe_schema(self._schema),
        )


def _sample_segments(dialogues: Iterable[DialogueSegment]) -> list[DialogueSegment]:
    random = Random(0)
    segments = [segment for dialogue in dialogues if dialogue for segment in split_dialogue(dialogue, random)]
    random.shuffle(segments)
    return next(split_into_chunks(segments, len, _MAX_CALIBRATION_TURN_COUNT), [])


def _resolve_config(
    config: TrainingConfig, schema: Schema, has_unlabelled: bool, is_partial: bool, progress: ProgressReporter
) -> TrainingConfig:
    """Keep only the objectives that help the tasks of `schema`."""
    if is_partial:  # the replayed turn vectors have no masked tokens
        config = replace(config, augmentation=replace(config.augmentation, mask_probability=0.0))
    if not has_unlabelled:
        return config
    schedule = config.schedule
    objectives = schedule.pretraining_objectives
    if schedule.objectives is None:
        objectives = [name for task in schema.tasks if (name := get_task(task).pretraining_objective)][
            :1
        ] or objectives
    if is_partial or (schedule.objectives is None and not schema.contextual and objectives == ["next-turn"]):
        objectives = []  # the encoder is frozen, or the model reads no context
    if schedule.has_self_training and not schema.tasks.keys().isdisjoint(SELF_TRAINED_TASKS):
        objectives.append(SELF_TRAINING)
    elif schedule.has_self_training:
        progress.print_note(
            "Self-training is omitted: it trains intents and slots, and the data has neither."
        )
    resolved = replace(
        schedule, objectives=tuple(objectives), minutes=schedule.minutes if objectives else None
    )
    steps = schedule.steps and tuple(schedule.get_step_count(phase) or 0 for phase in resolved.phases)
    return replace(config, schedule=replace(resolved, steps=steps))
