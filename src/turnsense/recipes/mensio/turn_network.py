"""Tag as Mensio et al. do: from a turn, the agent's words before it and the previous intent."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from turnsense.backend.graph import Array, OnnxGraph
from turnsense.backend.text_encoder import EncodedText
from turnsense.recipes.options import MensioOptions
from turnsense.schema import Schema
from turnsense.text.tokens import split_into_windows

NO_INTENT = -1  # the previous intent of a conversation's first turn
_MAX_AGENT_TOKEN_COUNT = 64


def append_agent_turn(agent_ids: list[int], ids: list[int], options: MensioOptions) -> list[int]:
    """Return the tokens that precede the next user turn, after the agent's turn of `ids`."""
    return (agent_ids + ids)[-_MAX_AGENT_TOKEN_COUNT:] if options.agent_words and not options.crf else []


class MensioTurnNetwork:
    """A conversation's context is its previous intent, then the agent's tokens since."""

    def __init__(self, schema: Schema, model_directory: Path, options: MensioOptions) -> None:
        self._graph = OnnxGraph(model_directory / "turns.onnx")
        self._roles, self._intent_count = schema.roles, len(schema.tasks["intent"].intents)
        self._type_count = len(schema.tasks["slots"].slot_types) if "slots" in schema.tasks else 0
        self._options = options

    def __call__(
        self, context: Array | None, encoded: Sequence[EncodedText], roles: list[int]
    ) -> dict[str, Array]:
        previous, *agent_ids = [NO_INTENT] if context is None else context.tolist()
        ends = np.cumsum([len(tokens.ids) for tokens, _ in encoded]).tolist()
        outputs = {"intents": np.zeros((len(roles), self._intent_count + 1), np.float32)}
        if self._type_count:
            outputs["tags"] = np.zeros((ends[-1], 3), np.float32)
            outputs["types"] = np.zeros((ends[-1], self._type_count), np.float32)
        for row, ((tokens, _), role) in enumerate(zip(encoded, roles, strict=True)):
            if "intent" not in self._roles[role].tasks:
                agent_ids = append_agent_turn(agent_ids, tokens.ids, self._options)
                continue
            start = ends[row] - len(tokens.ids)
            for ids, output_slice in split_into_windows(tokens.ids):
                window_outputs = self._graph(
                    ids=np.array(agent_ids + ids, np.int64), previous=np.array(previous, np.int64)
                )
                size = output_slice.stop - output_slice.start
                outputs["intents"][row] += window_outputs["intents"] * (size / len(tokens.ids))
                for name in outputs.keys() - {"intents"}:
                    outputs[name][start : start + size] = window_outputs[name][len(agent_ids) :][output_slice]
                start += size
            if len(tokens.ids) > 2:  # an empty turn leaves the intent as it was
                previous = int(outputs["intents"][row].argmax())
            agent_ids = []
        return outputs | {"contexts": np.array([[previous, *agent_ids]], np.int64)}
