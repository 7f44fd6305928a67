"""Write a network as the ONNX graphs and the schema of a model directory."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import torch
from tokenizers import Tokenizer
from torch import Tensor

from turnsense.nn.backbone import pool_tokens
from turnsense.nn.context import CONTEXT_SIZE
from turnsense.nn.encoder import Encoder
from turnsense.nn.graph_export import GraphSpec, write_graph
from turnsense.nn.quantisation import quantise_encoder
from turnsense.schema import Schema
from turnsense.storage.model_directory import SCHEMA_FILE
from turnsense.text.tokens import split_into_windows, tokenise_texts
from turnsense.training.network import MultiTaskNetwork

ENCODER_FILES = ("tokenizer.json", "encoder.onnx")


@torch.no_grad()
def write_heads(network: MultiTaskNetwork, schema: Schema, output_directory: Path) -> None:
    """Write the schema, and every graph that reads the encoder's vectors."""
    network.eval()
    (output_directory / SCHEMA_FILE).write_bytes(msgspec.json.encode(schema))

    def classify_role(vectors: Tensor) -> dict[str, Tensor]:
        turn_vectors, _ = pool_tokens(vectors, torch.zeros_like(vectors[:, 0]).long(), 1)
        return {"roles": network.role_classifier(turn_vectors)[0].log_softmax(0)}

    def run_heads(vectors: Tensor, tokens: Tensor, roles: Tensor, context: Tensor) -> dict[str, Tensor]:
        features, outputs = network(vectors, tokens, roles, None, context[None])
        exported = {"contexts": features.contexts}
        for name, module in network.task_modules.items():
            exported |= module.select_exported_outputs(outputs[name])
        return exported

    vectors, context = torch.randn(7, network.backbone.encoder.config.hidden_size), torch.zeros(CONTEXT_SIZE)
    tokens, roles = torch.tensor([[1] * 7, [1] * 7, [0, 0, 0, 1, 1, 2, 2]]), torch.zeros(3).long()
    inputs = {"vectors": (vectors, 0), "tokens": (tokens, 1), "roles": (roles, 0), "context": (context,)}
    write_graph(GraphSpec("turns.onnx", run_heads, inputs), network, output_directory)
    if len(schema.roles) > 1:
        write_graph(
            GraphSpec("speaker.onnx", classify_role, {"vectors": (vectors, 0)}), network, output_directory
        )
    example_outputs = run_heads(vectors, tokens, roles, context)
    for module in network.task_modules.values():
        for spec in module.get_extra_graphs(example_outputs):
            write_graph(spec, module, output_directory)


@torch.no_grad()
def write_encoder(
    encoder: Encoder, tokenizer: Tokenizer, sample_texts: Sequence[str], output_directory: Path
) -> None:
    """Write `ENCODER_FILES`. `sample_texts` are typical turns, which set the int8 scales."""
    tokenizer.save(str(output_directory / "tokenizer.json"), pretty=False)
    sample_ids = [
        ids for tokens in tokenise_texts(tokenizer, sample_texts) for ids, _ in split_into_windows(tokens.ids)
    ]
    quantised = quantise_encoder(encoder.eval(), sample_ids)
    inputs = {"ids": (torch.ones(2, 5).long(), 0, 1)}
    spec = GraphSpec("encoder.onnx", lambda ids: {"vectors": quantised.encode_rows(ids)}, inputs)
    write_graph(spec, quantised, output_directory)
