"""Write the fields of `labels` that a model predicts, and leave the other fields as they are."""

from collections.abc import Collection, Mapping

import numpy as np
from msgspec import Struct

from turnsense.dialogue import Dialogue, LabelDetail, Turn
from turnsense.tasks.chunk import TurnChunk
from turnsense.tasks.classification.fields import Value
from turnsense.tasks.classification.key_turns import centre_vectors, deserialise_classifier
from turnsense.tasks.classification.schema import DialogueLabelSchema, TurnLabelSchema
from turnsense.tasks.intent.decoder import compute_probabilities
from turnsense.tasks.protocols import Decoder, EmptyMemory

TURN_VECTORS_OUTPUT, TURN_LOGITS_OUTPUT = "unit_turn_vectors", "turn_label_logits"
# A repeated text must not replace the turn that first gave a maximum because of a rounding difference.
_MIN_IMPROVEMENT = 1e-4


class DialogueLabelMemory(Struct):
    """For each key turn of each field: the highest similarity so far, and the turn that has it."""

    maxima: np.ndarray | None = None
    turn_indices: np.ndarray | None = None


class DialogueLabelDecoder(Decoder[DialogueLabelMemory]):
    memory_type = DialogueLabelMemory

    def __init__(self, schema: DialogueLabelSchema) -> None:
        self._fields = [field for field in schema.fields if field.classifier]
        self._classifiers = [deserialise_classifier(field.classifier) for field in self._fields]
        self._key_vectors = [centre_vectors(item.key_vectors, item.mean_vector) for item in self._classifiers]
        self._key_offsets = np.cumsum([0, *map(len, self._key_vectors)])

    def annotate_turns(self, chunk: TurnChunk, memory: DialogueLabelMemory) -> None:
        rows = [row for row, text in enumerate(chunk.texts) if text.strip()]
        if not (rows and self._fields):
            return
        maxima, turn_indices = memory.maxima, memory.turn_indices
        if maxima is None or turn_indices is None:
            maxima = np.full(self._key_offsets[-1], -2, np.float32)
            turn_indices = np.zeros(len(maxima), np.int64)
        vectors = chunk.outputs[TURN_VECTORS_OUTPUT][rows]
        similarities = np.hstack(
            [
                centre_vectors(vectors, classifier.mean_vector) @ key_vectors.T
                for classifier, key_vectors in zip(self._classifiers, self._key_vectors, strict=True)
            ]
        )
        for row, row_similarities in zip(rows, similarities, strict=True):
            turn_indices = np.where(
                row_similarities > maxima + _MIN_IMPROVEMENT, chunk.first_index + row, turn_indices
            )
            maxima = np.maximum(maxima, row_similarities)
        memory.maxima, memory.turn_indices = maxima, turn_indices

    def annotate_dialogue(self, dialogue: Dialogue, memory: DialogueLabelMemory) -> None:
        predictions: dict[str, tuple[Value, LabelDetail]] = {}
        for index, (field, classifier) in enumerate(zip(self._fields, self._classifiers, strict=True)):
            if memory.maxima is None or memory.turn_indices is None:
                predictions[field.name] = None, LabelDetail(1.0, [])
                continue
            keys = slice(*self._key_offsets[index : index + 2])
            value_index, confidence, turns = classifier.predict_value(
                memory.maxima[keys], memory.turn_indices[keys]
            )
            value = None if value_index is None else field.values[value_index]
            predictions[field.name] = value, LabelDetail(round(confidence, 3), turns)
        _replace_labels(dialogue, predictions.keys(), predictions)


class TurnLabelDecoder(Decoder[EmptyMemory]):
    memory_type = EmptyMemory

    def __init__(self, schema: TurnLabelSchema) -> None:
        self._fields = schema.fields
        self._field_names = {field.name for field in schema.fields}
        self._column_offsets = np.cumsum([len(field.values) + 1 for field in schema.fields])[:-1]

    def annotate_turns(self, chunk: TurnChunk, memory: EmptyMemory) -> None:
        field_logits = np.split(chunk.outputs[TURN_LOGITS_OUTPUT], self._column_offsets, axis=1)
        predictions: list[dict[str, tuple[Value, LabelDetail]]] = [{} for _ in chunk.turns]
        for field, logits in zip(self._fields, field_logits, strict=True):
            values = [*field.values, None]
            for row, probabilities in enumerate(
                compute_probabilities(logits, field.temperature, field.null_shift)
            ):
                if chunk.role_indices[row] in field.role_indices:
                    index = int(probabilities.argmax())
                    prediction = values[index], LabelDetail(round(probabilities.item(index), 4))
                    predictions[row][field.name] = (
                        prediction if chunk.texts[row].strip() else (None, LabelDetail(1.0))
                    )
        for turn, turn_predictions in zip(chunk.turns, predictions, strict=True):
            _replace_labels(turn, self._field_names, turn_predictions)


def _replace_labels(
    record: Dialogue | Turn,
    field_names: Collection[str],
    predictions: Mapping[str, tuple[Value, LabelDetail]],
) -> None:
    """Replace `field_names` with `predictions`. The old dictionaries are shared with the input."""
    labels = {name: value for name, value in (record.labels or {}).items() if name not in field_names}
    details = {
        name: detail for name, detail in (record.label_details or {}).items() if name not in field_names
    }
    for name, (value, detail) in predictions.items():
        labels[name], details[name] = value, detail
    record.labels, record.label_details = labels or None, details or None
