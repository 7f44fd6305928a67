"""The options of a training run. A model stores them as `training_config.json`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
from msgspec import Meta, Struct

from turnsense.errors import InputError

SELF_TRAINING = "self-training"
PRETRAINING = "pretraining"
PRETRAINING_OBJECTIVES = ("next-turn", "skip-turn", "autoencoder", "masked-words")
OBJECTIVES = (*PRETRAINING_OBJECTIVES, SELF_TRAINING)
DEFAULT_OBJECTIVES = ("next-turn", SELF_TRAINING)

Device: TypeAlias = Literal["auto", "cpu", "cuda", "mps"]
_Probability: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
_Count: TypeAlias = Annotated[int, Meta(ge=0)]


class _Config(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class OptimiserConfig(_Config, frozen=True, kw_only=True):
    encoder_learning_rate: _Probability = 1.5e-4  # for a hidden size of 384; scaled down for a wider encoder
    head_learning_rate: _Probability = 2.5e-3


class ScheduleConfig(_Config, frozen=True, kw_only=True):
    """The length of each phase. A value of None is derived from the size of the data."""

    objectives: tuple[str, ...] | None = None  # these three apply to unlabelled data
    minutes: float | None = None
    steps: tuple[int, ...] | None = None  # one count for each of `phases`
    epoch_count: Annotated[float, Meta(ge=0, le=1000)] | None = None
    min_step_count: Annotated[int, Meta(ge=1)] | None = None
    batch_token_count: Annotated[int, Meta(ge=16)] | None = None
    # The other steps train only the heads, on the encoder's cached output.
    encoder_step_fraction: Annotated[float, Meta(ge=0.1, le=1)] | None = None
    synthetic_token_count: _Count = 900_000  # of generated consultations, if no turn is labelled
    checkpoint_seconds: Annotated[float, Meta(ge=0)] = 120

    @property
    def pretraining_objectives(self) -> list[str]:
        return [name for name in self._get_objectives() if name in PRETRAINING_OBJECTIVES]

    @property
    def has_self_training(self) -> bool:
        return SELF_TRAINING in self._get_objectives()

    @property
    def phases(self) -> list[str]:
        """The phases that learn from unlabelled data."""
        return [PRETRAINING] * bool(self.pretraining_objectives) + [SELF_TRAINING] * self.has_self_training

    @property
    def seconds(self) -> float | None:
        return self.minutes and 60 * self.minutes

    def get_step_count(self, phase: str) -> int | None:
        """Return the count that `steps` gives `phase`, or None if `steps` is not set."""
        return None if self.steps is None else self.steps[self.phases.index(phase)]

    def validate_budget(self) -> None:
        if self.minutes is not None and self.steps is not None:
            raise InputError("Give minutes or steps, not both.")
        if self.minutes is not None and not 0 < self.minutes < math.inf:
            raise InputError(f"Expected a number of minutes above 0, not {self.minutes}.")
        if self.steps is not None and (len(self.steps) != len(self.phases) or min(self.steps, default=0) < 0):
            raise InputError(f"Expected a list of steps with a count for each of: {', '.join(self.phases)}.")

    def _get_objectives(self) -> tuple[str, ...]:
        return DEFAULT_OBJECTIVES if self.objectives is None else self.objectives


class AugmentationConfig(_Config, frozen=True, kw_only=True):
    """Each probability applies to a dialogue segment, except `mask_probability`, which applies to a token."""

    mask_probability: _Probability = 0.05
    spoken_probability: _Probability = 0.25  # lower case, no punctuation, added fillers
    misspelling_probability: _Probability = 0.1


class RecipeConfig(_Config, frozen=True):
    name: str
    options: dict[str, Any] = {}


class TrainingConfig(_Config, frozen=True, kw_only=True):
    seed: _Count = 0
    encoder: str | None = None
    encoder_layer_count: Annotated[int, Meta(ge=1)] | None = None  # a base model keeps its own
    base_model: str | None = None
    device: Device = "auto"
    optimiser: OptimiserConfig = OptimiserConfig()
    schedule: ScheduleConfig = ScheduleConfig()
    augmentation: AugmentationConfig = AugmentationConfig()
    tasks: dict[str, dict[str, Any]] = {}  # task name -> the fields of its `config_type`
    recipe: RecipeConfig | None = None


def read_config(path: Path) -> TrainingConfig:
    """Read a JSON, YAML or TOML file, by the suffix of `path`."""
    decode = {".json": msgspec.json.decode, ".toml": msgspec.toml.decode}.get(path.suffix.lower())
    try:
        data = (decode or msgspec.yaml.decode)(path.read_text("utf-8-sig"))
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise InputError(f"Cannot read the training config {path}: {error}") from None
    return convert_config(data or {}, f"training config {path}")


def convert_config(data: Any, description: str = "training config") -> TrainingConfig:
    try:
        # Not strict, because YAML 1.1 reads 1e-4 as a string.
        return msgspec.convert(data, TrainingConfig, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(
            f"Invalid {description}: {error}. A model's training_config.json shows every field."
        ) from None


def parse_objectives(names: str | Sequence[str], allowed: Sequence[str] = OBJECTIVES) -> tuple[str, ...]:
    """Return the objectives in `names`, a list or a comma-separated string, in the order of `allowed`."""
    parsed = [name.strip().lower() for name in (names.split(",") if isinstance(names, str) else names)]
    for name in parsed:
        if name not in allowed:
            raise InputError(f"Unknown objective {name!r}. Choose from {', '.join(allowed)}.")
    return tuple(name for name in allowed if name in parsed)
