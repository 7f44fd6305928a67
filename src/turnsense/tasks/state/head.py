"""The state head. For each slot a turn keeps the value, copies a mention, or takes a closed-set value.

It never sees the earlier state, so a wrong value is not fed back, and a chunk of turns is read at once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from turnsense.dialogue import get_value_key, split_name_words
from turnsense.nn.context import CONTEXT_SIZE
from turnsense.nn.label_embedding import LabelAxes, LabelEmbedding
from turnsense.nn.token_features import TOKEN_FEATURE_SIZE
from turnsense.schema import Schema
from turnsense.tasks.intent.module import get_intent_labels
from turnsense.tasks.slots.schema import SlotsSchema
from turnsense.tasks.state.decoder import UNREACHABLE_BUCKET
from turnsense.tasks.state.schema import StateSchema

_HIDDEN_SIZE = 48
_GATE_COUNT = 6
_MAX_LOGIT = 30.0  # scores are capped before exp()


class StateUpdateOdds(NamedTuple):
    """Each update's odds against keeping the value."""

    copy: Tensor  # [turns, slots, mentions]
    closed: Tensor  # [turns, closed values, source turns]
    total: Tensor  # [turns, slots], with the 1 for keeping


class StateHead(nn.Module):
    same_name: Tensor
    slot_indices: Tensor
    slot_mask: Tensor
    first_ids: Tensor
    signal_distances: Tensor
    # Each has a row for each distance bucket.
    visibility: Tensor
    copy_biases: Tensor
    source_biases: Tensor

    def __init__(self, schema: Schema, first_ids: Sequence[tuple[int, int]]) -> None:
        """`first_ids` has the first token of two spellings of each closed value, to detect rare ones."""
        super().__init__()
        state_schema: StateSchema = schema.tasks["state"]
        slots_schema = schema.find_task(SlotsSchema)
        slot_types = slots_schema.slot_types if slots_schema else []
        slots = {name: split_name_words(name) for name in state_schema.state_slots}
        values = {}
        for closed in state_schema.closed_values:
            name = state_schema.state_slots[closed.slot]
            word = "=" if closed.value is None else f"={get_value_key(closed.value)}"
            values[f"{name}={closed.value!r}"] = [*slots[name], word]
        self._type_axes: LabelAxes = [[slot_type.label for slot_type in slot_types], list(slots)]
        names = [(slot_type.name, f"{slot_type.name}.{slot_type.role}") for slot_type in slot_types]
        same = torch.tensor([[float(slot in name) for slot in slots] for name in names])
        slot_indices = torch.tensor([closed.slot for closed in state_schema.closed_values])
        self.register_buffer("same_name", same.reshape(len(names), len(slots)), persistent=False)
        self.register_buffer("slot_indices", slot_indices, persistent=False)
        self.register_buffer(
            "slot_mask", functional.one_hot(slot_indices, len(slots)).float(), persistent=False
        )
        self.register_buffer("first_ids", torch.tensor(first_ids).T.contiguous(), persistent=False)
        self.register_buffer("signal_distances", torch.arange(3), persistent=False)
        buckets = torch.arange(UNREACHABLE_BUCKET + 1)[:, None]
        self.register_buffer("visibility", (buckets < UNREACHABLE_BUCKET).float(), persistent=False)
        self.register_buffer("copy_biases", 4.0 * (buckets == 0) - 7, persistent=False)
        self.register_buffer("source_biases", 2.0 * (buckets == 0) - 10, persistent=False)
        self.sizes = [len(values), len(slots), len(slots), _HIDDEN_SIZE, _HIDDEN_SIZE]

        self.token = nn.Linear(TOKEN_FEATURE_SIZE, 2 * _HIDDEN_SIZE)
        self.values = LabelEmbedding(values, _HIDDEN_SIZE)
        self.verbatim_weight = nn.Parameter(torch.tensor(0.45))
        self.topics = LabelEmbedding(slots, _HIDDEN_SIZE)
        self.turn = nn.Sequential(
            nn.Linear(CONTEXT_SIZE + TOKEN_FEATURE_SIZE, TOKEN_FEATURE_SIZE),
            nn.GELU(),
            nn.Linear(TOKEN_FEATURE_SIZE, 3 * _HIDDEN_SIZE),
        )
        self.context_weights = LabelEmbedding(slots, _HIDDEN_SIZE)
        self.intent_weights = LabelEmbedding(slots, get_intent_labels(schema), 0.0)

        self.slots = LabelEmbedding(slots, _HIDDEN_SIZE, 0.1)
        self.signal_projection = nn.Linear(7, _HIDDEN_SIZE)
        self.update_network = nn.Sequential(nn.ReLU(), nn.Linear(_HIDDEN_SIZE, _HIDDEN_SIZE), nn.ReLU())
        self.query = nn.Linear(_HIDDEN_SIZE, _HIDDEN_SIZE + _GATE_COUNT)
        self.mention = nn.Linear(TOKEN_FEATURE_SIZE, 2 * _HIDDEN_SIZE)
        self.mention_weights = LabelEmbedding(slots, _HIDDEN_SIZE, 0.02)
        self.type_weights = nn.Parameter(torch.zeros_like(self.same_name))
        self.mention_distance = nn.Embedding(UNREACHABLE_BUCKET + 1, _HIDDEN_SIZE)
        self.turn_distance = nn.Embedding(UNREACHABLE_BUCKET + 1, _HIDDEN_SIZE)

    def get_label_axes(self) -> dict[str, LabelAxes]:
        return {"type_weights": self._type_axes}

    def summarise_turns(
        self, features: Tensor, ids: Tensor, word_mask: Tensor, contexts: Tensor, intents: Tensor
    ) -> Tensor:
        """Return a vector for each turn, which later turns read. `word_mask` is [turns, tokens]."""
        value_features, topic_features = self.token(features).split(_HIDDEN_SIZE, 1)
        is_verbatim = (ids[:, None] == self.first_ids[0]) | (ids[:, None] == self.first_ids[1])
        values = value_features @ self.values().T + 10 * self.verbatim_weight * is_verbatim
        evidence = (
            word_mask
            @ torch.cat([values, topic_features @ self.topics().T], 1).clamp(-_MAX_LOGIT, _MAX_LOGIT).exp()
        )
        mean = word_mask @ features / word_mask.sum(1, keepdim=True).clamp(min=1)
        keys, active = self.turn(torch.cat([contexts, mean], 1)).split([2 * _HIDDEN_SIZE, _HIDDEN_SIZE], 1)
        active = active @ self.context_weights().T + 5 * intents @ self.intent_weights().T
        return torch.cat([(evidence + 1e-6).log(), active, keys], 1)

    def forward(
        self, mentions: Tensor, turns: Tensor, rows: Tensor, mention_distances: Tensor, turn_distances: Tensor
    ) -> StateUpdateOdds:
        """`mentions` has means of token features and type probabilities; see `compute_distance_buckets`.

        Slots are the last axis throughout, because ONNX Runtime broadcasts slowly along a short one.
        """
        values, topics, active, keys, queries = turns.split(self.sizes, 1)
        features, types = mentions[:, :TOKEN_FEATURE_SIZE], mentions[:, TOKEN_FEATURE_SIZE:]
        mention_keys, fit = self.mention(features).split(_HIDDEN_SIZE, 1)
        name_match = types @ self.same_name  # [mentions, slots]
        fit = fit @ self.mention_weights().T + 8 * (types @ (self.type_weights + self.same_name / 2))
        is_visible = self.visibility[mention_distances]  # [rows, mentions, 1]
        matches = torch.stack([name_match, torch.sigmoid(fit - 2)], 1) * is_visible[..., None]
        match_sums = matches.cumsum(1)  # [rows, mentions, 2, slots]
        later_name_match, later_fit = (match_sums[:, -1:] - match_sums).tanh().unbind(2)

        history_rows = (rows[:, None] - self.signal_distances).clamp(min=0)
        signals = [
            functional.embedding(history_rows[:, :2], topics) / 3,
            functional.embedding(history_rows, active) / 3,
            match_sums[:, -1].tanh(),
        ]
        hidden = (
            self.signal_projection.weight @ torch.cat(signals, 1)
            + (self.slots() + self.signal_projection.bias).T
            + queries.index_select(0, rows)[..., None]
        )
        hidden = _apply_linear(self.update_network[1], hidden.relu()).relu()
        query, *gates = _apply_linear(self.query, hidden).split([_HIDDEN_SIZE, *[1] * _GATE_COUNT], 1)
        fit_gate, name_gate, later_name_gate, later_fit_gate, copy_gate, closed_gate = gates

        copy = (
            (mention_keys + self.mention_distance(mention_distances)) @ query / 3
            + (1 + fit_gate) * fit
            + name_gate * name_match
            + (later_name_gate - 3) * later_name_match
            + later_fit_gate * later_fit
            + copy_gate
            + self.copy_biases[mention_distances]
        ).clamp(max=_MAX_LOGIT).exp() * is_visible
        source = (keys + self.turn_distance(turn_distances)) @ query / 3 + closed_gate
        source = (source + self.source_biases[turn_distances]).clamp(max=_MAX_LOGIT).exp()
        source = (source * self.visibility[turn_distances]).transpose(1, 2)
        closed = source.index_select(1, self.slot_indices) * values.exp().T
        total = 1 + copy.sum(1) + closed.sum(2) @ self.slot_mask
        return StateUpdateOdds(copy.transpose(1, 2), closed, total)


def _apply_linear(linear: nn.Module, columns: Tensor) -> Tensor:
    """Apply `linear` to the middle axis of `columns` [rows, features, slots]."""
    return linear.get_parameter("weight") @ columns + linear.get_parameter("bias")[:, None]
