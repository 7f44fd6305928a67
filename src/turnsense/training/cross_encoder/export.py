"""Write the cross-encoder as ONNX graphs with int8 weights."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import onnx
import torch
from torch import Tensor

from turnsense.backend.graph import Array
from turnsense.nn.graph_export import GraphSpec, write_graph
from turnsense.nn.quantisation import quantise_encoder
from turnsense.tasks.findings.cross_encoder.decoder import GATE_FILE, GRAPH_FILE
from turnsense.tasks.findings.cross_encoder.network import CrossEncoder
from turnsense.training.cross_encoder.adapters import merge_updates


@torch.no_grad()
def write_graphs(
    network: CrossEncoder, sample_windows: Sequence[Array], output_directory: Path, uses_encoder: bool = True
) -> None:
    """Quantise `network` in place and export it. The `Window.inputs` in `sample_windows` set the scales."""
    merge_updates(network.eval())
    network.encoder = quantise_encoder(network.encoder, [window.tolist() for window in sample_windows])

    def score_window(inputs: Tensor, uses_encoder: bool) -> dict[str, Tensor]:
        odds, token_logits = network(inputs, uses_encoder=uses_encoder)
        return {"odds": odds[0], "token_logits": token_logits[0]}

    inputs = {"inputs": (torch.ones(1, 5, 3).long(), 1)}
    if uses_encoder:
        spec = GraphSpec(GRAPH_FILE, partial(score_window, uses_encoder=True), inputs)
        write_graph(spec, network, output_directory)
    spec = GraphSpec(GATE_FILE, partial(score_window, uses_encoder=False), inputs)
    write_graph(spec, network, output_directory)
    _quantise_gate(output_directory / GATE_FILE)


def _quantise_gate(path: Path) -> None:
    """Halve the gate's run time. Weights of 7 bits do not saturate on processors without VNNI."""
    from onnxruntime.quantization import quantize_dynamic  # after backend.graph has turned telemetry off

    model = onnx.load(path)
    # Without this mark the quantiser logs advice to run shape inference, which it does by itself.
    onnx.helper.set_model_props(model, {"onnx.quant.pre_process": "onnxruntime.quant"})
    quantize_dynamic(model, path, ["LSTM", "MatMul"], per_channel=True, reduce_range=True)
