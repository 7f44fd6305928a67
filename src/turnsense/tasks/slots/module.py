"""The slot head and its training. Span boundaries are learned across all slots, and types apart from them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from turnsense.dialogue import split_name_words
from turnsense.nn.backbone import BackboneOutput
from turnsense.nn.label_embedding import LabelEmbedding
from turnsense.nn.label_noise import LabelNoiseModel
from turnsense.nn.losses import IGNORED, compute_mean_loss
from turnsense.nn.token_features import TOKEN_FEATURE_SIZE, TokenFeatures
from turnsense.schema import Schema
from turnsense.tasks.examples import DialogueSegment, Example, Span
from turnsense.tasks.intent.module import get_intent_labels, get_intent_probabilities
from turnsense.tasks.module import Batch, ModuleInputs, TaskModule
from turnsense.tasks.priors import add_pair_counts
from turnsense.tasks.slots import SlotsConfig
from turnsense.tasks.slots.correction import correct_spans, encode_tags
from turnsense.tasks.slots.entity_statistics import count_entities
from turnsense.tasks.slots.schema import SlotsSchema
from turnsense.tasks.slots.spans import TaggerOutput
from turnsense.tasks.slots.value_generator import ValueGenerator
from turnsense.tasks.text_edits import apply_edits
from turnsense.text.tokens import get_token_span


class SlotsModule(TaskModule):
    def __init__(self, inputs: ModuleInputs) -> None:
        super().__init__(inputs)
        self._schema: SlotsSchema = inputs.schema.tasks["slots"]
        label_words = {
            slot_type.label: split_name_words(f"{slot_type.name} {slot_type.role or ''}")
            for slot_type in self._schema.slot_types
        }
        self.token_features = TokenFeatures(inputs.hidden_size)
        self.tags = nn.Linear(TOKEN_FEATURE_SIZE, 3)
        self.types = LabelEmbedding(label_words, TOKEN_FEATURE_SIZE, 0.02)
        self.intent_weights = LabelEmbedding(label_words, get_intent_labels(inputs.schema), 0.0)
        self.label_noise = LabelNoiseModel()
        assert isinstance(inputs.config, SlotsConfig)
        self._swap_probability = inputs.config.swap_probability
        self._generators = _create_generators(inputs.schema, inputs.segments)

    def forward(self, features: BackboneOutput, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """`tags` [tokens, 3] has the logits of outside, begin and inside; `types` is [tokens, types]."""
        token_features = self.token_features(features)
        intent_logits = 5 * get_intent_probabilities(features, outputs) @ self.intent_weights().T
        types = token_features @ self.types().T + intent_logits.index_select(0, features.turn_indices)
        return {"token_features": token_features, "tags": self.tags(token_features), "types": types}

    def select_exported_outputs(self, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
        return {name: outputs[name].softmax(1) for name in ("tags", "types")}

    def compute_loss(self, batch: Batch, random: Random) -> Tensor:
        tags, types = np.full((2, len(batch.packed.vectors)), IGNORED)
        for example, tokens, offset in zip(
            batch.examples, batch.packed.turns, batch.packed.offsets, strict=False
        ):
            if "slots" in example.spans:
                tags[offset + 1 : offset + len(tokens.ids) - 1] = encode_tags(tokens, example.spans["slots"])[
                    1:-1
                ]
                for span in example.spans["slots"]:
                    first, stop = (offset + index for index in get_token_span(tokens, span.start, span.end))
                    types[first:stop] = span.label
        tag_loss = compute_mean_loss(batch.outputs["tags"], tags, 100)
        weights = self.label_noise(batch.outputs["types"], torch.as_tensor(types))
        return 4.5 * tag_loss + 1.5 * compute_mean_loss(batch.outputs["types"], types, 20, weights)

    def find_corrections(self, batch: Batch) -> Iterator[tuple[int, Any]]:
        tags, types = (
            scores.cpu().numpy() for scores in self.select_exported_outputs(batch.outputs).values()
        )
        for row, (example, tokens) in enumerate(zip(batch.examples, batch.packed.turns, strict=True)):
            if (labelled := example.spans.get("slots")) is not None:
                rows = slice(*batch.packed.offsets[row : row + 2])
                output = TaggerOutput(example.text, tokens, tags[rows], types[rows])
                if (spans := correct_spans(labelled, output, self._schema.whole_words)) != labelled:
                    yield row, spans

    def apply_corrections(self, corrections: Sequence[tuple[Example, Any]]) -> None:
        for example, spans in corrections:
            example.spans["slots"] = [Span(*span) for span in spans]
        self._generators = _create_generators(self.inputs.schema, self.inputs.segments)

    def augment_segment(self, segment: DialogueSegment, random: Random) -> DialogueSegment:
        """Sometimes replace each value, in every turn that has it, with another of its slot."""
        if random.random() >= self._swap_probability:
            return segment
        replacements: dict[str, str] = {}

        def create_edit(example: Example, span: Span) -> tuple[int, int, str]:
            generator = self._generators.get(self._schema.slot_types[span.label].name)
            value = generator.sample_value(random) if generator else example.text[span.start : span.end]
            return span.start, span.end, replacements.setdefault(span.key, value)

        return [
            apply_edits(example, [create_edit(example, span) for span in example.spans.get("slots", ())])
            for example in segment
        ]

    def fit_statistics(self, schema: Schema, segments: Sequence[DialogueSegment]) -> Schema:
        """Count the slots of any speaker under the latest in-scope intent, and their built-in entities."""
        out_of_scope_index = len(get_intent_labels(schema)) - 1
        pairs = []
        for segment in segments if schema.contextual else ():
            intent = None
            for example in segment:
                if example.targets.get("intent", out_of_scope_index) < out_of_scope_index:
                    intent = example.targets["intent"]
                if intent is not None:
                    pairs += [(intent, span.label) for span in example.spans.get("slots", ())]
        base_counts = self._schema.intent_counts if self.inputs.is_partial else []
        examples = [example for segment in segments for example in segment if "slots" in example.spans]
        entity_counts = count_entities(
            ((example.text, example.spans["slots"]) for example in examples),
            len(self._schema.slot_types),
            self._schema.entity_counts if self.inputs.is_partial else None,
        )
        return schema.replace_task(
            "slots", intent_counts=add_pair_counts(base_counts, pairs), entity_counts=entity_counts
        )


def _create_generators(schema: Schema, segments: Sequence[DialogueSegment]) -> dict[str, ValueGenerator]:
    """Return a generator for each slot name that has labels."""
    slot_types = schema.tasks["slots"].slot_types
    texts = defaultdict(list)
    for example in (example for segment in segments for example in segment):
        for span in example.spans.get("slots", ()):
            texts[slot_types[span.label].name].append(example.text[span.start : span.end])
    return {
        name: ValueGenerator(values, schema.lexicon.lookups.get(name, ()), schema.value_types.get(name))
        for name, values in texts.items()
    }
