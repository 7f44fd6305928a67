"""The outputs that classify a turn, and their calibration: the intent, several intents, and turn labels."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor
from torch.nn import functional

from turnsense.schema import Schema
from turnsense.tasks.classification.decoder import TURN_LOGITS_OUTPUT
from turnsense.tasks.classification.schema import TurnField
from turnsense.training.distillation.paired_batch import PairedBatch

_TEMPERATURE_FACTORS = np.geomspace(0.5, 4, 31).tolist()
_TEMPERATURE_PENALTY = 10.0  # with few held-out turns, it keeps the fit near the teacher's temperature


class Classifier(NamedTuple):
    task_name: str
    output_name: str
    columns: slice
    role_indices: list[int]
    temperature: float
    shift: float  # of the last logit, or of every logit if `is_multi_label`
    is_multi_label: bool = False

    def select_logits(self, outputs: dict[str, Tensor]) -> Tensor:
        return outputs[self.output_name][:, self.columns]

    def compute_loss(self, student_logits: Tensor, teacher_logits: Tensor, factor: float = 1.0) -> Tensor:
        """Return each turn's cross entropy. `factor` multiplies the student's temperature."""
        actual, expected = (
            self._calibrate_logits(student_logits / factor),
            self._calibrate_logits(teacher_logits),
        )
        if self.is_multi_label:
            return functional.binary_cross_entropy_with_logits(
                actual, expected.sigmoid(), reduction="none"
            ).sum(1)
        return functional.cross_entropy(actual, expected.softmax(1), reduction="none")

    def _calibrate_logits(self, logits: Tensor) -> Tensor:
        is_shifted = (torch.arange(logits.shape[1]) == logits.shape[1] - 1) | self.is_multi_label
        return logits / self.temperature + self.shift * is_shifted


def list_classifiers(schema: Schema) -> list[Classifier]:
    classifiers = []
    if task := schema.tasks.get("intent"):
        roles = schema.get_role_indices("intent")
        classifiers.append(
            Classifier("intent", "intents", slice(None), roles, task.temperature, task.out_of_scope_shift)
        )
    if task := schema.tasks.get("multi_intent"):
        roles = schema.get_role_indices("multi_intent")
        classifiers.append(
            Classifier(
                "multi_intent", "multi_intents", slice(None), roles, task.temperature, task.shift, True
            )
        )
    start = 0
    for field in schema.tasks["turn_labels"].fields if "turn_labels" in schema.tasks else ():
        columns = slice(start, start := start + len(field.values) + 1)
        classifiers.append(
            Classifier(
                "turn_labels",
                TURN_LOGITS_OUTPUT,
                columns,
                field.role_indices,
                field.temperature,
                field.null_shift,
            )
        )
    return classifiers


def calibrate_classifiers(schema: Schema, batches: Iterable[PairedBatch]) -> Schema:
    """Return `schema` with the temperatures at which the student best predicts the teacher on `batches`."""
    classifiers = list_classifiers(schema)
    costs = np.tile(_TEMPERATURE_PENALTY * np.log(_TEMPERATURE_FACTORS) ** 2, (len(classifiers), 1))
    for batch in batches:
        for row, classifier in enumerate(classifiers):
            has_label = batch.select_role_rows(classifier.role_indices)
            student, teacher = (
                classifier.select_logits(side.outputs)[has_label] for side in (batch.student, batch.teacher)
            )
            costs[row] += [
                float(classifier.compute_loss(student, teacher, factor).sum())
                for factor in _TEMPERATURE_FACTORS
            ]
    fields: list[TurnField] = []
    for classifier, index in zip(classifiers, costs.argmin(axis=1), strict=True):
        temperature = round(classifier.temperature * _TEMPERATURE_FACTORS[index], 3)
        if classifier.task_name == "turn_labels":
            fields.append(replace(schema.tasks["turn_labels"].fields[len(fields)], temperature=temperature))
        else:
            schema = schema.replace_task(classifier.task_name, temperature=temperature)
    return schema.replace_task("turn_labels", fields=fields) if fields else schema
