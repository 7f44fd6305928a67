"""What a recipe provides: a system with its own network, in place of the default one."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from turnsense.config import TrainingConfig
from turnsense.runtime.pipeline import Pipeline
from turnsense.schema import Schema

if TYPE_CHECKING:
    from turnsense.training.inputs import TrainingInputs


class Recipe(Protocol):
    def train_model(
        self, inputs: "TrainingInputs", config: TrainingConfig, output_directory: Path, show_progress: bool
    ) -> None:
        """Train and save a model. Refuse any argument that would have no effect."""

    def create_pipeline(
        self, schema: Schema, model_directory: Path, options: Mapping[str, object]
    ) -> Pipeline: ...
