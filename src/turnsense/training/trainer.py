"""The training loop. A run is a series of named stages, and resumes from its last checkpoint."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any, TypeVar

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from turnsense.config import TrainingConfig
from turnsense.errors import ModelError
from turnsense.nn.device import set_seed
from turnsense.nn.encoder import Encoder
from turnsense.storage.atomic import write_file_atomically
from turnsense.training.checkpoint import CHECKPOINT_FILE
from turnsense.training.progress import ProgressReporter

Batch = TypeVar("Batch")
_REFERENCE_HIDDEN_SIZE = 384


class _TrainerState(msgspec.Struct):
    run_digest: str
    seconds: float = 0.0
    step_counts: dict[str, int] = {}
    results: dict[str, Any] = {}


class Trainer:
    """Each step is seeded by the seed, the phase and its index, so a resumed run has the same result."""

    def __init__(
        self,
        module: nn.Module,
        config: TrainingConfig,
        checkpoint_directory: Path,
        run_digest: str,
        progress: ProgressReporter,
    ) -> None:
        self._module, self._config, self._progress, self.seed = module, config, progress, config.seed
        self._checkpoint_path = checkpoint_directory / CHECKPOINT_FILE
        self._parameters = {
            name: tensor for name, tensor in module.named_parameters() if tensor.requires_grad
        }
        self._encoders = [child for child in module.modules() if isinstance(child, Encoder)]
        encoder_ids = {id(tensor) for encoder in self._encoders for tensor in encoder.parameters()}
        hidden_size = max(
            [_REFERENCE_HIDDEN_SIZE, *(encoder.config.hidden_size for encoder in self._encoders)]
        )
        encoder_rate = config.optimiser.encoder_learning_rate * (_REFERENCE_HIDDEN_SIZE / hidden_size) ** 1.5
        self._learning_rates = encoder_rate, config.optimiser.head_learning_rate
        groups = [
            {
                "params": [
                    tensor
                    for tensor in self._parameters.values()
                    if (id(tensor) in encoder_ids) == is_encoder
                ]
            }
            for is_encoder in (True, False)
        ]
        self._optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
        self._state = self._load_checkpoint(run_digest) or _TrainerState(run_digest)
        self._checkpoint_time = time.monotonic()
        self._start_time = self._checkpoint_time - self._state.seconds

    @property
    def seconds(self) -> float:
        """The elapsed time, including that before a resume."""
        return time.monotonic() - self._start_time

    @property
    def step_counts(self) -> dict[str, int]:
        return self._state.step_counts

    def run_stage_once(self, name: str, run_stage: Callable[[], Any]) -> Any:
        """Return the result of `run_stage`, which must be JSON, or the one that the checkpoint has."""
        if name not in self._state.results:
            self._seed_step(name, -1)
            self._state.results[name] = run_stage()
        return self._state.results[name]

    def run_phase(
        self,
        phase: str,
        batches: Iterator[Batch],
        compute_loss: Callable[[Batch, Random], Tensor],
        rate_factors: Iterable[float],
        deadline_seconds: float | None = None,
        encoder_rate_factor: float = 1.0,
    ) -> int:
        """Take a step for each of `rate_factors`, until `deadline_seconds`. Return the step count.

        `encoder_rate_factor` further scales the encoder's learning rate.
        """

        def run_steps() -> int:
            self._module.train()
            for encoder in self._encoders:  # a frozen encoder runs without dropout
                encoder.train(any(tensor.requires_grad for tensor in encoder.parameters()))
            steps = enumerate(zip(rate_factors, batches, strict=False))
            for step, (rate_factor, batch) in islice(steps, self.step_counts.setdefault(phase, 0), None):
                if deadline_seconds is not None and self.seconds >= deadline_seconds:
                    break
                loss = compute_loss(batch, self._seed_step(phase, step))
                self._update_parameters(loss, (encoder_rate_factor * rate_factor, rate_factor))
                self.step_counts[phase] = step + 1
                self._progress.report_step(phase, sum(self.step_counts.values()), self.seconds)
                if time.monotonic() - self._checkpoint_time >= self._config.schedule.checkpoint_seconds:
                    self._save_checkpoint()
            return self.step_counts[phase]

        return int(self.run_stage_once(phase, run_steps))

    def _seed_step(self, phase: str, step: int) -> Random:
        random = Random(f"{self.seed} {phase} {step}")
        set_seed(random.getrandbits(63))
        return random

    def _update_parameters(self, loss: Tensor, group_factors: tuple[float, float]) -> None:
        if not loss.requires_grad:
            return
        loss.backward()
        groups = self._optimiser.param_groups
        # Groups are clipped apart, so the heads' gradient has one scale with or without the encoder's.
        if all(
            nn.utils.clip_grad_norm_(group["params"], 1.0).isfinite() for group in groups if group["params"]
        ):
            for group, factor, learning_rate in zip(groups, group_factors, self._learning_rates, strict=True):
                group["lr"] = factor * learning_rate
            self._optimiser.step()
        self._optimiser.zero_grad()

    def _save_checkpoint(self) -> None:
        word_ids = {id(tensor) for encoder in self._encoders for tensor in encoder.words.parameters()}
        state = self._module.state_dict(keep_vars=True)  # word vectors are frozen, and the largest tensor
        tensors = {name: tensor.detach() for name, tensor in state.items() if id(tensor) not in word_ids}
        for name, parameter in self._parameters.items():
            tensors |= {
                f"{name}/{key}": value for key, value in self._optimiser.state.get(parameter, {}).items()
            }
        self._state.seconds = self.seconds
        with write_file_atomically(self._checkpoint_path) as file:
            file.write(save(tensors, {"state": msgspec.json.encode(self._state).decode()}))
        self._checkpoint_time = time.monotonic()

    def _load_checkpoint(self, run_digest: str) -> _TrainerState | None:
        if not self._checkpoint_path.is_file():
            return None
        try:
            with safe_open(self._checkpoint_path, "pt", str(torch.get_default_device())) as file:
                encoded = (file.metadata() or {}).get("state")  # absent in another release's checkpoint
                state = msgspec.json.decode(encoded, type=_TrainerState) if encoded else None
                if state is None or state.run_digest != run_digest:
                    return None
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, msgspec.DecodeError):
            raise ModelError(
                f"{self._checkpoint_path} is damaged. Delete it to train from the start."
            ) from None
        self._module.load_state_dict(
            {name: value for name, value in tensors.items() if "/" not in name}, strict=False
        )
        for tensor_name, value in tensors.items():
            name, _, key = tensor_name.partition("/")
            if key:
                self._optimiser.state[self._parameters[name]][key] = value
        self._progress.print_note(f"Resuming after {sum(state.step_counts.values()):,} steps.")
        return state


def create_warmup_schedule(step_count: int, peak: float = 1.0) -> Iterator[float]:
    """Yield learning rate factors that rise for 40 steps, then stay at `peak`."""
    return (peak * min(1.0, step / 40) for step in range(1, step_count + 1))


def create_decay_schedule(step_count: int, peak: float = 1.0, warmup_fraction: float = 0.06) -> list[float]:
    """Return learning rate factors that rise to `peak`, then fall linearly to 0."""
    warmup_count, decay_count = max(warmup_fraction * step_count, 1), (1 - warmup_fraction) * step_count
    return [
        peak * min((step + 1) / warmup_count, (step_count - step) / decay_count) for step in range(step_count)
    ]
