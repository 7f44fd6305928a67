"""Training and export of the state head."""

from collections import defaultdict
from random import Random

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from turnsense.dialogue import get_value_key, split_name_words
from turnsense.nn.backbone import BackboneOutput
from turnsense.nn.graph_export import GraphSpec
from turnsense.nn.token_features import TokenFeatures
from turnsense.tasks.intent.module import get_intent_probabilities
from turnsense.tasks.module import Batch, ModuleInputs, TaskModule
from turnsense.tasks.state.decoder import UNREACHABLE_BUCKET, compute_distance_buckets
from turnsense.tasks.state.head import StateHead
from turnsense.tasks.state.schema import StateSchema
from turnsense.text.tokens import get_token_span

_NUMBER_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


class StateModule(TaskModule):
    def __init__(self, inputs: ModuleInputs) -> None:
        super().__init__(inputs)
        schema: StateSchema = inputs.schema.tasks["state"]
        self._slot_count = len(schema.state_slots)
        self._closed_indices = {
            (closed.slot, None if closed.value is None else get_value_key(closed.value)): index
            for index, closed in enumerate(schema.closed_values)
        }
        self.token_features = None if "slots" in inputs.schema.tasks else TokenFeatures(inputs.hidden_size)
        self.head = StateHead(inputs.schema, _find_first_ids(schema, inputs.tokenizer))

    def forward(self, features: BackboneOutput, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
        if self.token_features:
            state_tokens = token_features = self.token_features(features)
        else:
            token_features = outputs["token_features"]
            state_tokens = torch.cat([token_features, outputs["types"].detach().softmax(1)], 1)
        word_mask = features.turn_mask * (features.token_shapes > 0)
        intents = get_intent_probabilities(features, outputs)
        turns = self.head.summarise_turns(
            token_features, features.token_ids, word_mask, features.contexts, intents
        )
        return {"state_tokens": state_tokens, "state_turns": turns}

    def compute_loss(self, batch: Batch, random: Random) -> Tensor:
        labelled_count = sum("state" in example.targets for example in batch.examples)
        losses = [
            self._compute_dialogue_loss(batch, rows)
            for rows, is_joined in zip(batch.sequences, batch.is_joined, strict=True)
            if not is_joined and any("state" in batch.examples[row].targets for row in rows)
        ]
        return 1.5 * sum(losses, torch.zeros(())) / max(labelled_count, 8)

    def get_extra_graphs(self, outputs: dict[str, Tensor]) -> list[GraphSpec]:
        def compute_updates(*inputs: Tensor) -> dict[str, Tensor]:
            copy, closed, total = self.head(*inputs)
            return {
                "keep": 1 / total,
                "copy": copy / total[..., None],
                "closed": closed.sum(2) / total.index_select(1, self.head.slot_indices),
                "source": closed.argmax(2),
            }

        mentions, turns = outputs["state_tokens"], outputs["state_turns"]
        buckets = compute_distance_buckets(np.arange(2), np.zeros(len(mentions), np.int64), 0, len(turns))
        inputs = {name: (torch.as_tensor(array), *range(array.ndim)) for name, array in buckets.items()}
        return [
            GraphSpec(
                "state.onnx", compute_updates, {"mentions": (mentions, 0), "turns": (turns, 0)} | inputs
            )
        ]

    def _compute_dialogue_loss(self, batch: Batch, rows: range) -> Tensor:
        """Sum over turns and slots. Every update that leads to the labelled value counts as correct."""
        examples, packed = batch.examples, batch.packed
        spans: list[tuple[int, int]] = []
        mention_rows, mentions_by_key = [], defaultdict(list)
        for row in rows:
            for span in examples[row].spans.get("slots", ()):
                first, stop = get_token_span(packed.turns[row], span.start, span.end)
                if first < stop:
                    mentions_by_key[span.key].append(len(spans))
                    spans.append((packed.offsets[row] + first, packed.offsets[row] + stop))
                    mention_rows.append(row)
        pooling = np.zeros((max(len(spans), 1), len(packed.vectors)), np.float32)
        for mention, (first, stop) in enumerate(spans):
            pooling[mention, first:stop] = 1 / (stop - first)
        labelled_rows = [row for row in rows if "state" in examples[row].targets]
        buckets = compute_distance_buckets(
            np.array(labelled_rows), np.array(mention_rows or [rows.stop]), rows.start, len(rows)
        )
        keep = np.ones((len(labelled_rows), self._slot_count), np.float32)
        copy = np.zeros((*keep.shape, len(pooling)), np.float32)
        closed = np.zeros((len(labelled_rows), len(self.head.slot_indices)), np.float32)
        for index, row in enumerate(labelled_rows):
            values, previous_values = examples[row].targets["state"]
            for slot in previous_values.keys() - values.keys():
                keep[index, slot], closed[index, self._closed_indices[slot, None]] = 0, 1
            for slot, keys in values.items():
                keep[index, slot] = not keys.isdisjoint(previous_values.get(slot, ()))
                for key in keys:
                    copy[index, slot, mentions_by_key[key]] = 1
                    if (slot, key) in self._closed_indices:
                        closed[index, self._closed_indices[slot, key]] = 1
        copy *= (buckets["mention_distances"] < UNREACHABLE_BUCKET)[:, None]
        keep_mask, copy_mask, closed_mask = map(torch.as_tensor, (keep, copy, closed))
        is_reachable = keep_mask + copy_mask.sum(2) + closed_mask @ self.head.slot_mask > 0
        odds = self.head(
            torch.as_tensor(pooling) @ batch.outputs["state_tokens"],
            batch.outputs["state_turns"][rows.start : rows.stop],
            *map(torch.as_tensor, buckets.values()),
        )
        correct_odds = keep_mask + (odds.copy * copy_mask).sum(2)
        correct_odds = correct_odds + (odds.closed.sum(2) * closed_mask) @ self.head.slot_mask
        loss: Tensor = ((odds.total.log() - (correct_odds + 1e-20).log()) * is_reachable).sum()
        return loss


def _find_first_ids(schema: StateSchema, tokenizer: Tokenizer) -> list[tuple[int, int]]:
    """Return the first token of each closed value, and of its word if it is a small number or a flag."""
    number_names = {str(number): name for number, name in enumerate(_NUMBER_NAMES)}

    def get_first_id(text: str) -> int:
        return next(iter(tokenizer.encode(text, add_special_tokens=False).ids), -1)

    first_ids = []
    for closed in schema.closed_values:
        text = "" if closed.value is None else str(closed.value)
        word = (
            "".join(split_name_words(schema.state_slots[closed.slot])[-1:])
            if text.lower() == "true"
            else text
        )
        first_ids.append((get_first_id(text), get_first_id(number_names.get(text, word))))
    return first_ids
