"""The loss of findings on one batch."""

from collections.abc import Sequence
from random import Random

import numpy as np
import torch
from torch import Tensor

from turnsense.backend.graph import Array
from turnsense.dialogue import STATUSES
from turnsense.nn.device import create_autocast_context
from turnsense.nn.losses import IGNORED, compute_mean_loss
from turnsense.tasks.findings.decoder import (
    CONTEXT_TURN_COUNT,
    FEATURE_SIZE,
    compute_token_marks,
    encode_recent_concepts,
    iterate_windows,
)
from turnsense.tasks.findings.head import FindingHead
from turnsense.tasks.findings.schema import FindingsTarget
from turnsense.tasks.module import Batch
from turnsense.text.phrase_matcher import PhraseMatcher
from turnsense.text.tokens import get_token_span

_MATCHER_DROPOUT = 0.25  # of dialogues, so that the head also finds unlisted surface forms
_RECENT_CONCEPT_DROPOUT = 0.2  # when tagging, the model may have missed an earlier finding
_INITIAL_ODDS_WEIGHT = 0.4  # the fraction of the loss that is on the odds before reranking


def compute_finding_loss(
    head: FindingHead, matcher: PhraseMatcher[int], batch: Batch, random: Random
) -> Tensor:
    offsets, vectors = batch.packed.offsets, batch.outputs["finding_tokens"]
    marks, windows = [], []
    concepts = np.full(len(vectors), IGNORED)
    for rows in batch.sequences:
        has_matcher = random.random() >= _MATCHER_DROPOUT
        for row in rows:
            example, tokens = batch.examples[row], batch.packed.turns[row]
            marks.append(compute_token_marks(tokens, matcher.find(example.text) if has_matcher else []))
            for span in example.spans.get("findings", ()):
                first, stop = get_token_span(tokens, span.start, span.end)
                concepts[offsets[row] + first : offsets[row] + stop] = span.label
            if "findings" in example.targets:
                origin = offsets[max(row - CONTEXT_TURN_COUNT, rows.start)]
                for start, stop in iterate_windows(offsets[row] - origin, len(tokens.ids)):
                    windows.append((row, origin + start, origin + stop))
    loss = 0.3 * compute_mean_loss(vectors[:, FEATURE_SIZE:], concepts, 20)
    return loss + 3 * _compute_status_loss(head, batch, windows, np.concatenate(marks)) if windows else loss


def _compute_status_loss(
    head: FindingHead, batch: Batch, windows: Sequence[tuple[int, int, int]], marks: Array
) -> Tensor:
    """Each of `windows` is its turn's row, and its start and stop among all tokens."""
    concept_count = len(head.queries)
    targets = [example.targets.get("findings", FindingsTarget({}, [])) for example in batch.examples]
    rows, starts, stops = torch.tensor(windows).unbind(1)
    indices = starts[:, None] + torch.arange(-(-int((stops - starts).max()) // 16) * 16)
    is_token = indices < stops[:, None]
    indices = indices * is_token
    turn_indices = batch.features.turn_indices[indices]
    roles = torch.tensor([example.role for example in batch.examples])
    recent = np.array([encode_recent_concepts(target.recent_concepts, concept_count) for target in targets])
    vectors = batch.outputs["finding_tokens"].index_select(0, indices.flatten()).unflatten(0, indices.shape)
    with create_autocast_context():
        outputs = head(
            vectors,
            torch.as_tensor(marks)[indices],
            (rows[:, None] - turn_indices) * is_token,
            (roles[turn_indices] != roles[rows, None]).long(),
            batch.features.contexts.index_select(0, rows),
            torch.as_tensor(recent)[rows] * (torch.rand(concept_count) > _RECENT_CONCEPT_DROPOUT),
            is_token,
        )
    one_hot = np.zeros((len(targets), concept_count, len(STATUSES)), np.float32)
    for row, target in enumerate(targets):
        one_hot[row, list(target.statuses), list(target.statuses.values())] = 1
    expected = torch.as_tensor(one_hot)
    peaks = vectors[..., FEATURE_SIZE:].amax(2).masked_fill(~is_token, -torch.inf).amax(1)
    head.record_peaks(peaks[expected.any((1, 2))[rows]])

    def compute_cross_entropy(window_odds: Tensor) -> Tensor:
        odds = torch.zeros_like(expected).index_add(0, rows, window_odds)
        return odds.sum(2).log1p().sum() - ((odds + 1e-20).log() * expected).sum()

    loss = (1 - _INITIAL_ODDS_WEIGHT) * compute_cross_entropy(outputs.odds)
    return (loss + _INITIAL_ODDS_WEIGHT * compute_cross_entropy(outputs.initial_odds)) / max(len(windows), 8)
