"""Create, save and load an adapter: low-rank updates (LoRA) of the pretrained weights, and the heads."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from turnsense.concepts import Concept
from turnsense.nn.encoder import Encoder
from turnsense.storage.model_directory import create_damage_error
from turnsense.tasks.findings.cross_encoder.network import CrossEncoder
from turnsense.text.tokens import WINDOW_TOKEN_COUNT

RANK = 48
_EMBEDDED_SYNONYM_COUNT = 5
_PRETRAINED_SUFFIXES = (".pretrained.weight", "words.weight")


class LowRankLinear(nn.Module):
    """A linear layer whose weight is that of the frozen `pretrained` layer plus `up @ down`."""

    def __init__(self, pretrained: nn.Linear) -> None:
        super().__init__()
        self.pretrained = pretrained
        self.down = nn.Parameter(torch.randn(RANK, pretrained.in_features) / pretrained.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(pretrained.out_features, RANK))
        pretrained.weight.requires_grad_(False)

    def forward(self, vectors: Tensor) -> Tensor:
        output: Tensor = self.pretrained(vectors) + vectors @ self.down.T @ self.up.T
        return output


def create_network(pretrained: Encoder, tokenizer: Tokenizer, concepts: Sequence[Concept]) -> CrossEncoder:
    """Return a cross-encoder whose weight matrices from `pretrained` are frozen and have low-rank updates."""
    embeddings, centre = _embed_concepts(pretrained, tokenizer, concepts)
    network = CrossEncoder(pretrained, embeddings)
    network.naming_projection.bias.data = -centre
    for layer in network.encoder.layers:
        for name, module in list(layer.named_children()):
            if isinstance(module, nn.Linear):
                setattr(layer, name, LowRankLinear(module))
    return network


@torch.no_grad()
def merge_updates(network: CrossEncoder) -> None:
    """Replace each `LowRankLinear` of `network` with an equivalent plain layer."""
    for layer in network.encoder.layers:
        for name, module in list(layer.named_children()):
            if isinstance(module, LowRankLinear):
                module.pretrained.weight += module.up @ module.down
                setattr(layer, name, module.pretrained)


def freeze_lower_layers(network: CrossEncoder, trainable_layer_count: int) -> None:
    """Freeze the embeddings and all but the top layers, which then need no backward pass."""
    layers = network.encoder.layers
    trainable = network.encoder if trainable_layer_count >= len(layers) else layers[-trainable_layer_count:]
    network.encoder.requires_grad_(False)
    for name, parameter in trainable.named_parameters():
        parameter.requires_grad_(not name.endswith(_PRETRAINED_SUFFIXES))


def save_adapter(network: CrossEncoder, concepts: Sequence[Concept], path: Path) -> None:
    """Write, in float16, all tensors but the pretrained weight matrices and word embeddings."""
    tensors = {
        name: tensor.half().cpu().contiguous() for name, tensor in _get_trained_tensors(network).items()
    }
    path.write_bytes(save(tensors, {"concepts": json.dumps([concept.name for concept in concepts])}))


@torch.no_grad()
def load_adapter(network: CrossEncoder, concepts: Sequence[Concept], path: Path) -> None:
    """Copy the tensors of `save_adapter`. Those of `concepts` that the file lacks keep their initial rows."""
    try:
        with safe_open(path, "pt") as adapter:
            stored_rows = {
                name.casefold(): row for row, name in enumerate(json.loads(adapter.metadata()["concepts"]))
            }
            for name, tensor in _get_trained_tensors(network).items():
                stored = adapter.get_tensor(name)
                if not name.startswith("concept_"):
                    tensor.copy_(stored)
                    continue
                for row, concept in enumerate(concepts):
                    if (stored_row := stored_rows.get(concept.name.casefold())) is not None:
                        tensor[row] = stored[stored_row]
    except (KeyError, OSError, RuntimeError, SafetensorError, TypeError) as error:
        raise create_damage_error(path, str(error)) from None


def _get_trained_tensors(network: CrossEncoder) -> dict[str, Tensor]:
    return {
        name: tensor
        for name, tensor in network.state_dict().items()
        if not name.endswith(_PRETRAINED_SUFFIXES)
    }


@torch.no_grad()
def _embed_concepts(
    pretrained: Encoder, tokenizer: Tokenizer, concepts: Sequence[Concept]
) -> tuple[Tensor, Tensor]:
    """Return a centred unit vector for each concept, and the centre: the mean vector of neutral words."""

    def embed_text(text: str) -> Tensor:
        ids = tokenizer.encode(text).ids[:WINDOW_TOKEN_COUNT]
        vectors: Tensor = pretrained(torch.tensor([ids]))
        return vectors[0].mean(0)

    pretrained.eval()
    centre = torch.stack([embed_text(word) for word in ("thing", "okay", "problem", "today", "go")]).mean(0)
    texts = [", ".join([concept.name, *concept.synonyms[:_EMBEDDED_SYNONYM_COUNT]]) for concept in concepts]
    return functional.normalize(torch.stack([embed_text(text) for text in texts]) - centre, dim=1), centre
