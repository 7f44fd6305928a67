"""The multi-label intent head and its training.

One intent is often a word or two of a longer turn, so each has a query that attends over the tokens.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from math import log
from random import Random

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from turnsense.dialogue import split_name_words
from turnsense.nn.backbone import BackboneOutput
from turnsense.nn.context import CONTEXT_SIZE
from turnsense.nn.label_embedding import LabelAxes
from turnsense.nn.packed_batch import embed_texts
from turnsense.schema import Schema
from turnsense.tasks.examples import DialogueSegment, Example
from turnsense.tasks.intent.negative_sampler import OutOfScopeSampler
from turnsense.tasks.module import Batch, CalibrationInputs, ModuleInputs, TaskModule
from turnsense.tasks.multi_intent.decoder import compute_sigmoid

_NAME = "multi_intent"
_LOGIT_SCALE, _SIMILARITY_OFFSET = 24.0, 0.5
_NEGATIVE_RATE = 0.05  # out-of-scope turns added for each labelled turn
_CONCATENATION_PROBABILITY = 0.3
_MAX_SAMPLE_TURN_COUNT = 2000


class MultiIntentModule(TaskModule):
    def __init__(self, inputs: ModuleInputs) -> None:
        super().__init__(inputs)
        self._intents: list[str] = inputs.schema.tasks[_NAME].intents
        self._names = [" ".join(split_name_words(name)) for name in self._intents]
        self._role_indices = inputs.schema.get_role_indices(_NAME)
        self._examples = [
            example for segment in inputs.segments for example in segment if _NAME in example.targets
        ]
        self._trained = sorted({index for example in self._examples for index in example.targets[_NAME]})
        self.queries = nn.Parameter(torch.randn(len(self._intents), inputs.hidden_size))
        self.output = nn.Linear(inputs.hidden_size + CONTEXT_SIZE, len(self._intents))
        self.dropout = nn.Dropout(0.15)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def get_label_axes(self) -> dict[str, LabelAxes]:
        rows: LabelAxes = [self._intents, None]
        return {"queries": rows, "output.weight": rows, "output.bias": rows[:1]}

    def prepare_training(self) -> None:
        encoder, tokenizer = self.inputs.backbone.encoder, self.inputs.tokenizer
        texts = [example.text[:2000] for example in self._sample_examples()] + self._names
        self._negative_sampler = OutOfScopeSampler(
            encoder, tokenizer, texts, embed_texts(encoder, tokenizer, texts)
        )

    def initialise_weights(self) -> None:
        """Start each query from its intent's name, plus the ridge regression direction of its examples."""
        encoder, tokenizer, examples = (
            self.inputs.backbone.encoder,
            self.inputs.tokenizer,
            self._sample_examples(),
        )
        vectors = embed_texts(encoder, tokenizer, [example.text[:2000] for example in examples])
        vectors = vectors - vectors.mean(0)
        gram = vectors.T @ vectors + 2 * torch.eye(self.inputs.hidden_size)
        directions = torch.linalg.solve(gram, vectors.T @ self._create_targets(examples)).T
        queries = functional.normalize(directions) + embed_texts(encoder, tokenizer, self._names)
        self.queries.copy_(functional.normalize(queries) * self.inputs.hidden_size**0.5 / 4)

    def forward(self, features: BackboneOutput, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
        similarities = (
            functional.normalize(features.token_vectors, dim=-1)
            @ functional.normalize(self.queries, dim=-1).T
        )
        token_logits = _LOGIT_SCALE * (similarities - _SIMILARITY_OFFSET)
        pooled = (features.turn_mask @ token_logits.exp()).log()  # a soft maximum over each turn's tokens
        turn_features = self.dropout(torch.cat([features.turn_vectors / 4, features.contexts], 1))
        return {"multi_intents": pooled + self.output(turn_features)}

    def augment_segment(self, segment: DialogueSegment, random: Random) -> DialogueSegment:
        """Sometimes append another labelled turn to a single one, which yields unseen sets of intents."""
        if len(segment) > 1 or not self._examples or random.random() >= _CONCATENATION_PROBABILITY:
            return segment
        first, second = segment[0], random.choice(self._examples)
        if (
            not first.targets.keys() == second.targets.keys() == {_NAME}
            or first.spans.keys() != second.spans.keys()
        ):
            return segment
        offset = len(first.text) + 1
        spans = {
            name: [
                *spans,
                *(
                    span._replace(start=span.start + offset, end=span.end + offset)
                    for span in second.spans[name]
                ),
            ]
            for name, spans in first.spans.items()
        }
        targets = {_NAME: sorted({*first.targets[_NAME], *second.targets[_NAME]})}
        return [replace(first, text=f"{first.text} {second.text}", targets=targets, spans=spans)]

    def sample_negatives(self, segments: Sequence[DialogueSegment], random: Random) -> list[DialogueSegment]:
        labelled_count = sum(_NAME in example.targets for segment in segments for example in segment)
        return [
            [
                Example(
                    self._negative_sampler.sample_text(random),
                    None,
                    random.choice(self._role_indices),
                    {_NAME: []},
                )
            ]
            for _ in range(int(_NEGATIVE_RATE * labelled_count + random.random()))
        ]

    def compute_loss(self, batch: Batch, random: Random) -> Tensor:
        logits, targets = self._select_labelled_rows(batch)
        losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        if self.inputs.is_partial:  # an intent with no new example would only be unlearned
            losses = losses[:, self._trained]
        return losses.sum() / max(len(targets), 8)

    def calibrate_schema(self, schema: Schema, inputs: CalibrationInputs) -> Schema:
        pairs = [
            self._select_labelled_rows(batch) for batch in inputs.run_network(inputs.validation_segments)
        ]
        if self.inputs.is_partial or not any(targets.any() for _, targets in pairs):
            return schema
        logits, targets = (torch.cat(parts).cpu().numpy() for parts in zip(*pairs, strict=True))

        def compute_cost(setting: tuple[float, float]) -> float:
            likelihoods = np.abs(1 - targets - compute_sigmoid(logits, *setting))
            return float(10 * log(setting[0]) ** 2 + setting[1] ** 2 - np.log(likelihoods + 1e-4).sum())

        grid = product(np.geomspace(0.5, 3, 13).tolist(), np.linspace(-2, 2, 17).tolist())
        temperature, shift = min(grid, key=compute_cost)
        return schema.replace_task(_NAME, temperature=round(temperature, 3), shift=shift)

    def _sample_examples(self) -> list[Example]:
        return Random(0).sample(self._examples, min(len(self._examples), _MAX_SAMPLE_TURN_COUNT))

    def _create_targets(self, examples: Sequence[Example]) -> Tensor:
        targets = np.zeros((len(examples), len(self._intents)), np.float32)
        for row, example in enumerate(examples):
            targets[row, example.targets[_NAME]] = 1
        return torch.as_tensor(targets)

    def _select_labelled_rows(self, batch: Batch) -> tuple[Tensor, Tensor]:
        rows = [row for row, example in enumerate(batch.examples) if _NAME in example.targets]
        return batch.outputs["multi_intents"][rows], self._create_targets(
            [batch.examples[row] for row in rows]
        )
