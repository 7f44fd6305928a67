"""Give a student its teacher's heads, and adapt them to the student's encoder."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec
import torch
from torch import Tensor, nn

from turnsense.chunks import split_into_chunks
from turnsense.config import TrainingConfig
from turnsense.nn.device import move_to_cpu
from turnsense.nn.encoder import Encoder
from turnsense.runtime.schema_reader import read_schema
from turnsense.storage.model_directory import SCHEMA_FILE, list_tagging_files, read_card
from turnsense.tasks.intent.module import IntentModule
from turnsense.tasks.intent.replay import MAX_REPLAY_TURN_COUNT
from turnsense.training.distillation.classifiers import calibrate_classifiers
from turnsense.training.distillation.corpus import InputSegment, estimate_segment_size
from turnsense.training.distillation.losses import DistillationLoss
from turnsense.training.distillation.paired_batch import run_paired_batch
from turnsense.training.distillation.vector_cache import VectorCache
from turnsense.training.export import ENCODER_FILES, write_heads
from turnsense.training.fine_tuning import BaseModel, write_weights
from turnsense.training.network import MultiTaskNetwork

_INFERENCE_TOKEN_COUNT = 600


class TrainableHeads:
    """Two copies of the heads of `teacher`: a frozen one reads `cache`, and the other reads `encoder`."""

    def __init__(self, teacher: BaseModel, encoder: Encoder, cache: VectorCache) -> None:
        self._schema, self._label_counts, self._cache = teacher.schema, teacher.label_counts, cache
        self._teacher_network = _create_network(teacher, None).requires_grad_(False).eval()
        self.network = _create_network(teacher, encoder)
        self._loss = DistillationLoss(teacher.schema, self.network.task_modules)

    def compute_loss(self, segments: Sequence[InputSegment]) -> Tensor:
        for module in self.network.eval().modules():
            if isinstance(module, nn.RNNBase):
                module.train()  # cuDNN computes gradients only in this mode
        return self._loss(run_paired_batch(self._teacher_network, self.network, self._cache, segments))

    @torch.no_grad()
    def write_graphs(self, held_out: Sequence[InputSegment], output_directory: Path) -> None:
        """Write the graphs, and the schema with temperatures that are fitted on `held_out`."""
        batches = (
            run_paired_batch(self._teacher_network, self.network.eval(), self._cache, segments)
            for segments in split_into_chunks(held_out, estimate_segment_size, _INFERENCE_TOKEN_COUNT)
        )
        schema = calibrate_classifiers(self._schema, batches)
        with move_to_cpu(self.network):
            write_heads(self.network, schema, output_directory)

    def write_weights(self, fingerprint: str, output_directory: Path) -> None:
        write_weights(self.network, self._label_counts, fingerprint, output_directory)


def copy_heads(teacher_directory: Path, output_directory: Path) -> None:
    """Copy the graphs and the schema of a teacher that has no float32 weights, as in format 1."""
    for name in list_tagging_files(teacher_directory):
        if name.endswith(".onnx") and name not in ENCODER_FILES:
            shutil.copyfile(teacher_directory / name, output_directory / name)
    schema = read_schema(teacher_directory, read_card(teacher_directory))
    (output_directory / SCHEMA_FILE).write_bytes(msgspec.json.encode(schema))


@torch.no_grad()
def _create_network(teacher: BaseModel, encoder: Encoder | None) -> MultiTaskNetwork:
    _, tokenizer, backbone = teacher.load_encoder()
    backbone.encoder = encoder or backbone.encoder
    network = MultiTaskNetwork(backbone, tokenizer, teacher.schema, TrainingConfig(), [], is_partial=True)
    teacher.copy_head_weights(network)
    module = network.task_modules.get("intent")
    has_few_examples = sum(teacher.label_counts.get("intent", {}).values()) <= MAX_REPLAY_TURN_COUNT
    if isinstance(module, IntentModule) and has_few_examples and not teacher.schema.contextual:
        # The weights omit the kernel ridge regression, but have the vectors that it was fitted on.
        targets, vectors = module.replay_buffer.labels[:, 2], module.replay_buffer.vectors.float()
        module.head.fit_kernel_ridge(vectors[targets >= 0], targets[targets >= 0])
    return network
