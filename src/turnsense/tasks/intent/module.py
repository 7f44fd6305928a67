"""Training of the intent head."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from turnsense.backend.graph import Array
from turnsense.dialogue import OUT_OF_SCOPE, split_name_words
from turnsense.nn.backbone import BackboneOutput
from turnsense.nn.context import CONTEXT_SIZE
from turnsense.nn.label_noise import LabelNoiseModel
from turnsense.nn.losses import IGNORED, compute_mean_loss
from turnsense.nn.packed_batch import embed_centroids, embed_texts
from turnsense.schema import Schema
from turnsense.tasks.examples import DialogueSegment, Example, get_target_names
from turnsense.tasks.intent.calibration import (
    estimate_out_of_scope_fraction,
    fit_calibration,
    fit_traffic_shift,
)
from turnsense.tasks.intent.context_augmenter import (
    ContextAugmenter,
    find_intent_changes,
    find_repeated_intents,
)
from turnsense.tasks.intent.head import IntentHead
from turnsense.tasks.intent.negative_sampler import OutOfScopeSampler
from turnsense.tasks.intent.replay import (
    MAX_REPLAY_DIALOGUE_LENGTH,
    MAX_REPLAY_TURN_COUNT,
    OUT_OF_SCOPE_TARGET,
    ReplayBuffer,
    ReplayDialogue,
    select_replay_indices,
)
from turnsense.tasks.intent.schema import IntentSchema
from turnsense.tasks.module import Batch, CalibrationInputs, ModuleInputs, TaskModule
from turnsense.tasks.priors import add_pair_counts

_NEGATIVE_RATE = 0.1  # out-of-scope turns added for each turn with an intent
_ONE_SIDED_PROBABILITY = 0.05
_MAX_SAMPLE_TURN_COUNT = 2000
_MIN_LABEL_POSTERIOR = 0.5  # below it, a label is treated as wrong
_REPLAY_BATCH_TURN_COUNT = 128
# The assumed fraction of traffic that is out of scope. In a dialogue, most turns continue the last one.
_OUT_OF_SCOPE_FRACTION, _CONTEXTUAL_OUT_OF_SCOPE_FRACTION = 0.1, 0.01
_MIN_OUT_OF_SCOPE_COUNT = 30  # validation turns; with fewer, the bundled sentences are added
_MIN_TRAFFIC_TURN_COUNT = 100
_BUNDLED_NEGATIVE_SHIFT = 2.0  # real out-of-scope turns are closer to the prototypes than bundled ones


def get_intent_labels(schema: Schema) -> list[str]:
    """Return the label of each column of `get_intent_probabilities`."""
    intent_schema = schema.find_task(IntentSchema)
    return [*(intent_schema.intents if intent_schema else ()), OUT_OF_SCOPE]


def get_intent_probabilities(features: BackboneOutput, outputs: dict[str, Tensor]) -> Tensor:
    """Return [turns, intents + 1] without gradients. A model without intents has one column of ones."""
    if "intents" in outputs:
        return outputs["intents"].detach().softmax(1)
    return torch.ones_like(features.contexts[:, :1])


def _get_targets(batch: Batch) -> Tensor:
    return torch.tensor([example.targets.get("intent", IGNORED) for example in batch.examples])


class IntentModule(TaskModule):
    def __init__(self, inputs: ModuleInputs) -> None:
        super().__init__(inputs)
        self._schema: IntentSchema = inputs.schema.tasks["intent"]
        self._role_indices = inputs.schema.get_role_indices("intent")
        self._out_of_scope_index = len(self._schema.intents)
        self.head = IntentHead(self._schema.intents, inputs.hidden_size, inputs.schema.contextual)
        self.context_augmenter = ContextAugmenter(len(self._schema.intents), self._role_indices)
        self.replay_buffer = ReplayBuffer(inputs.hidden_size)
        self.label_noise = LabelNoiseModel()
        self._corrected_count = 0

    def prepare_training(self) -> None:
        encoder, tokenizer = self.inputs.backbone.encoder, self.inputs.tokenizer
        self._replayed = self.replay_buffer.read_dialogues() if self.inputs.is_partial else []
        examples = [example for segment in self.inputs.segments for example in segment]
        texts = [example.text[:2000] for example in examples if self._is_in_scope(example)]
        texts = Random(0).sample(texts, min(len(texts), _MAX_SAMPLE_TURN_COUNT))
        vectors = [embed_texts(encoder, tokenizer, texts or self._schema.intents)]
        vectors += [
            functional.normalize(dialogue.vectors[torch.tensor(dialogue.targets) >= 0])
            for dialogue in self._replayed
        ]
        self._negative_sampler = OutOfScopeSampler(encoder, tokenizer, texts, torch.cat(vectors))

    def create_seed_segments(self) -> list[DialogueSegment]:
        """Return each intent's name as one more example of it."""
        texts = [" ".join(split_name_words(name)) for name in self._schema.intents]
        return [
            [Example(text, None, self._role_indices[0], {"intent": index})]
            for index, text in enumerate(texts)
            if text and not any(map(str.isdigit, text)) and self._is_trained(index)
        ]

    def initialise_weights(self) -> None:
        texts = defaultdict(list)
        for segment in (*self.inputs.segments, *self.create_seed_segments()):
            for row in find_intent_changes(segment, range(len(segment))):
                texts[segment[row].targets["intent"]].append(segment[row].text)
        groups = [texts[index] or [name] for index, name in enumerate(self._schema.intents)]
        self.head.prototypes.copy_(
            embed_centroids(self.inputs.backbone.encoder, self.inputs.tokenizer, groups)
        )

    def forward(self, features: BackboneOutput, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
        return {"intents": self.head(features.turn_vectors, features.contexts)}

    def augment_segment(self, segment: DialogueSegment, random: Random) -> DialogueSegment:
        """Sometimes keep only the user's turns, which is all that some clients send."""
        if random.random() < _ONE_SIDED_PROBABILITY and "findings" not in get_target_names(segment):
            return [example for example in segment if example.role in self._role_indices] or segment
        return segment

    def sample_negatives(self, segments: Sequence[DialogueSegment], random: Random) -> list[DialogueSegment]:
        labelled_count = sum("intent" in example.targets for segment in segments for example in segment)
        return [
            self._create_negative(
                self._negative_sampler.sample_text(random), random.choice(self._role_indices)
            )
            for _ in range(int(_NEGATIVE_RATE * labelled_count + random.random()))
        ]

    def compute_loss(self, batch: Batch, random: Random) -> Tensor:
        weights = self._compute_label_posteriors(batch)
        loss = compute_mean_loss(batch.outputs["intents"], _get_targets(batch), 8, weights)
        if self.inputs.schema.contextual:
            # A wrong label would also make the next turn a false change of intent.
            examples = [
                example if weight >= _MIN_LABEL_POSTERIOR else replace(example, targets={})
                for example, weight in zip(batch.examples, weights.tolist(), strict=True)
            ]
            loss = loss + self._compute_context_loss(replace(batch, examples=examples), random)
        if self._replayed:
            # Each intent keeps an equal weight, whether it comes from the batch or from the replay.
            new_fraction = max(len(self._trained_intents) / len(self._schema.intents), 0.2)
            loss = new_fraction * loss + self._compute_replay_loss(random)
        return loss

    def find_corrections(self, batch: Batch) -> Iterator[tuple[int, Any]]:
        rows = (self._compute_label_posteriors(batch) < _MIN_LABEL_POSTERIOR).nonzero()[:, 0]
        return zip(rows.tolist(), batch.outputs["intents"][rows].argmax(1).tolist(), strict=True)

    def apply_corrections(self, corrections: Sequence[tuple[Example, Any]]) -> None:
        for example, intent in corrections:
            example.targets["intent"] = intent
        self._corrected_count += len(corrections)

    def fit_statistics(self, schema: Schema, segments: Sequence[DialogueSegment]) -> Schema:
        if not schema.contextual:
            self._update_replay_buffer(segments)
            example_count = sum(self._is_in_scope(example) for segment in segments for example in segment)
            targets = self.replay_buffer.labels[:, 2]
            # The cost of a turn grows with the examples, and the gain shrinks.
            is_used = (targets >= 0) & (example_count <= MAX_REPLAY_TURN_COUNT)
            self.head.fit_kernel_ridge(self.replay_buffer.vectors[is_used].float(), targets[is_used])
            return schema
        transitions = [
            pair
            for segment in segments
            for pair in pairwise(
                example.targets["intent"] for example in segment if self._is_in_scope(example)
            )
        ]
        base_counts = self._schema.transition_counts if self.inputs.is_partial else []
        return schema.replace_task("intent", transition_counts=add_pair_counts(base_counts, transitions))

    def prepare_saving(self, segments: Sequence[DialogueSegment]) -> None:
        if self.inputs.schema.contextual:  # otherwise `fit_statistics` has filled the buffer
            self._update_replay_buffer(segments)

    def calibrate_schema(self, schema: Schema, inputs: CalibrationInputs) -> Schema:
        logits, targets = self._collect_logits(inputs.run_network(inputs.validation_segments))
        if self.inputs.is_partial or (targets == self._out_of_scope_index).all():
            return schema  # the validation turns do not represent the intents
        extra_shift = 0.0
        if (targets == self._out_of_scope_index).sum() < _MIN_OUT_OF_SCOPE_COUNT:
            extra_shift = 0.0 if schema.contextual else _BUNDLED_NEGATIVE_SHIFT
            texts = self._negative_sampler.validation_texts
            negatives = [self._create_negative(text, self._role_indices[0]) for text in texts]
            negative_logits, negative_targets = self._collect_logits(inputs.run_network(negatives))
            logits, targets = (
                np.concatenate([logits, negative_logits]),
                np.concatenate([targets, negative_targets]),
            )
        fraction = _CONTEXTUAL_OUT_OF_SCOPE_FRACTION if schema.contextual else _OUT_OF_SCOPE_FRACTION
        temperature, shift = fit_calibration(logits, targets, fraction, self._estimate_noise_rate())
        shift += extra_shift
        if len(traffic_logits := self._score_traffic(inputs)) >= _MIN_TRAFFIC_TURN_COUNT:
            in_scope_logits = logits[targets != self._out_of_scope_index]
            if fraction := estimate_out_of_scope_fraction(in_scope_logits, traffic_logits):
                shift = max(shift, fit_traffic_shift(traffic_logits, temperature, fraction))
        return schema.replace_task("intent", temperature=temperature, out_of_scope_shift=shift)

    def _compute_label_posteriors(self, batch: Batch) -> Tensor:
        """Return the probability that each row's intent is true. Two adjacent turns rarely share an error."""
        trusted_rows = {row for rows in batch.sequences[batch.data_count :] for row in rows}
        trusted_rows.update(*(find_repeated_intents(batch.examples, rows) for rows in batch.sequences))
        is_trusted = torch.tensor([row in trusted_rows for row in range(len(batch.examples))])
        posteriors: Tensor = self.label_noise(batch.outputs["intents"], _get_targets(batch), is_trusted)
        return posteriors

    def _estimate_noise_rate(self) -> float:
        """Return the fraction of the training intents that were wrong before correction."""
        label_count = sum(
            "intent" in example.targets for segment in self.inputs.segments for example in segment
        )
        return self._corrected_count / max(label_count, 1)

    def _score_traffic(self, inputs: CalibrationInputs) -> Array:
        """Return the logits of the unlabelled user turns. In a dialogue, few turns stand alone: use none."""
        roles = {*self._role_indices, len(self.inputs.schema.roles)}
        segments = [
            self._create_negative(example.text, self._role_indices[0])
            for segment in (() if self.inputs.schema.contextual else inputs.unlabelled_segments)
            for example in segment
            if example.role in roles
        ]
        return self._collect_logits(inputs.run_network(segments))[0]

    @cached_property
    def _trained_intents(self) -> set[int]:
        examples = (example for segment in self.inputs.segments for example in segment)
        return {example.targets["intent"] for example in examples if self._is_in_scope(example)}

    def _is_trained(self, intent: int) -> bool:
        return not self.inputs.is_partial or intent in self._trained_intents

    def _is_in_scope(self, example: Example) -> bool:
        return bool(example.targets.get("intent", self._out_of_scope_index) < self._out_of_scope_index)

    def _create_negative(self, text: str, role: int) -> DialogueSegment:
        return [Example(text, None, role, {"intent": self._out_of_scope_index})]

    def _compute_context_loss(self, batch: Batch, random: Random) -> Tensor:
        examples, features, targets = batch.examples, batch.features, _get_targets(batch)
        # The context GRU overfits small data sets, so add a context-free loss where the intent changes.
        changes = [row for rows in batch.sequences for row in find_intent_changes(examples, rows)]
        logits = self.head.score_without_context(features.turn_vectors[changes])
        loss = 0.5 * compute_mean_loss(logits, targets[changes], 4)
        # Another speaker's turn takes the intent that it answers, which conditions the slot head.
        answered = [IGNORED] * len(examples)
        for rows in batch.sequences:
            last_intent = IGNORED
            for row in rows:
                if examples[row].role in self._role_indices:
                    last_intent = examples[row].targets.get("intent", IGNORED)
                else:
                    answered[row] = last_intent
        loss = loss + 0.3 * compute_mean_loss(batch.outputs["intents"], answered, 8)
        if views := self.context_augmenter.create_views(batch, random):
            sequences = [view for view, _ in views]
            initial_contexts = torch.stack([context for _, context in views])
            contexts = self.inputs.backbone.context(features.context_inputs, sequences, initial_contexts)
            view_rows = torch.tensor([row for view in sequences for row in view])
            logits = self.head(features.turn_vectors.index_select(0, view_rows), contexts)
            loss = loss + compute_mean_loss(logits, targets[view_rows], 8)
        self.context_augmenter.store_contexts(batch, random)
        return loss

    def _compute_replay_loss(self, random: Random) -> Tensor:
        mean_length = sum(len(dialogue.roles) for dialogue in self._replayed) // len(self._replayed)
        dialogues = random.choices(self._replayed, k=_REPLAY_BATCH_TURN_COUNT // mean_length)
        vectors = torch.cat([dialogue.vectors for dialogue in dialogues])
        contexts = torch.zeros(len(vectors), CONTEXT_SIZE)
        if self.inputs.schema.contextual:
            roles = self.inputs.role_embedding(
                torch.tensor([role for dialogue in dialogues for role in dialogue.roles])
            )
            offsets = accumulate((len(dialogue.roles) for dialogue in dialogues), initial=0)
            sequences = [range(*pair) for pair in pairwise(offsets)]
            contexts = self.inputs.backbone.context(vectors + roles, sequences, contexts[: len(dialogues)])
        targets = torch.tensor([target for dialogue in dialogues for target in dialogue.targets])
        targets = targets.masked_fill(targets == OUT_OF_SCOPE_TARGET, self._out_of_scope_index)
        return compute_mean_loss(self.head(vectors, contexts), targets)

    def _update_replay_buffer(self, segments: Sequence[DialogueSegment]) -> None:
        segments = [segment[:MAX_REPLAY_DIALOGUE_LENGTH] for segment in segments]
        targets = [[example.targets.get("intent", IGNORED) for example in segment] for segment in segments]
        targets = [
            [OUT_OF_SCOPE_TARGET if target == self._out_of_scope_index else target for target in row]
            for row in targets
        ]
        indices = select_replay_indices(targets + [dialogue.targets for dialogue in self._replayed])
        new_indices = [index for index in indices if index < len(segments)]
        texts = [example.text[:2000] for index in new_indices for example in segments[index]]
        vectors = embed_texts(self.inputs.backbone.encoder, self.inputs.tokenizer, texts)
        parts = (vectors * self.inputs.hidden_size**0.5).split(
            [len(segments[index]) for index in new_indices]
        )
        dialogues = [
            ReplayDialogue(part, [example.role for example in segments[index]], targets[index])
            for index, part in zip(new_indices, parts, strict=True)
        ]
        dialogues += [self._replayed[index - len(segments)] for index in indices if index >= len(segments)]
        self.replay_buffer.write_dialogues(dialogues)

    def _collect_logits(self, batches: Iterable[Batch]) -> tuple[Array, Array]:
        """Return the logits and targets of the turns that have an intent."""
        logits, targets = [torch.zeros(0, self._out_of_scope_index + 1)], []
        for batch in batches:
            logits.append(
                batch.outputs["intents"][["intent" in example.targets for example in batch.examples]]
            )
            targets += [
                example.targets["intent"] for example in batch.examples if "intent" in example.targets
            ]
        return torch.cat(logits).cpu().numpy(), np.array(targets, np.int64)
