"""A model of wrong labels, fitted by online expectation-maximisation during training.

A label is the true class, or with a probability `rate` any other class. Its loss is weighted by the posterior
probability that it is true. A network fits correct labels, so on clean data the rate decays to 0 and the
loss becomes the plain cross-entropy.
"""

import torch
from torch import Tensor, nn

from turnsense.nn.losses import IGNORED

_INITIAL_RATE, _MAX_RATE = 0.1, 0.5
_DECAY = 0.95  # of the running counts, for each batch
_MIN_BATCH_COUNT = 200  # before this, the rate reflects the network's errors more than the labels'
_MIN_NOISY_FRACTION = 0.02  # of all labels


class LabelNoiseModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.is_enabled = True
        # Running counts of labels: those that are wrong in expectation, those that are not trusted, and all.
        self.label_counts: Tensor = nn.Buffer(torch.tensor([_INITIAL_RATE, 1.0, 1.0]) * 100)
        self.batch_count: Tensor = nn.Buffer(torch.zeros((), dtype=torch.long))

    @property
    def is_noisy(self) -> bool:
        """Whether the estimated fraction of wrong labels is large enough to correct them."""
        fraction = self.label_counts[0] / self.label_counts[2]
        return bool(self.batch_count >= _MIN_BATCH_COUNT and fraction >= _MIN_NOISY_FRACTION)

    @torch.no_grad()
    def forward(self, logits: Tensor, targets: Tensor, is_trusted: Tensor | None = None) -> Tensor:
        """Return the probability [rows] that each of `targets` is true, and in training update the rate.

        It is 1 for a target that is `IGNORED` or for which `is_trusted` is true.
        """
        is_labelled = targets != IGNORED
        is_uncertain = is_labelled if is_trusted is None else is_labelled & ~is_trusted
        if not (self.is_enabled and is_uncertain.any()):
            return torch.ones(len(targets))
        rate = (self.label_counts[0] / self.label_counts[1]).clamp(1e-6, _MAX_RATE)
        probabilities = logits.softmax(1).gather(1, targets.clamp(min=0)[:, None])[:, 0]
        true_likelihoods = (1 - rate) * probabilities
        wrong_likelihoods = rate * (1 - probabilities) / max(logits.shape[1] - 1, 1)
        posteriors = torch.where(is_uncertain, true_likelihoods / (true_likelihoods + wrong_likelihoods), 1.0)
        if self.training and posteriors.isfinite().all():
            counts = torch.stack([(1 - posteriors).sum(), is_uncertain.sum(), is_labelled.sum()])
            self.label_counts = _DECAY * self.label_counts + counts
            self.batch_count += 1
        return posteriors


def get_noise_models(network: nn.Module) -> list[LabelNoiseModel]:
    return [module for module in network.modules() if isinstance(module, LabelNoiseModel)]
