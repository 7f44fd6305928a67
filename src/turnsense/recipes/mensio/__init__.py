"""Mensio et al. (2018): intents and slots from a turn, the agent's last words and the previous intent."""

from collections.abc import Mapping
from pathlib import Path

from turnsense.config import TrainingConfig
from turnsense.recipes.mensio.turn_network import MensioTurnNetwork
from turnsense.recipes.options import MensioOptions, parse_options, reject_unused_arguments
from turnsense.runtime.pipeline import Pipeline, create_decoders
from turnsense.runtime.recipe import Recipe
from turnsense.schema import Schema
from turnsense.training.inputs import TrainingInputs


class MensioRecipe(Recipe):
    def train_model(
        self, inputs: TrainingInputs, config: TrainingConfig, output_directory: Path, show_progress: bool
    ) -> None:
        options = parse_options(MensioOptions, config.recipe.options if config.recipe else {})
        reasons = {"unlabelled": "has no pretraining"}
        if options.vectors or options.crf == "words":
            reasons["encoder"] = "takes no vectors from an encoder when given a GloVe file or crf words"
        reject_unused_arguments(options.name, config, inputs, reasons)
        from turnsense.recipes.mensio.system import MensioSystem
        from turnsense.recipes.run import train_system

        train_system(lambda: MensioSystem(inputs, config, options), output_directory, config, show_progress)

    def create_pipeline(
        self, schema: Schema, model_directory: Path, options: Mapping[str, object]
    ) -> Pipeline:
        network = MensioTurnNetwork(schema, model_directory, parse_options(MensioOptions, options))
        return Pipeline(schema, model_directory, network, create_decoders(schema, model_directory))
