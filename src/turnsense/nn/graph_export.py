"""Trace a function of tensors into an ONNX file."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn


class GraphSpec(NamedTuple):
    file_name: str
    function: Callable[..., dict[str, Tensor]]  # its keys are the graph's output names
    inputs: dict[str, tuple[Any, ...]]  # input name -> an example tensor, then its axes of variable size


class _TracedFunction(nn.Module):
    def __init__(self, module: nn.Module, function: Callable[..., dict[str, Tensor]]) -> None:
        super().__init__()
        self.module = module
        self.function = function

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.function(*inputs).values())


def write_graph(spec: GraphSpec, module: nn.Module, output_directory: Path) -> None:
    """Export `spec`. `module` holds the parameters that its function uses."""
    examples = tuple(example for example, *_ in spec.inputs.values())
    outputs = spec.function(*examples)
    axes = {name: item[1:] for name, item in spec.inputs.items()}
    axes |= {name: tuple(range(output.ndim)) for name, output in outputs.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracing exporter warns that it is deprecated
        torch.onnx.export(
            _TracedFunction(module, spec.function).eval(),
            examples,
            str(output_directory / spec.file_name),
            input_names=list(spec.inputs),
            output_names=list(outputs),
            dynamic_axes={
                name: {axis: f"{name}_{axis}" for axis in indices} for name, indices in axes.items()
            },
            opset_version=17,
            dynamo=False,
        )
