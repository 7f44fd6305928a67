"""Training of the two classification tasks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from random import Random

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor, nn
from torch.nn import functional

from turnsense.backend.graph import Array
from turnsense.chunks import split_into_chunks
from turnsense.nn.backbone import BackboneOutput, pool_tokens
from turnsense.nn.losses import IGNORED, compute_mean_loss
from turnsense.nn.packed_batch import embed_centroids, encode_fragments
from turnsense.schema import Schema
from turnsense.tasks.classification.decoder import TURN_LOGITS_OUTPUT, TURN_VECTORS_OUTPUT
from turnsense.tasks.classification.fields import format_value
from turnsense.tasks.classification.key_turn_fitting import NULL_INDEX, fit_classifier, rank_within_groups
from turnsense.tasks.classification.key_turns import deserialise_classifier, serialise_classifier
from turnsense.tasks.classification.schema import DialogueField, TurnField
from turnsense.tasks.examples import DialogueSegment, Example, get_fragments
from turnsense.tasks.intent.calibration import fit_calibration
from turnsense.tasks.intent.head import IntentHead
from turnsense.tasks.module import Batch, CalibrationInputs, ModuleInputs, TaskModule
from turnsense.text.transcript import Fragment, blank_markers

_MAX_FITTED_TURN_COUNT = 40_000  # for each dialogue-level field
_MIN_DIALOGUES_PER_VALUE = 5  # that are fitted even beyond that limit
_MAX_TEXT_LENGTH = 2000
_EMBEDDING_BATCH_LENGTH = 2500  # characters
_PROBE = Fragment("Is the encoder unchanged?")
_UNKNOWN_TURN_FRACTION = 0.02  # the assumed fraction of turns whose value is not in the training data
_DISABLED_LOGIT = -100.0


class DialogueLabelModule(TaskModule):
    """Has no parameters: each field's classifier is fitted in closed form on the final encoder."""

    needs_gradient_steps = False

    def __init__(self, inputs: ModuleInputs) -> None:
        super().__init__(inputs)
        self._fields: list[DialogueField] = inputs.schema.tasks["dialogue_labels"].fields
        self._embeddings: dict[Fragment, Array] = {}

    def forward(self, features: BackboneOutput, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
        return {TURN_VECTORS_OUTPUT: functional.normalize(features.turn_vectors, dim=-1)}

    def compute_loss(self, batch: Batch, random: Random) -> Tensor:
        return torch.zeros(())

    def fit_statistics(self, schema: Schema, segments: Sequence[DialogueSegment]) -> Schema:
        (probe_vector,) = self._encode_fragments([_PROBE])
        if not np.array_equal(self._embeddings.get(_PROBE, ()), probe_vector):
            self._embeddings = {_PROBE: probe_vector}
        fields = [self._fit_field(field, segments) for field in self._fields]
        return schema.replace_task("dialogue_labels", fields=fields)

    def _fit_field(self, field: DialogueField, segments: Sequence[DialogueSegment]) -> DialogueField:
        dialogues, value_indices = [], []
        for segment, index in _sample_dialogues(segments, field.name):
            fragments = [
                Fragment(text[:_MAX_TEXT_LENGTH], prefix)
                for text, prefix in get_fragments([segment])
                if blank_markers(text).strip()
            ]
            if fragments:
                dialogues.append(fragments)
                value_indices.append(NULL_INDEX if index == len(field.values) else index)
        if not value_indices:
            return field
        vectors = self._embed_dialogues(dialogues)
        if self.inputs.is_partial and field.classifier:
            # The base model's key turns stand in for the dialogues that they came from.
            base = deserialise_classifier(field.classifier)
            for dialogue_index, key in zip(*np.unique(base.key_dialogues, return_index=True), strict=True):
                vectors.append(base.key_vectors[base.key_dialogues == dialogue_index])
                value_indices.append(int(base.column_values[base.key_columns[key]]))
        return replace(field, classifier=serialise_classifier(fit_classifier(vectors, value_indices)))

    def _embed_dialogues(self, dialogues: Sequence[Sequence[Fragment]]) -> list[Array]:
        """Return each dialogue's unit vectors [turns, hidden_size]. A fragment is encoded only once."""
        distinct = dict.fromkeys(fragment for fragments in dialogues for fragment in fragments)
        missing = sorted(
            (fragment for fragment in distinct if fragment not in self._embeddings), key=_measure_fragment
        )
        for batch in split_into_chunks(missing, _measure_fragment, _EMBEDDING_BATCH_LENGTH):
            self._embeddings.update(zip(batch, self._encode_fragments(batch), strict=True))
        return [np.array([self._embeddings[fragment] for fragment in fragments]) for fragments in dialogues]

    def _encode_fragments(self, fragments: Sequence[Fragment]) -> Array:
        packed = encode_fragments(self.inputs.backbone.encoder, self.inputs.tokenizer, fragments)
        turn_vectors, _ = pool_tokens(packed.vectors, packed.tokens[2], len(fragments))
        return functional.normalize(turn_vectors, dim=-1).cpu().numpy()


def _measure_fragment(fragment: Fragment) -> int:
    return 10 + len(fragment.text) + len(fragment.prefix)


def _sample_dialogues(
    segments: Sequence[DialogueSegment], field_name: str
) -> list[tuple[DialogueSegment, int]]:
    """Return random dialogues with their value index for `field_name`, up to `_MAX_FITTED_TURN_COUNT`."""
    targets = ((segment, segment[0].targets.get("dialogue_labels", {})) for segment in segments if segment)
    labelled = [(segment, target[field_name]) for segment, target in targets if field_name in target]
    Random(0).shuffle(labelled)
    ranks = rank_within_groups([index for _, index in labelled])
    turn_counts = np.cumsum([len(segment) for segment, _ in labelled])
    is_sampled = (turn_counts <= _MAX_FITTED_TURN_COUNT) | (ranks < _MIN_DIALOGUES_PER_VALUE)
    return [labelled[index] for index in np.flatnonzero(is_sampled)]


class TurnLabelModule(TaskModule):
    """One prototype head for each field, as for intents. Its out-of-scope column stands for None."""

    def __init__(self, inputs: ModuleInputs) -> None:
        super().__init__(inputs)
        self._fields: list[TurnField] = inputs.schema.tasks["turn_labels"].fields
        self._heads = [
            IntentHead(list(map(format_value, field.values)), inputs.hidden_size, inputs.schema.contextual)
            for field in self._fields
        ]
        self.heads = nn.ModuleList(self._heads)

    def initialise_weights(self) -> None:
        examples = [example for segment in self.inputs.segments for example in segment]
        Random(0).shuffle(examples)
        for field, head in zip(self._fields, self._heads, strict=True):
            texts = defaultdict(list)
            for example, target in zip(examples, _get_targets(examples, field), strict=True):
                texts[target].append(example.text[:_MAX_TEXT_LENGTH])
            groups = [texts[index] or [format_value(value)] for index, value in enumerate(field.values)]
            head.prototypes.copy_(
                embed_centroids(self.inputs.backbone.encoder, self.inputs.tokenizer, groups)
            )

    def forward(self, features: BackboneOutput, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
        logits = [head(features.turn_vectors, features.contexts) for head in self._heads]
        return {TURN_LOGITS_OUTPUT: torch.cat(logits, 1)}

    def compute_loss(self, batch: Batch, random: Random) -> Tensor:
        losses = [
            compute_mean_loss(logits, _get_targets(batch.examples, field), 8)
            for field, logits in zip(self._fields, self._split_logits(batch), strict=True)
        ]
        return torch.stack(losses).sum()

    def fit_statistics(self, schema: Schema, segments: Sequence[DialogueSegment]) -> Schema:
        examples = [example for segment in segments for example in segment]
        fields = []
        for field in schema.tasks["turn_labels"].fields:
            targets = _get_targets(examples, field)
            roles = {
                example.role for example, target in zip(examples, targets, strict=True) if target != IGNORED
            }
            has_null_examples = field.has_null_examples or len(field.values) in targets
            # Two values, such as yes and no, leave no third case unless the data shows one.
            is_exhaustive = len(field.values) == 2 and not has_null_examples
            null_shift = 0.0 if field.null_shift == _DISABLED_LOGIT else field.null_shift
            fields.append(
                replace(
                    field,
                    role_indices=sorted(roles.union(field.role_indices)),
                    has_null_examples=has_null_examples,
                    null_shift=_DISABLED_LOGIT if is_exhaustive else null_shift,
                )
            )
        return schema.replace_task("turn_labels", fields=fields)

    def calibrate_schema(self, schema: Schema, inputs: CalibrationInputs) -> Schema:
        if self.inputs.is_partial or not inputs.validation_segments:
            return schema  # the validation turns do not represent the values
        examples, batch_logits = [], []
        for batch in inputs.run_network(inputs.validation_segments):
            examples += batch.examples
            batch_logits.append(self._split_logits(batch))
        fields = [
            _calibrate_field(field, torch.cat(logits).cpu().numpy(), np.array(_get_targets(examples, field)))
            for field, *logits in zip(schema.tasks["turn_labels"].fields, *batch_logits, strict=True)
        ]
        return schema.replace_task("turn_labels", fields=fields)

    def _split_logits(self, batch: Batch) -> Sequence[Tensor]:
        sizes = [len(field.values) + 1 for field in self._fields]
        return torch.split(batch.outputs[TURN_LOGITS_OUTPUT], sizes, dim=1)


def _get_targets(examples: Iterable[Example], field: TurnField) -> list[int]:
    return [example.targets.get("turn_labels", {}).get(field.name, IGNORED) for example in examples]


def _calibrate_field(field: TurnField, logits: Array, targets: Array) -> TurnField:
    """Fit the temperature and the shift of None on the validation `logits` and `targets`."""
    logits, targets = logits[targets != IGNORED], targets[targets != IGNORED]
    null_index = len(field.values)
    null_fraction = float((targets == null_index).sum() / max(len(targets), 1))
    if (targets == null_index).all():
        return field
    if field.null_shift == _DISABLED_LOGIT:
        logits[:, null_index] = _DISABLED_LOGIT
        return replace(field, temperature=fit_calibration(logits, targets, 0.0)[0])
    if not field.has_null_examples:
        # A turn whose own value is masked stands in for a turn with an unknown value.
        masked_logits = np.where(np.eye(null_index + 1, dtype=bool)[targets], _DISABLED_LOGIT, logits)
        logits = np.concatenate([logits, masked_logits[targets != null_index]])
        targets = np.pad(targets, (0, len(logits) - len(targets)), constant_values=null_index)
        null_fraction = max(null_fraction, _UNKNOWN_TURN_FRACTION)
    temperature, null_shift = fit_calibration(logits, targets, null_fraction)
    return replace(field, temperature=temperature, null_shift=null_shift)
