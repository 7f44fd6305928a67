"""The torch side of a task: its head, loss, augmentation and calibration."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

from tokenizers import Tokenizer
from torch import Tensor, nn

from turnsense.nn.backbone import Backbone, BackboneOutput
from turnsense.nn.graph_export import GraphSpec
from turnsense.nn.label_embedding import LabelAxes
from turnsense.nn.packed_batch import PackedBatch
from turnsense.schema import Schema
from turnsense.tasks.examples import DialogueSegment, Example
from turnsense.tasks.protocols import TaskConfig


class ModuleInputs(NamedTuple):
    """What a module is built from. It is a tuple, so `backbone` does not become a submodule."""

    schema: Schema
    config: TaskConfig
    tokenizer: Tokenizer
    backbone: Backbone
    role_embedding: nn.Embedding
    segments: Sequence[DialogueSegment]  # the labelled training data
    is_partial: bool  # whether a base model is fine-tuned without its earlier data

    @property
    def hidden_size(self) -> int:
        return self.backbone.encoder.config.hidden_size


@dataclass(slots=True)
class Batch:
    """Concatenated segments after the forward pass."""

    examples: list[Example]
    sequences: list[range]  # the rows of each segment
    data_count: int  # the first sequences are training data; the rest come from `sample_negatives`
    is_joined: list[bool]  # whether each sequence starts from another dialogue's context
    packed: PackedBatch
    features: BackboneOutput
    outputs: dict[str, Tensor]
    sample_initial_context: Callable[[bool], Tensor]  # an earlier dialogue's context if true, else zeros


class CalibrationInputs(NamedTuple):
    run_network: Callable[[Sequence[DialogueSegment]], Iterator[Batch]]  # without gradients or dropout
    validation_segments: Sequence[DialogueSegment]
    unlabelled_segments: Sequence[DialogueSegment]  # a sample of real traffic, if any was given
    synthetic_fraction: float  # of the training tokens


class TaskModule(nn.Module):
    """Subclasses implement `forward` and `compute_loss`. The other methods are optional."""

    needs_gradient_steps = True  # if false for all modules, training only runs `fit_statistics`

    def __init__(self, inputs: ModuleInputs) -> None:
        super().__init__()
        self.inputs = inputs

    def forward(self, features: BackboneOutput, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return this task's named outputs. `outputs` has those of its dependencies."""
        raise NotImplementedError

    def compute_loss(self, batch: Batch, random: Random) -> Tensor:
        raise NotImplementedError

    def prepare_training(self) -> None:
        """Compute what is not in a checkpoint. Runs in every process, after a base model's weights load."""

    def create_seed_segments(self) -> list[DialogueSegment]:
        """Return examples to add to the labelled data, such as the names of the labels."""
        return []

    def initialise_weights(self) -> None:
        """Set initial values from the pretrained encoder. Runs after pretraining, without gradients."""

    def augment_segment(self, segment: DialogueSegment, random: Random) -> DialogueSegment:
        """Return a variant of `segment` whose labels still hold. `segment` is not modified."""
        return segment

    def sample_negatives(self, segments: Sequence[DialogueSegment], random: Random) -> list[DialogueSegment]:
        """Return segments to add to a batch of `segments`."""
        return []

    def find_corrections(self, batch: Batch) -> Iterator[tuple[int, Any]]:
        """Yield the row of each example whose label is probably wrong, and a replacement that is JSON."""
        return iter(())

    def apply_corrections(self, corrections: Sequence[tuple[Example, Any]]) -> None:
        """Write each replacement from `find_corrections` to its example."""

    def fit_statistics(self, schema: Schema, segments: Sequence[DialogueSegment]) -> Schema:
        """Fit what needs no gradients on the labelled `segments`, and return `schema` with the result."""
        return schema

    def prepare_saving(self, segments: Sequence[DialogueSegment]) -> None:
        """Store what only later fine-tuning needs from the labelled `segments`. Runs after the last step."""

    def calibrate_schema(self, schema: Schema, inputs: CalibrationInputs) -> Schema:
        """Return `schema` with the thresholds and temperatures that fit the validation data."""
        return schema

    def select_exported_outputs(self, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return what turns.onnx gives the decoder, from this task's own `outputs`."""
        return outputs

    def get_extra_graphs(self, outputs: dict[str, Tensor]) -> list[GraphSpec]:
        """Return the graphs besides turns.onnx. `outputs` is an example output of turns.onnx."""
        return []

    def get_label_axes(self) -> dict[str, LabelAxes]:
        """Return the axes of the tensors that are indexed by label, so that fine-tuning copies by name.

        A `LabelEmbedding` reports its own.
        """
        return {}
