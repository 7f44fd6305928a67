import numpy as np

from turnsense import Turn
from turnsense.dialogue import LabelDetail
from turnsense.tasks.classification.decoder import TURN_LOGITS_OUTPUT, TurnLabelDecoder
from turnsense.tasks.classification.schema import TurnField, TurnLabelSchema
from turnsense.tasks.protocols import EmptyMemory


def test_decoder_writes_each_field_for_its_roles_and_keeps_other_fields(create_chunk):
    fields = [TurnField("angry", [False, True], [0]), TurnField("step", ["verify"], [1])]
    turns = [Turn("No!", labels={"step": "verify", "source": "web"}), Turn("Sorry"), Turn(" ")]
    logits = np.log([[1, 8, 1, 1, 1], [1, 1, 1, 1, 3], [1, 8, 1, 1, 1]])
    chunk = create_chunk(turns, [], **{TURN_LOGITS_OUTPUT: logits})
    chunk.role_indices = [0, 1, 0]
    TurnLabelDecoder(TurnLabelSchema(fields)).annotate_turns(chunk, EmptyMemory())
    assert [turn.labels for turn in turns] == [
        {"source": "web", "angry": True},
        {"step": None},
        {"angry": None},
    ]
    assert [turn.label_details for turn in turns[:2]] == [
        {"angry": LabelDetail(0.8)},
        {"step": LabelDetail(0.75)},
    ]
