"""The paper's samples: each user turn with the agent's words before it, its intent and the previous one."""

from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer

from turnsense.nn.losses import IGNORED
from turnsense.recipes.mensio.turn_network import NO_INTENT, append_agent_turn
from turnsense.recipes.options import MensioOptions
from turnsense.recipes.sequences import RaggedArray
from turnsense.schema import Schema
from turnsense.tasks.examples import DialogueSegment, Example
from turnsense.text.tokens import Tokens, get_token_span, split_into_windows, tokenise_texts


class Samples:
    """One sample for each labelled turn, in order. A long turn is truncated to its first window."""

    def __init__(
        self,
        dialogues: Sequence[DialogueSegment],
        tokenizer: Tokenizer,
        schema: Schema,
        options: MensioOptions,
    ) -> None:
        user_roles = schema.get_role_indices("intent")
        inputs, tags, intents, previous_intents = [], [], [], []
        for dialogue in dialogues:
            previous, agent_ids = NO_INTENT, list[int]()
            for turn, tokens in zip(
                dialogue, tokenise_texts(tokenizer, [example.text for example in dialogue]), strict=True
            ):
                if turn.role not in user_roles:
                    agent_ids = append_agent_turn(agent_ids, tokens.ids, options)
                    continue
                if "intent" in turn.targets:
                    ids, _ = next(split_into_windows(tokens.ids))
                    inputs.append(agent_ids + ids)
                    tags.append(
                        [IGNORED] * len(agent_ids) + _encode_tags(turn, tokens)[: len(ids) - 1] + [IGNORED]
                    )
                    intents.append(turn.targets["intent"])
                    previous_intents.append(previous)
                    previous = turn.targets["intent"]
                agent_ids = []
        self.inputs, self.tags = RaggedArray(inputs), RaggedArray(tags)
        self.intents, self.previous = np.array(intents, np.int64), np.array(previous_intents, np.int64)


def _encode_tags(turn: Example, tokens: Tokens) -> list[int]:
    tags = [IGNORED] + [0 if "slots" in turn.spans else IGNORED] * (len(tokens.ids) - 1)
    for span in turn.spans.get("slots", ()):
        first, stop = get_token_span(tokens, span.start, span.end)
        for index in range(first, stop):
            tags[index] = 1 + 2 * span.label + (index > first)
    return tags
