"""Liu and Lane's attention BiRNN, and the cell over intents that Mensio et al. put on top of it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from turnsense.nn.losses import IGNORED
from turnsense.recipes.recurrent import BiLSTM, get_token_mask

# A cell's outputs lie between -1 and 1. Without a gain the loss stays high on correct answers too, and drives
# the gates so far that they stop learning. It changes no choice between intents.
_GAIN = 4.0


class Attention(nn.Module):
    """Additive attention: queries [rows, n, width] read states [rows, tokens, width]."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        attention_size = max(hidden_size // 8, 8)
        self.query, self.key = (
            nn.Linear(hidden_size, attention_size),
            nn.Linear(hidden_size, attention_size, bias=False),
        )
        self.score = nn.Linear(attention_size, 1, bias=False)

    def forward(self, queries: Tensor, states: Tensor, is_token: Tensor) -> Tensor:
        scores = self.score((self.query(queries)[:, :, None] + self.key(states)[:, None]).tanh())[..., 0]
        attended: Tensor = scores.masked_fill(~is_token[:, None], -1e4).softmax(2) @ states
        return attended


class IntentCell(nn.Module):
    """One step of a cell as wide as the intents, whose state is the previous intent as a one-hot vector."""

    def __init__(self, cell_type: str, intents: int) -> None:
        super().__init__()
        self.cell = {"lstm": nn.LSTM, "gru": nn.GRU}[cell_type](intents, intents)
        # It starts as an even mix of the previous intent and the sentence's scores. From a random start,
        # its few weights take thousands of steps to find that.
        for weights in self.cell.parameters():
            nn.init.zeros_(weights)
        nn.init.eye_(self.cell.get_parameter("weight_ih_l0")[2 * intents : 3 * intents])

    def forward(self, scores: Tensor, previous: Tensor) -> Tensor:
        state = (previous[None, :, None] == torch.arange(self.cell.hidden_size)).float()
        outputs: Tensor = self.cell(
            scores[None], (state, state) if isinstance(self.cell, nn.LSTM) else state
        )[0]
        return _GAIN * outputs[0]


class IntentNetwork(nn.Module):
    """`forward` gives a sentence's intent scores [rows, intents] and, if it has any, its tokens' tags."""

    def __init__(self, cell: IntentCell | None = None) -> None:
        super().__init__()
        self.cell = cell

    def apply_intent_cell(self, scores: Tensor, previous: Tensor) -> Tensor:
        return self.cell(scores, previous) if self.cell else scores

    def compute_loss(
        self, ids: Tensor, lengths: Tensor, previous: Tensor, intents: Tensor, tags: Tensor
    ) -> Tensor:
        scores, tag_scores = self(ids, lengths)
        loss = functional.cross_entropy(self.apply_intent_cell(scores, previous), intents)
        if tag_scores is None:
            return loss
        total = functional.cross_entropy(tag_scores.flatten(0, 1), tags.flatten(), reduction="sum")
        return loss + total / (tags != IGNORED).sum().clamp(min=1)


class AttentionRNN(IntentNetwork):
    def __init__(self, vectors: Tensor, hidden_size: int, intents: int, slot_types: int, cell: str) -> None:
        super().__init__(None if cell == "none" else IntentCell(cell, intents))
        self.words = nn.Embedding.from_pretrained(vectors)
        self.dropout = nn.Dropout(0.25)
        self.recurrent = BiLSTM(vectors.shape[1], hidden_size)
        self.intent_attention, self.intents = Attention(2 * hidden_size), nn.Linear(2 * hidden_size, intents)
        self.tag_attention = Attention(2 * hidden_size)
        self.tags = nn.Linear(4 * hidden_size, 1 + 2 * slot_types) if slot_types else None

    def forward(self, ids: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor | None]:
        """The tags are outside, then the begin and the inside of each slot type."""
        states, final = self.recurrent(self.words(ids), lengths)
        is_token = get_token_mask(ids, lengths)
        scores = self.intents(self.dropout(self.intent_attention(final[:, None], states, is_token)[:, 0]))
        if not self.tags:
            return scores, None
        return scores, self.tags(torch.cat([states, self.tag_attention(states, states, is_token)], 2))
