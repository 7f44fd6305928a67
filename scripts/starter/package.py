"""Export a trained adapter as the files that the package ships. README.md gives the commands."""

import argparse
import shutil
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path
from random import Random

import msgspec
import numpy as np
import safetensors.numpy
import torch
from corpus import read_corpus
from sklearn.linear_model import LogisticRegression
from sources import create_sources

from turnsense.backend.text_encoder import TextEncoder
from turnsense.config import TrainingConfig
from turnsense.dialogue import Dialogue, Turn
from turnsense.findings.synthetic.generator import generate_dialogues
from turnsense.findings.vocabulary import symptoms
from turnsense.nn.encoder import Encoder
from turnsense.nn.quantisation import quantise_encoder
from turnsense.schema import Role, Schema
from turnsense.starter import ADAPTER_FILE, CROSS_ENCODER, DATA_DIRECTORY, TEMPLATE_PATH
from turnsense.starter.install import FACTORS_FILE, MANIFEST_FILE, Manifest, MatrixRecipe
from turnsense.storage.model_directory import SCHEMA_FILE
from turnsense.tasks.findings.cross_encoder.windows import WindowBuilder
from turnsense.text.tokens import split_into_windows, tokenise_texts
from turnsense.text.transcript import Fragment
from turnsense.training.cross_encoder.adapters import create_network, load_adapter
from turnsense.training.cross_encoder.export import write_graphs
from turnsense.training.cross_encoder.trainer import BatchStream
from turnsense.training.encoder_loader import load_encoder
from turnsense.training.export import write_encoder, write_heads
from turnsense.training.hub import ENGLISH
from turnsense.training.network import MultiTaskNetwork

ROLE_NAMES = ("doctor", "patient")
CREDIT = (
    "Trained on model-written templates, and on model-labelled transcripts from PriMock57 (Babylon Health, "
    "CC BY 4.0), Fareez et al. 2022 (CC0), ACI-Bench (Yim et al. 2023, CC BY 4.0) and MTS-Dialog "
    "(Ben Abacha et al. 2023, CC BY 4.0). No clinician checked the labels."
)
PRETRAINED_NAMES = {
    "project": ("attention.self.query", "attention.self.key", "attention.self.value"),
    "mix": ("attention.output.dense",),
    "expand": ("intermediate.dense",),
    "contract": ("output.dense",),
}
ROLE_TURN_COUNT = 3000
QUANTISATION_SAMPLE_COUNT = 200


def estimate_roles(dialogues: Sequence[Dialogue]) -> list[Role]:
    starts = Counter(dialogue.turns[0].speaker for dialogue in dialogues)
    pairs = Counter(pair for item in dialogues for pair in pairwise(turn.speaker for turn in item.turns))
    return [
        Role(
            name,
            ["findings"] if name == "patient" else [],
            starts[name] / starts.total(),
            [pairs[name, other] / sum(pairs[name, one] for one in ROLE_NAMES) for other in ROLE_NAMES],
        )
        for name in ROLE_NAMES
    ]


def write_turn_graphs(roles: list[Role], turns: Sequence[Turn], directory: Path) -> Encoder:
    """Export the unchanged turn encoder and a role classifier on it, and return the int8 encoder."""
    _, tokenizer, backbone = load_encoder(ENGLISH)
    sample_texts = [turn.text for turn in turns[:QUANTISATION_SAMPLE_COUNT]]
    write_encoder(backbone.encoder, tokenizer, sample_texts, directory)
    encoded = TextEncoder(directory).encode([Fragment(turn.text) for turn in turns])
    classifier = LogisticRegression(C=0.1, max_iter=500).fit(
        np.array([item.vectors.mean(axis=0) for item in encoded]),
        [turn.speaker == "patient" for turn in turns],
    )
    schema = Schema(roles=roles, contextual=False)
    network = MultiTaskNetwork(backbone, tokenizer, schema, TrainingConfig(), [])
    network.role_classifier.weight.data = torch.tensor(np.array([[-0.5], [0.5]]) * classifier.coef_).float()
    network.role_classifier.bias.data = torch.tensor(np.array([-0.5, 0.5]) * classifier.intercept_).float()
    write_heads(network, schema, directory)
    (directory / SCHEMA_FILE).unlink()
    inputs = [
        ids for item in tokenise_texts(tokenizer, sample_texts) for ids, _ in split_into_windows(item.ids)
    ]
    return quantise_encoder(backbone.encoder, inputs)


