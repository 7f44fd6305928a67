"""Objectives that need no labels.

The three from Kannan et al. (2018) are contrastive over the batch here, which is far cheaper than decoding.
"""

from collections.abc import Sequence
from random import Random

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from turnsense.nn.backbone import Backbone
from turnsense.nn.context import CONTEXT_SIZE
from turnsense.nn.packed_batch import encode_fragments
from turnsense.tasks.examples import DialogueSegment, flatten_batch, get_fragments

_LOGIT_SCALE = 20.0
_NEGATIVE_WORD_COUNT = 1000


class PretrainingLoss(nn.Module):
    def __init__(self, hidden_size: int, objectives: Sequence[str]) -> None:
        super().__init__()
        self._objectives = objectives
        self.next_turn = nn.Linear(CONTEXT_SIZE, hidden_size)
        self.neighbours = nn.Linear(hidden_size, 2 * hidden_size)
        self.bag_of_words = nn.Linear(hidden_size, hidden_size)
        self.masked_word = nn.Sequential(
            nn.Linear(hidden_size, hidden_size),
            nn.GELU(),
            nn.LayerNorm(hidden_size),
            nn.Linear(hidden_size, hidden_size),
        )

    def forward(
        self,
        backbone: Backbone,
        tokenizer: Tokenizer,
        role_embedding: nn.Embedding | None,
        segments: Sequence[DialogueSegment],
        _: Random,
    ) -> Tensor:
        examples, sequences = flatten_batch(segments)
        mask_probability = 0.15 if "masked-words" in self._objectives else 0.03
        packed = encode_fragments(backbone.encoder, tokenizer, get_fragments(segments), mask_probability)
        role_vectors = torch.zeros(len(examples), 1)
        if role_embedding is not None:
            role_vectors = role_embedding(torch.tensor([example.role for example in examples]))
        initial_contexts = (
            torch.zeros(len(sequences), CONTEXT_SIZE) if "next-turn" in self._objectives else None
        )
        features = backbone(packed.vectors, packed.tokens, role_vectors, sequences, initial_contexts)
        ids, turn_vectors = features.token_ids, features.turn_vectors
        previous_rows = torch.tensor([row for rows in sequences for row in rows[:-1]], dtype=torch.long)
        loss = torch.zeros(())
        if "next-turn" in self._objectives and len(previous_rows):
            loss = loss + _compute_contrastive_loss(
                self.next_turn(features.contexts.index_select(0, previous_rows)),
                turn_vectors,
                previous_rows + 1,
            )
        if "skip-turn" in self._objectives and len(previous_rows):
            next_vectors, previous_vectors = self.neighbours(turn_vectors).chunk(2, 1)
            loss = (
                loss
                + _compute_contrastive_loss(
                    next_vectors.index_select(0, previous_rows), turn_vectors, previous_rows + 1
                )
                / 2
            )
            loss = (
                loss
                + _compute_contrastive_loss(
                    previous_vectors.index_select(0, previous_rows + 1), turn_vectors, previous_rows
                )
                / 2
            )
        if {"autoencoder", "masked-words"} & set(self._objectives):
            negative_ids = torch.randint(backbone.encoder.config.vocabulary_size, (_NEGATIVE_WORD_COUNT,))
            candidate_ids, targets = torch.cat([ids, negative_ids]).unique(return_inverse=True)
            word_vectors, targets = backbone.encoder.words(candidate_ids), targets[: len(ids)]
            if "autoencoder" in self._objectives:
                counts = (features.turn_mask * (features.token_shapes > 0)) @ functional.one_hot(
                    targets, len(candidate_ids)
                ).float()
                loss = loss - (
                    (self.bag_of_words(turn_vectors) @ word_vectors.T).log_softmax(1) * counts
                ).sum() / counts.sum().clamp(min=1)
            if "masked-words" in self._objectives and packed.is_masked.any():
                logits = self.masked_word(packed.vectors[packed.is_masked]) @ word_vectors.T
                loss = loss + functional.cross_entropy(logits, targets[packed.is_masked])
        return loss


def _compute_contrastive_loss(predictions: Tensor, turn_vectors: Tensor, targets: Tensor) -> Tensor:
    similarity = functional.normalize(predictions, dim=1) @ functional.normalize(turn_vectors, dim=1).T
    return functional.cross_entropy(_LOGIT_SCALE * similarity, targets)
