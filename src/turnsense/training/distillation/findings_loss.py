"""The distillation loss of the findings head."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from turnsense.schema import Schema
from turnsense.tasks.findings.decoder import (
    CONTEXT_TURN_COUNT,
    FEATURE_SIZE,
    build_concept_matcher,
    compute_token_marks,
    iterate_windows,
)
from turnsense.training.distillation.paired_batch import NetworkOutput, PairedBatch

_MATCH_SHIFT = 3.0  # weak matches count too, because the head can raise them to findings
_STATUS_WEIGHT = 3.0


class FindingsLoss:
    """Compares each token's match to the concepts, and each concept's status in each window."""

    def __init__(self, schema: Schema) -> None:
        self._concepts = schema.tasks["findings"].concepts
        self._matcher = build_concept_matcher(self._concepts)
        self._role_indices = schema.get_role_indices("findings")

    def __call__(self, batch: PairedBatch) -> Tensor:
        actual, expected = (
            side.outputs["finding_tokens"][:, FEATURE_SIZE:] + _MATCH_SHIFT
            for side in (batch.student, batch.teacher)
        )
        loss = functional.binary_cross_entropy_with_logits(actual, expected.sigmoid()) * len(self._concepts)
        offsets, has_findings = batch.packed.offsets, batch.select_role_rows(self._role_indices).tolist()
        windows = []
        for rows in batch.sequences:
            for row in (row for row in rows if has_findings[row]):
                origin = offsets[max(row - CONTEXT_TURN_COUNT, rows.start)]
                spans = iterate_windows(offsets[row] - origin, offsets[row + 1] - offsets[row])
                windows += [(row, origin + start, origin + stop) for start, stop in spans]
        return loss + _STATUS_WEIGHT * self._compute_status_loss(batch, windows) if windows else loss

    def _compute_status_loss(self, batch: PairedBatch, windows: list[tuple[int, int, int]]) -> Tensor:
        """Each of `windows` is its turn's row, and its start and stop among all tokens."""
        turns = zip(batch.packed.turns, batch.texts, strict=True)
        marks = np.concatenate(
            [compute_token_marks(tokens, self._matcher.find(text)) for tokens, text in turns]
        )
        rows, starts, stops = torch.tensor(windows).T[..., None]
        indices = starts + torch.arange(int((stops - starts).max()))
        is_token = indices < stops
        indices = indices * is_token
        turn_indices = batch.teacher.features.turn_indices[indices]

        def compute_odds(side: NetworkOutput) -> Tensor:
            odds: Tensor = side.network.get_submodule("tasks.findings.head")(
                functional.embedding(indices, side.outputs["finding_tokens"]),
                torch.as_tensor(marks)[indices],
                (rows - turn_indices) * is_token,
                (batch.roles[turn_indices] != batch.roles[rows]).long(),
                side.features.contexts[rows[:, 0]],
                torch.zeros(len(windows), len(self._concepts)),  # no earlier finding
                is_token,
            ).odds
            return odds

        actual, expected = compute_odds(batch.student), compute_odds(batch.teacher)
        probabilities = expected / (1 + expected.sum(2, keepdim=True))
        loss = actual.sum(2).log1p().sum() - (probabilities * (actual + 1e-20).log()).sum()
        return loss / max(len(windows), 8)
