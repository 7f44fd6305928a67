"""Create a student's encoder, whose vectors have the size of its teacher's."""

from pathlib import Path
from typing import NamedTuple

import onnx
import torch
from torch import Tensor

from turnsense.nn.encoder import Encoder, EncoderConfig

_ATTENTION_HEAD_SIZE = 32
_EPSILON = 1e-5


class StudentArchitecture(NamedTuple):
    """Fields of `EncoderConfig`. benchmarks/distillation.py compares the defaults with other values."""

    layer_count: int = 2
    convolution_count: int = 2
    layer_size: int = 128
    intermediate_size: int = 192


@torch.no_grad()
def create_student_encoder(teacher_directory: Path, architecture: StudentArchitecture) -> Encoder:
    """Return random layers over the teacher's word vectors, which also cover words that no transcript has."""
    words = _read_word_vectors(teacher_directory / "encoder.onnx")
    vocabulary_size, hidden_size = words.shape
    config = EncoderConfig(
        vocabulary_size=vocabulary_size,
        hidden_size=hidden_size,
        head_count=architecture.layer_size // _ATTENTION_HEAD_SIZE,
        epsilon=_EPSILON,
        **architecture._asdict(),
    )
    encoder = Encoder(config)
    encoder.words.get_parameter("weight").copy_(words)
    encoder.positions.weight.mul_(0.05)
    encoder.output_projection.get_parameter("weight").mul_(0.3)
    return encoder


def _read_word_vectors(graph_path: Path) -> Tensor:
    """Return the int8 word table without its row scales, which `WordProjection` would normalise away."""
    graph = onnx.load(graph_path, load_external_data=False).graph
    gathered = {node.input[0] for node in graph.node if node.op_type == "Gather"}
    table = next(
        tensor
        for tensor in graph.initializer
        if tensor.name in gathered and tensor.data_type == onnx.TensorProto.INT8
    )
    return torch.tensor(onnx.numpy_helper.to_array(table))
