"""A recipe's training run: epochs over the labels, of which the best on dev is saved."""

from collections.abc import Callable, Iterable
from pathlib import Path
from random import Random

import msgspec
import torch
from torch import Tensor, nn

from turnsense.card import Card
from turnsense.config import TrainingConfig
from turnsense.evaluation import evaluate
from turnsense.nn.device import move_to_cpu, select_device, use_device
from turnsense.recipes.options import get_effective_options
from turnsense.recipes.speakers import write_speaker_graphs
from turnsense.recipes.system import System
from turnsense.runtime.model import Model
from turnsense.runtime.schema_reader import describe_schema
from turnsense.storage.atomic import replace_owned_files
from turnsense.storage.model_directory import SCHEMA_FILE, list_model_files, write_card
from turnsense.training.checkpoint import compute_run_digest, open_checkpoint_directory
from turnsense.training.progress import ProgressReporter
from turnsense.training.trainer import Trainer

_MIN_EPOCH_STEP_COUNT, _MIN_BATCH_SIZE = 25, 8  # small data gets smaller batches, then repeats in an epoch


def train_system(
    create_system: Callable[[], System],
    output_directory: Path,
    config: TrainingConfig,
    show_progress: bool,
    on_epoch_end: Callable[[System], None] | None = None,
) -> None:
    with (
        use_device(select_device(config.device), config.seed),
        open_checkpoint_directory(output_directory) as checkpoint_directory,
        ProgressReporter(show_progress) as progress,
    ):
        system = create_system()
        step_count = _run_epochs(system, checkpoint_directory, progress, on_epoch_end)
        with (
            replace_owned_files(output_directory, list_model_files) as temporary_directory,
            move_to_cpu(system),
        ):
            _save_model(system, step_count, temporary_directory)


def _run_epochs(
    system: System,
    checkpoint_directory: Path,
    progress: ProgressReporter,
    on_epoch_end: Callable[[System], None] | None,
) -> int:
    """Leave `system` with the parameters of its best epoch, and return the total step count."""
    parameters = [tensor for tensor in system.network.parameters() if tensor.requires_grad]
    best_parameters = nn.ParameterList(nn.Parameter(tensor.detach().clone(), False) for tensor in parameters)
    module = nn.ModuleDict({"system": system, "best": best_parameters})  # a checkpoint has both
    run_digest = compute_run_digest(system.inputs.dialogues, system.inputs.dev, system.config, system.sources)
    trainer = Trainer(module, system.config, checkpoint_directory, run_digest, progress)
    epoch_count, example_count = system.options.epochs, len(system.examples)
    batch_size = min(max(example_count // _MIN_EPOCH_STEP_COUNT, _MIN_BATCH_SIZE), system.batch_size)
    rates = [system.rate_factor] * max(-(-example_count // batch_size), _MIN_EPOCH_STEP_COUNT)
    progress.total_step_count = epoch_count * len(rates)
    system.run_pretraining(trainer, progress)
    scores: list[float] = []

    @torch.no_grad()
    def validate_epoch() -> float:
        system.eval()
        if on_epoch_end:
            on_epoch_end(system)
        if (score := system.compute_dev_score()) >= max(scores, default=0):
            _copy_tensors(parameters, best_parameters)
        return score

    for epoch in range(1, epoch_count + 1):
        batches = system.examples.iterate_shuffled(batch_size, Random(f"{trainer.seed} {epoch}"))
        trainer.run_phase(f"epoch {epoch}", batches, lambda rows, _: system.compute_loss(rows), rates)
        scores.append(trainer.run_stage_once(f"score {epoch}", validate_epoch))
    system.training_record["best_epoch"] = epoch_count - scores[::-1].index(max(scores))
    with torch.no_grad():
        _copy_tensors(best_parameters, parameters)
        system.eval().calibrate_schema()
    return sum(trainer.step_counts.values())


@torch.no_grad()
def _save_model(system: System, step_count: int, model_directory: Path) -> None:
    system.tokenizer.save(str(model_directory / "tokenizer.json"), pretty=False)
    (model_directory / SCHEMA_FILE).write_bytes(msgspec.json.encode(system.schema))
    write_speaker_graphs(system.tokenizer, system.segments, len(system.schema.roles), model_directory)
    system.export_network(model_directory)
    card = Card(
        recipe=system.options.name,
        variant=get_effective_options(system.options),
        encoder=system.encoder_name,
        data=system.sizes,
        training={"seed": system.config.seed, "all_steps": step_count} | system.training_record,
        **describe_schema(system.schema),
    )
    training_files = [path.name for path in model_directory.glob("*.safetensors")]
    write_card(card, model_directory, training_files)
    card.dev_scores = evaluate(Model(model_directory), system.dev, trust_predictions=True).scores
    write_card(card, model_directory, training_files)


def _copy_tensors(sources: Iterable[Tensor], targets: Iterable[Tensor]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.copy_(source)
