"""Save a network's trainable weights, and start a new network from them."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import torch
from msgspec import Struct
from msgspec.structs import replace
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from turnsense.backend.text_encoder import load_tokenizer
from turnsense.dialogue import Dialogue
from turnsense.errors import InputError
from turnsense.nn.backbone import Backbone
from turnsense.nn.encoder import Encoder, EncoderConfig
from turnsense.nn.label_embedding import LabelAxes
from turnsense.runtime.schema_reader import read_schema
from turnsense.schema import DEFAULT_ROLE, get_speaker_name
from turnsense.storage.model_directory import WEIGHTS_FILE, create_damage_error, read_card, verify_files
from turnsense.training.encoder_loader import TRAINABLE_LAYER_COUNT, PretrainedEncoder
from turnsense.training.network import MultiTaskNetwork
from turnsense.training.split import collect_labels

_MIN_COVERAGE = 0.9  # of a base model's label counts; below it, the earlier data is taken to be missing


class _WeightsMetadata(Struct):
    fingerprint: str
    encoder: EncoderConfig
    label_axes: dict[str, LabelAxes]
    label_counts: dict[str, dict[str, int]]  # task name -> label -> its count of training dialogues


def count_labels(dialogues: Sequence[Dialogue]) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = {}
    for task_name, label in sorted(label for dialogue in dialogues for label in collect_labels(dialogue)):
        task_counts = counts.setdefault(task_name, {})
        task_counts[label] = task_counts.get(label, 0) + 1
    return counts


def write_weights(
    network: MultiTaskNetwork,
    label_counts: dict[str, dict[str, int]],
    fingerprint: str,
    output_directory: Path,
) -> None:
    metadata = _WeightsMetadata(
        fingerprint, network.backbone.encoder.config, _collect_axes(network), label_counts
    )
    tensors = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    (output_directory / WEIGHTS_FILE).write_bytes(
        save(tensors, {"turnsense": msgspec.json.encode(metadata).decode()})
    )


class BaseModel:
    """A model that training continues from."""

    def __init__(self, model_directory: Path) -> None:
        self.directory, self.card = model_directory, read_card(model_directory)
        path = model_directory / WEIGHTS_FILE
        if self.card.recipe:
            raise InputError(
                f"{model_directory} is a {self.card.recipe} model. Train it again from its data."
            )
        if self.card.format == 1 or not path.is_file():
            cause = "format-1 models have none" if self.card.format == 1 else f"{WEIGHTS_FILE} was removed"
            raise InputError(
                f"{model_directory} has no trainable weights: {cause}. Train it once from its data, "
                "without --from, and continue from the result."
            )
        verify_files(model_directory, self.card)
        self.schema = read_schema(model_directory, self.card)
        try:
            with safe_open(path, "pt") as file:
                self._metadata = msgspec.json.decode(file.metadata()["turnsense"], type=_WeightsMetadata)
                self._tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, msgspec.DecodeError, KeyError, TypeError) as error:
            raise create_damage_error(path, str(error)) from None
        if self._metadata.fingerprint != self.card.fingerprint:
            raise create_damage_error(path, "its fingerprint is not the one in card.json")
        self.label_counts = self._metadata.label_counts

    def assign_speakers(self, dialogues: list[Dialogue]) -> list[Dialogue]:
        """Give the turns with no speaker the role with most tasks, unless a role is for such turns."""
        if any(role.name == DEFAULT_ROLE for role in self.schema.roles):
            return dialogues
        name = max(self.schema.roles, key=lambda role: len(role.tasks)).name
        return [
            replace(
                dialogue,
                turns=[replace(turn, speaker_role=get_speaker_name(turn) or name) for turn in dialogue.turns],
            )
            for dialogue in dialogues
        ]

    def is_covered_by(self, label_counts: dict[str, dict[str, int]]) -> bool:
        """Return whether data with `label_counts` has about as many examples of each label as this had."""
        return all(
            sum(min(count, label_counts.get(task_name, {}).get(label, 0)) for label, count in counts.items())
            >= _MIN_COVERAGE * sum(counts.values())
            for task_name, counts in self.label_counts.items()
        )

    def load_encoder(self) -> PretrainedEncoder:
        backbone = Backbone(Encoder(self._metadata.encoder))
        backbone.load_state_dict({name: self._tensors[f"backbone.{name}"] for name in backbone.state_dict()})
        backbone.encoder.freeze_lower_layers(TRAINABLE_LAYER_COUNT)
        return PretrainedEncoder(
            self.card.encoder, load_tokenizer(self.directory / "tokenizer.json"), backbone
        )

    @torch.no_grad()
    def copy_head_weights(self, network: MultiTaskNetwork) -> None:
        """Copy all but the backbone by label name, because indices and sizes change with the vocabulary."""
        axes, state = _collect_axes(network), network.state_dict()
        variable = {name for name in state if state[name].numel() == 0}  # buffers that resize as they load
        copies = {}
        for name, target in state.items():
            if name.startswith("backbone.") or name not in self._tensors:
                continue
            source = self._tensors[name].to(target.device)
            if name in axes and name in self._metadata.label_axes:
                copies[name] = _copy_by_label(source, self._metadata.label_axes[name], target, axes[name])
            elif source.shape == target.shape or name in variable:
                copies[name] = source
        network.load_state_dict(copies, strict=False)


def _collect_axes(network: nn.Module) -> dict[str, LabelAxes]:
    return {
        f"{prefix}.{name}".lstrip("."): axes
        for prefix, module in network.named_modules()
        for name, axes in getattr(module, "get_label_axes", dict)().items()
    }


def _copy_by_label(source: Tensor, source_axes: LabelAxes, target: Tensor, target_axes: LabelAxes) -> Tensor:
    """Return `target` with the entries of `source` wherever both have the same label on every axis."""
    source_indices, target_indices = [], []
    for size, source_labels, target_labels in zip(target.shape, source_axes, target_axes, strict=True):
        positions = {label: index for index, label in enumerate(source_labels or ())}
        shared = [
            (positions[label], index) for index, label in enumerate(target_labels or ()) if label in positions
        ]
        pairs = shared if target_labels is not None else [(index, index) for index in range(size)]
        source_indices.append(torch.tensor([pair[0] for pair in pairs], dtype=torch.long))
        target_indices.append(torch.tensor([pair[1] for pair in pairs], dtype=torch.long))
    result = target.clone()
    result[torch.meshgrid(*target_indices, indexing="ij")] = source[
        torch.meshgrid(*source_indices, indexing="ij")
    ]
    return result
