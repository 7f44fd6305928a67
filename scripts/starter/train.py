"""Train the adapter of the starter's cross-encoder. README.md gives the commands."""

import argparse
from pathlib import Path
from typing import NamedTuple

import torch
import yaml
from corpus import read_corpus
from sources import create_sources

from turnsense.findings.vocabulary import symptoms
from turnsense.nn.device import select_device
from turnsense.starter import CROSS_ENCODER
from turnsense.tasks.findings.cross_encoder.windows import WindowBuilder
from turnsense.training.cross_encoder.adapters import (
    create_network,
    freeze_lower_layers,
    load_adapter,
    save_adapter,
)
from turnsense.training.cross_encoder.trainer import BatchStream, iterate_progress, train_network
from turnsense.training.encoder_loader import load_encoder
from turnsense.training.progress import ProgressReporter


class Stage(NamedTuple):
    step_count: int
    batch_size: int
    learning_rate: float
    trainable_layer_count: int  # of the encoder; 0 trains the recurrent head without running the encoder


STAGES = (
    Stage(400, 16, 8e-4, 6),
    Stage(5350, 32, 3e-3, 0),
    Stage(950, 16, 6e-4, 2),
    Stage(3350, 32, 2e-3, 0),
    Stage(3700, 16, 6e-4, 6),
    Stage(14000, 32, 2e-3, 0),
    Stage(1650, 16, 4e-4, 6),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory with consultations/ and visits/")
    parser.add_argument("out", type=Path, help="the adapter file to write")
    parser.add_argument("--scale", type=float, default=1, help="a factor on every stage's step count")
    parser.add_argument("--resume", type=Path, help="an adapter to continue, with the last stage only")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    corpus, concepts = read_corpus(arguments.data), symptoms()
    labelled = yaml.safe_load((arguments.data / "consultations" / "concepts.yml").read_text("utf-8"))
    torch.manual_seed(arguments.seed)
    _, tokenizer, backbone = load_encoder(CROSS_ENCODER)
    builder = WindowBuilder(tokenizer, concepts)
    network = create_network(backbone.encoder, tokenizer, concepts)
    if arguments.resume:
        load_adapter(network, concepts, arguments.resume)
    network.to(select_device("auto"))
    sources = create_sources(corpus, {concept["name"] for concept in labelled})
    for index, stage in enumerate(STAGES[-1:] if arguments.resume else STAGES):
        stream = BatchStream(sources, builder, len(concepts), stage.batch_size, arguments.seed + index)
        uses_encoder = stage.trainable_layer_count > 0
        if uses_encoder:
            freeze_lower_layers(network, stage.trainable_layer_count)
        batches = stream.iterate_batches(network if uses_encoder else None)
        with ProgressReporter(True) as reporter:
            progress = iterate_progress(round(stage.step_count * arguments.scale), reporter)
            train_network(network, batches, progress, stage.learning_rate, uses_encoder)
        save_adapter(network, concepts, arguments.out)


if __name__ == "__main__":
    main()
