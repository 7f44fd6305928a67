"""The backbone with the module of each task in the schema."""

from collections.abc import Callable, Iterator, Sequence

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from turnsense.chunks import split_into_chunks
from turnsense.config import TrainingConfig
from turnsense.nn.backbone import Backbone, BackboneOutput
from turnsense.nn.context import CONTEXT_SIZE
from turnsense.nn.label_embedding import LabelAxes
from turnsense.nn.packed_batch import encode_fragments, restore_packed_batch
from turnsense.registry import get_tasks
from turnsense.schema import Schema
from turnsense.tasks.examples import DialogueSegment, flatten_batch, get_fragments
from turnsense.tasks.module import Batch, ModuleInputs, TaskModule
from turnsense.tasks.protocols import parse_task_config

_INFERENCE_TURN_COUNT = 64


def _get_zero_context(_: bool) -> Tensor:
    return torch.zeros(CONTEXT_SIZE)


class MultiTaskNetwork(nn.Module):
    def __init__(
        self,
        backbone: Backbone,
        tokenizer: Tokenizer,
        schema: Schema,
        config: TrainingConfig,
        segments: Sequence[DialogueSegment],
        is_partial: bool = False,
    ) -> None:
        super().__init__()
        hidden_size = backbone.encoder.config.hidden_size
        self.backbone, self.tokenizer, self.contextual = backbone, tokenizer, schema.contextual
        self.role_names = [role.name for role in schema.roles]
        self.role_embedding = nn.Embedding(len(schema.roles) + 1, hidden_size)  # the last is an unknown role
        self.role_classifier = nn.Linear(hidden_size, len(schema.roles))
        nn.init.normal_(self.role_embedding.weight, std=0.3)
        self.task_modules: dict[str, TaskModule] = {}
        for task in (task for task in get_tasks() if task.name in schema.tasks):
            task_config = parse_task_config(task, config)
            inputs = ModuleInputs(
                schema, task_config, tokenizer, backbone, self.role_embedding, segments, is_partial
            )
            if module := task.create_module(inputs):
                self.task_modules[task.name] = module
        self.tasks = nn.ModuleDict(self.task_modules)

    def get_label_axes(self) -> dict[str, LabelAxes]:
        return {
            "role_embedding.weight": [[*self.role_names, "(unknown)"], None],
            "role_classifier.weight": [self.role_names, None],
            "role_classifier.bias": [self.role_names],
        }

    def forward(
        self,
        token_vectors: Tensor,
        tokens: Tensor,
        roles: Tensor,
        sequences: Sequence[Sequence[int]] | None,
        initial_contexts: Tensor,
    ) -> tuple[BackboneOutput, dict[str, dict[str, Tensor]]]:
        """Return the shared features and each task's outputs. The arguments are as for `Backbone`."""
        features = self.backbone(
            token_vectors,
            tokens,
            self.role_embedding(roles),
            sequences,
            initial_contexts if self.contextual else None,
        )
        outputs: dict[str, dict[str, Tensor]] = {}
        for name, module in self.task_modules.items():
            outputs[name] = module(features, _merge_outputs(outputs))
        return features, outputs

    def run_batch(
        self,
        segments: Sequence[DialogueSegment],
        mask_probability: float = 0.0,
        is_joined: list[bool] | None = None,
        sample_initial_context: Callable[[bool], Tensor] = _get_zero_context,
        token_vectors: Tensor | None = None,
    ) -> Batch:
        """Run the network on `segments`. The encoder is skipped if its output is given as `token_vectors`."""
        examples, sequences = flatten_batch(segments)
        is_joined = is_joined or [False] * len(segments)
        fragments = get_fragments(segments)
        if token_vectors is None:
            packed = encode_fragments(self.backbone.encoder, self.tokenizer, fragments, mask_probability)
        else:
            packed = restore_packed_batch(self.tokenizer, fragments, token_vectors)
        roles = torch.tensor([example.role for example in examples])
        initial_contexts = torch.stack([sample_initial_context(joined) for joined in is_joined])
        features, outputs = self(packed.vectors, packed.tokens, roles, sequences, initial_contexts)
        return Batch(
            examples,
            sequences,
            len(segments),
            is_joined,
            packed,
            features,
            _merge_outputs(outputs),
            sample_initial_context,
        )

    @torch.no_grad()
    def run_inference(self, segments: Sequence[DialogueSegment]) -> Iterator[Batch]:
        self.eval()
        for chunk in split_into_chunks(segments, len, _INFERENCE_TURN_COUNT):
            yield self.run_batch(chunk)


def _merge_outputs(outputs: dict[str, dict[str, Tensor]]) -> dict[str, Tensor]:
    return {name: tensor for task_outputs in outputs.values() for name, tensor in task_outputs.items()}
