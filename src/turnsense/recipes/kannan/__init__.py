"""Kannan et al. (2018): one finding for each turn, from a window of turns and a pretrained LSTM."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from turnsense.config import DEFAULT_OBJECTIVES, PRETRAINING_OBJECTIVES, TrainingConfig, parse_objectives
from turnsense.errors import InputError
from turnsense.recipes.kannan.decoder import KannanDecoder, compute_no_outputs
from turnsense.recipes.options import KannanOptions, parse_options, reject_unused_arguments
from turnsense.runtime.pipeline import Pipeline
from turnsense.runtime.recipe import Recipe
from turnsense.schema import Schema
from turnsense.training.inputs import TrainingInputs


class KannanRecipe(Recipe):
    def train_model(
        self, inputs: TrainingInputs, config: TrainingConfig, output_directory: Path, show_progress: bool
    ) -> None:
        options = parse_options(KannanOptions, config.recipe.options if config.recipe else {})
        if options.frozen and not (config.encoder or inputs.unlabelled):
            raise InputError("Only a pretrained encoder can be frozen. Give unlabelled data or an encoder.")
        reasons = {"unlabelled": "does not pretrain an encoder that is given"} if config.encoder else {}
        reject_unused_arguments(options.name, config, inputs, reasons)
        objectives = parse_objectives(
            config.schedule.objectives or DEFAULT_OBJECTIVES[:1], PRETRAINING_OBJECTIVES[:3]
        )
        config = replace(config, schedule=replace(config.schedule, objectives=objectives))
        config.schedule.validate_budget()
        from turnsense.recipes.kannan.system import KannanSystem
        from turnsense.recipes.run import train_system

        train_system(lambda: KannanSystem(inputs, config, options), output_directory, config, show_progress)

    def create_pipeline(
        self, schema: Schema, model_directory: Path, options: Mapping[str, object]
    ) -> Pipeline:
        decoder = KannanDecoder(schema, model_directory, parse_options(KannanOptions, options).window)
        return Pipeline(schema, model_directory, compute_no_outputs, {"findings": decoder})
