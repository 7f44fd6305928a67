"""Rearrange a batch's dialogues for the context GRU. The turns are already encoded, so this is cheap."""

from collections.abc import Sequence
from itertools import pairwise
from random import Random

import torch
from torch import Tensor, nn

from turnsense.nn.context import CONTEXT_SIZE
from turnsense.tasks.examples import Example
from turnsense.tasks.module import Batch

_TURN_DROP_PROBABILITY = 0.15


class ContextAugmenter(nn.Module):
    def __init__(self, intent_count: int, intent_role_indices: Sequence[int]) -> None:
        super().__init__()
        self._intent_role_indices = intent_role_indices
        # The latest context at each intent, and at out of scope.
        self.intent_contexts: Tensor = nn.Buffer(torch.zeros(intent_count + 1, CONTEXT_SIZE))

    def create_views(self, batch: Batch, random: Random) -> list[tuple[list[int], Tensor]]:
        """Return sequences of rows to read for their intents alone, each with its initial context."""
        examples, views = batch.examples, []
        for rows in batch.sequences[: batch.data_count]:
            changes = find_intent_changes(examples, rows)
            if not changes:
                continue
            with_gaps = [
                row
                for row in rows
                if row in changes or row + 1 in changes or random.random() > _TURN_DROP_PROBABILITY
            ]
            suffix = list(range(random.choice(changes), rows.stop))
            one_sided = [row for row in rows if examples[row].role in self._intent_role_indices]
            views += [
                (view, batch.sample_initial_context(random.random() < 0.6))
                for view in (with_gaps, suffix, one_sided)
            ]
            # The rest of this dialogue, after the start of another that has reached the same intent.
            labelled_rows = [row for row in rows[:-1] if "intent" in examples[row].targets]
            for row in random.sample(labelled_rows, min(len(labelled_rows), 2)):
                intent = examples[row].targets["intent"]
                if intent < len(self.intent_contexts) - 1 and self.intent_contexts[intent].any():
                    views.append((list(range(row + 1, rows.stop)), self.intent_contexts[intent].clone()))
        for rows in batch.sequences[batch.data_count :] if views else ():
            view, _ = random.choice(views)
            view.insert(random.randint(0, len(view)), rows[0])
        return [(view, initial_context) for view, initial_context in views if view]

    def store_contexts(self, batch: Batch, random: Random) -> None:
        shuffled = random.sample(range(len(batch.examples)), len(batch.examples))
        rows = {batch.examples[row].targets.get("intent"): row for row in shuffled}
        rows.pop(None, None)
        self.intent_contexts[list(rows)] = batch.features.contexts.detach()[list(rows.values())]


def find_repeated_intents(examples: Sequence[Example], rows: range) -> set[int]:
    """Return the `rows` whose intent equals that of the previous or the next labelled row."""
    labelled_rows = [row for row in rows if "intent" in examples[row].targets]
    return {
        row
        for pair in pairwise(labelled_rows)
        if examples[pair[0]].targets["intent"] == examples[pair[1]].targets["intent"]
        for row in pair
    }


def find_intent_changes(examples: Sequence[Example], rows: range) -> list[int]:
    """Return the `rows` whose intent differs from the last labelled one."""
    changes, last_intent = [], None
    for row in rows:
        if (intent := examples[row].targets.get("intent")) not in (None, last_intent):
            changes.append(row)
            last_intent = intent
    return changes
