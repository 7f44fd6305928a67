"""Training, saving and export of a cross-encoder on the tiny encoder."""

from itertools import islice

import pytest
import torch

from turnsense import Concept, ModelError
from turnsense.backend.graph import OnnxGraph
from turnsense.tasks.findings.cross_encoder.decoder import GRAPH_FILE
from turnsense.tasks.findings.cross_encoder.windows import WindowBuilder
from turnsense.training.cross_encoder.adapters import (
    create_network,
    freeze_lower_layers,
    load_adapter,
    save_adapter,
)
from turnsense.training.cross_encoder.augmenter import NO_FINDING
from turnsense.training.cross_encoder.export import write_graphs
from turnsense.training.cross_encoder.sources import create_synthetic_source
from turnsense.training.cross_encoder.trainer import BatchStream, compute_loss, train_network
from turnsense.training.encoder_loader import load_encoder

CONCEPTS = [Concept("fever"), Concept("cough")]


@pytest.fixture
def create_tiny_network(tiny_encoder):
    _, tokenizer, backbone = load_encoder(str(tiny_encoder))
    return lambda concepts=CONCEPTS: create_network(backbone.encoder, tokenizer, concepts).eval()


@pytest.fixture
def stream(tiny_encoder):
    builder = WindowBuilder(load_encoder(str(tiny_encoder)).tokenizer, CONCEPTS)
    return BatchStream([create_synthetic_source(CONCEPTS, 1)], builder, len(CONCEPTS), 8, 0)


@pytest.fixture
def trained_network(create_tiny_network, stream):
    network = create_tiny_network()
    freeze_lower_layers(network, 1)
    train_network(network, [next(stream.iterate_batches())] * 20, [0.5] * 20, 0.005)
    return network


def test_training_lowers_the_loss_of_its_batch(create_tiny_network, trained_network, stream):
    batch = next(stream.iterate_batches())
    assert compute_loss(trained_network, batch) < 0.7 * compute_loss(create_tiny_network(), batch)


def test_adapter_restores_scores_by_concept_name(create_tiny_network, trained_network, stream, tmp_path):
    save_adapter(trained_network, CONCEPTS, tmp_path / "adapter")
    concepts = [Concept("rash"), Concept("Cough"), Concept("fever")]
    restored = create_tiny_network(concepts)
    load_adapter(restored, concepts, tmp_path / "adapter")
    inputs = torch.tensor(next(stream.iterate_windows()))[None] * torch.tensor([1, 1, 0])
    expected = trained_network(inputs).odds.log()
    assert torch.allclose(restored(inputs).odds[:, [2, 1]].log(), expected, atol=0.05)


def test_damaged_adapter_is_reported(create_tiny_network, tmp_path):
    (tmp_path / "adapter").write_bytes(b"damaged")
    with pytest.raises(ModelError, match="damaged"):
        load_adapter(create_tiny_network(), CONCEPTS, tmp_path / "adapter")


def test_exported_graph_matches_the_network(trained_network, stream, tmp_path):
    windows = list(islice(stream.iterate_windows(), 10))
    expected = [trained_network(torch.tensor(window)[None]).odds[0].log() for window in windows]
    write_graphs(trained_network, windows, tmp_path)
    graph = OnnxGraph(tmp_path / GRAPH_FILE)
    for window, log_odds in zip(windows, expected, strict=True):
        assert torch.allclose(torch.tensor(graph(inputs=window[None])["odds"]).log(), log_odds, atol=0.3)


def test_gate_omits_easy_samples_and_weights_the_kept_ones(create_tiny_network, stream):
    """An untrained gate that never finds anything is right on exactly the samples without a finding."""
    gate = create_tiny_network()
    gate.head.status[-1].bias.data.fill_(-25)
    batches = list(islice(stream.iterate_batches(gate), 24))
    weights = torch.cat([batch.weights for batch in batches])
    is_easy = torch.cat([(batch.targets & NO_FINDING).all(1) for batch in batches]).bool()
    assert set(weights[~is_easy].tolist()) == {1} and weights[is_easy].min() > 10
    assert is_easy.float().mean() < 0.3
