import numpy as np
import pytest

from turnsense.tasks.slots.decoder import SlotDecoder
from turnsense.tasks.state import decoder as state_decoder
from turnsense.tasks.state.schema import StateSchema


class CopyFirstMentionGraph:
    """A state network that ignores negation: it copies each turn's first mention to its only slot."""

    input_shapes = {"mentions": ["count", 2]}

    def __init__(self, path):
        pass

    def __call__(self, mentions, mention_distances, **_):
        copy = np.zeros((len(mention_distances), 1, len(mentions)))
        copy[0, 0, mention_distances[0].argmin()] = 0.9
        return {"keep": np.full((1, 1), 0.1), "copy": copy}


@pytest.mark.parametrize(
    ("name", "lines", "expected"),
    [
        ("day", ["not [Monday](day), [Friday](day)"], "2025-03-14"),
        ("day", ["[Monday](day)", "sorry, I can't make [Monday](day)"], None),
        ("day", ["it broke on [Monday](day)"], "2025-03-10"),
        ("side", ["[rice](side) and [beans](side)", "[corn](side) too"], ["rice", "beans", "corn"]),
        ("amount", ["[six hundred](amount)", "and ten"], 610),
    ],
)
def test_rules_override_the_network(
    create_slot_schema, create_tagged_chunk, monkeypatch, tmp_path, name, lines, expected
):
    monkeypatch.setattr(state_decoder, "OnnxGraph", CopyFirstMentionGraph)
    schema = create_slot_schema(StateSchema([name]))
    decoders = [SlotDecoder(schema), state_decoder.StateDecoder(schema, tmp_path)]
    memories = [decoder.memory_type() for decoder in decoders]
    for index, line in enumerate(lines):
        chunk = create_tagged_chunk([line], first_index=index)
        chunk.outputs |= {"state_turns": np.ones((1, 2)), "state_tokens": np.ones((20, 2))}
        for decoder, memory in zip(decoders, memories, strict=True):
            decoder.annotate_turns(chunk, memory)
    detail = chunk.turns[0].state_details.get(name)
    assert (detail and detail.value) == expected
