"""Continue to train the adapter of a cross-encoder model, and write the result as a model."""

import shutil
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import msgspec
import torch

from turnsense.card import Card
from turnsense.config import Device
from turnsense.dialogue import Dialogue
from turnsense.errors import ModelError
from turnsense.nn.device import select_device, use_device
from turnsense.runtime.model import Model
from turnsense.runtime.schema_reader import describe_schema
from turnsense.schema import Role, Schema, get_speaker_name
from turnsense.starter import ADAPTER_FILE, CROSS_ENCODER
from turnsense.storage.model_directory import CONFIG_FILE, SCHEMA_FILE, write_card
from turnsense.tasks.findings.cross_encoder.decoder import GATE_FILE, GRAPH_FILE
from turnsense.tasks.findings.cross_encoder.windows import SpeakerType, WindowBuilder
from turnsense.training.cross_encoder.adapters import (
    create_network,
    freeze_lower_layers,
    load_adapter,
    save_adapter,
)
from turnsense.training.cross_encoder.export import write_graphs
from turnsense.training.cross_encoder.sources import create_dialogue_source, create_synthetic_source
from turnsense.training.cross_encoder.trainer import BatchStream, train_network
from turnsense.training.encoder_loader import load_encoder

_BATCH_SIZE = 16
_LEARNING_RATE = 2e-4
_TRAINABLE_LAYER_COUNT = 2
_LABELLED_FRACTION = 0.6  # of the samples; the rest are synthetic, which preserves the other concepts
_QUANTISATION_WINDOW_COUNT = 96


class AdapterRun:
    """Trains on `dialogues` and synthetic ones. If `schema` is a student's, only the gate is trained."""

    def __init__(self, base: Model, schema: Schema, dialogues: Sequence[Dialogue], seed: int) -> None:
        if not (base.path / ADAPTER_FILE).is_file():
            raise ModelError(f"{base.path} has no {ADAPTER_FILE}. Train that model again from its data.")
        self._base, self._schema, self._seed, self._step_count = base, schema, seed, 0
        self._concepts = concepts = schema.tasks["findings"].concepts
        self._uses_encoder = schema.tasks["findings"].cross_encoder.min_gate_certainty is not None
        _, self.tokenizer, backbone = load_encoder(CROSS_ENCODER)
        sources = [create_synthetic_source(concepts, 1 - _LABELLED_FRACTION)]
        if any(turn.findings is not None for dialogue in dialogues for turn in dialogue.turns):
            speaker_types = _get_speaker_types(schema.roles, dialogues)
            sources.append(create_dialogue_source(dialogues, concepts, speaker_types, _LABELLED_FRACTION))
        builder = WindowBuilder(self.tokenizer, concepts)
        self._stream = BatchStream(sources, builder, len(concepts), _BATCH_SIZE, seed)
        with use_device(torch.device("cpu"), seed):
            self._network = create_network(backbone.encoder, self.tokenizer, concepts)
        load_adapter(self._network, concepts, base.path / ADAPTER_FILE)

    def train_adapter(self, progress: Iterable[float], device: Device) -> None:
        """Take one step for each item of `progress`, which rises from 0 to 1."""
        network = self._network.to(select_device(device))
        freeze_lower_layers(network, _TRAINABLE_LAYER_COUNT)
        batches = self._stream.iterate_batches(network if self._uses_encoder else None)
        with use_device(torch.device("cpu"), self._seed):
            self._step_count = train_network(network, batches, progress, _LEARNING_RATE, self._uses_encoder)

    def write_model(self, directory: Path, data_sizes: dict[str, int]) -> Card:
        for name in self._base.card.files.keys() - {GATE_FILE, GRAPH_FILE}:
            shutil.copyfile(self._base.path / name, directory / name)
        (directory / SCHEMA_FILE).write_bytes(msgspec.json.encode(self._schema))
        save_adapter(self._network.cpu(), self._concepts, directory / ADAPTER_FILE)
        windows = list(islice(self._stream.iterate_windows(), _QUANTISATION_WINDOW_COUNT))
        write_graphs(self._network, windows, directory, self._uses_encoder)
        card = Card(
            encoder=self._base.card.encoder,
            base_model=self._base.card.fingerprint,
            data=data_sizes,
            training={**self._base.card.training, "seed": self._seed, "all_steps": self._step_count},
            **describe_schema(self._schema),
        )
        write_card(card, directory, (CONFIG_FILE, ADAPTER_FILE))
        return card


def _get_speaker_types(roles: Sequence[Role], dialogues: Sequence[Dialogue]) -> dict[str, SpeakerType]:
    types = {
        role.name.casefold(): SpeakerType.PATIENT if "findings" in role.tasks else SpeakerType.CLINICIAN
        for role in roles
    }
    names = {get_speaker_name(turn) for dialogue in dialogues for turn in dialogue.turns}
    return {name: types.get(name.casefold(), SpeakerType.UNKNOWN) for name in names}