def list_matrices(
    encoder: Encoder, has_updates: bool
) -> Iterator[tuple[MatrixRecipe, bytes, np.ndarray, np.ndarray]]:
    """Yield the recipe, content, row factors and column factors of each int8 matrix of `encoder`."""
    words = encoder.words
    prefix, name = ("cross", CROSS_ENCODER) if has_updates else ("turn", ENGLISH)
    recipe = MatrixRecipe(f"{prefix}.words", {}, name, ["embeddings.word_embeddings.weight"], None, False)
    yield recipe, words.words.numpy().tobytes(), 1 / words.scales[:, 0].numpy(), np.ones(1, np.float32)
    for index, layer in enumerate(encoder.layers):
        for attribute, parts in PRETRAINED_NAMES.items():
            linear, path = getattr(layer, attribute), f"encoder.layers.{index}.{attribute}"
            tensor_names = [f"encoder.layer.{index}.{part}.weight" for part in parts]
            update_name = path if has_updates else None
            recipe = MatrixRecipe(f"{prefix}.{path}", {}, name, tensor_names, update_name, True)
            row_factors = torch.where(linear.gain > 0, 1 / linear.gain, 0).numpy()
            yield recipe, linear.weights.numpy().tobytes(), row_factors, 1 / linear.scales.numpy()


def write_template(
    turn_encoder: Encoder, cross_encoder: Encoder, manifest: Manifest, directory: Path
) -> None:
    """Write the files in `directory` to the template, with the encoders' matrices zeroed."""
    contents = {path.name: bytearray(path.read_bytes()) for path in sorted(directory.iterdir())}
    originals, factors = {name: bytes(content) for name, content in contents.items()}, {}
    for encoder in (turn_encoder, cross_encoder):
        for recipe, matrix, row_factors, column_factors in list_matrices(encoder, encoder is cross_encoder):
            for file_name, content in contents.items():
                if (offset := originals[file_name].find(matrix)) >= 0:
                    content[offset : offset + len(matrix)] = bytes(len(matrix))
                    recipe.offsets[file_name] = offset
            if not recipe.offsets:
                raise ValueError(f"No exported graph contains the matrix {recipe.name}")
            factors |= {f"{recipe.name}.rows": row_factors, f"{recipe.name}.columns": column_factors}
            manifest.matrices.append(recipe)
    contents |= {MANIFEST_FILE: msgspec.json.encode(manifest), FACTORS_FILE: safetensors.numpy.save(factors)}
    with zipfile.ZipFile(TEMPLATE_PATH, "w") as template:
        for file_name, content in contents.items():
            template.writestr(zipfile.ZipInfo(file_name), bytes(content), zipfile.ZIP_DEFLATED)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory with consultations/ and visits/")
    parser.add_argument("adapter", type=Path, help="the output of train.py")
    parser.add_argument("--score", nargs=2, action="append", default=[], help="a name and value for the card")
    arguments = parser.parse_args()
    corpus, concepts = read_corpus(arguments.data), symptoms()
    dialogues = corpus.consultations + corpus.reviewed
    roles = estimate_roles(corpus.consultations)
    role_dialogues = corpus.consultations + corpus.unlabelled[-300:] + generate_dialogues(concepts, 400)
    turns = [turn for dialogue in role_dialogues for turn in dialogue.turns if turn.speaker in ROLE_NAMES]

    _, tokenizer, backbone = load_encoder(CROSS_ENCODER)
    network = create_network(backbone.encoder, tokenizer, concepts)
    load_adapter(network, concepts, arguments.adapter)
    sources = create_sources(corpus, {concept.name for concept in concepts})
    windows = BatchStream(sources, WindowBuilder(tokenizer, concepts), len(concepts), 1, 0).iterate_windows()
    data = {
        "dialogues": len(dialogues),
        "turns": sum(len(dialogue.turns) for dialogue in dialogues),
        "findings": sum(len(turn.findings or ()) for dialogue in dialogues for turn in dialogue.turns),
    }
    training = {"cross_encoder": CROSS_ENCODER, "credit": CREDIT}
    manifest = Manifest([], roles, data, training, {name: float(value) for name, value in arguments.score})
    with tempfile.TemporaryDirectory() as name:
        turn_encoder = write_turn_graphs(roles, Random(0).sample(turns, ROLE_TURN_COUNT), Path(name))
        write_graphs(network, list(islice(windows, 0, 5 * QUANTISATION_SAMPLE_COUNT, 5)), Path(name))
        write_template(turn_encoder, network.encoder, manifest, Path(name))
    shutil.copyfile(arguments.adapter, DATA_DIRECTORY / ADAPTER_FILE)


if __name__ == "__main__":
    main()
