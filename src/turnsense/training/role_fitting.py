"""Fit the role classifier on the frozen encoder, for a run that has no gradient steps."""

from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor
from torch.nn import functional

from turnsense.nn.packed_batch import embed_texts
from turnsense.tasks.examples import DialogueSegment
from turnsense.text.transcript import is_non_speech
from turnsense.training.network import MultiTaskNetwork

_MAX_TURN_COUNT, _MAX_TEXT_LENGTH = 600, 500
_L2_PENALTY = 20.0


def fit_role_classifier(network: MultiTaskNetwork, segments: Sequence[DialogueSegment]) -> None:
    """Set `network.role_classifier` to a logistic regression on a sample of the turns of `segments`."""
    role_count, classifier = len(network.role_names), network.role_classifier
    examples = [
        example
        for segment in segments
        for example in segment
        if example.role < role_count and not is_non_speech(example.text)
    ]
    if role_count == 1 or not examples:
        return
    examples = Random(0).sample(examples, min(len(examples), _MAX_TURN_COUNT))
    texts = [example.text[:_MAX_TEXT_LENGTH] for example in examples]
    vectors = embed_texts(network.backbone.encoder, network.tokenizer, texts) * classifier.in_features**0.5
    targets = torch.tensor([example.role for example in examples])
    optimiser = torch.optim.LBFGS(classifier.parameters(), max_iter=50, line_search_fn="strong_wolfe")

    def compute_loss() -> Tensor:
        optimiser.zero_grad()
        loss = functional.cross_entropy(classifier(vectors), targets, reduction="sum")
        loss = (loss + _L2_PENALTY * classifier.weight.square().sum()) / len(targets)
        torch.autograd.backward(loss)
        return loss

    optimiser.step(compute_loss)
