from msgspec.structs import replace

from turnsense import Dialogue, Turn
from turnsense.labelling import suggestions


def test_inferred_training_roles_yield_to_labels(tiny_model, monkeypatch):
    def predict_agent(_, dialogue):
        return replace(dialogue, turns=[replace(turn, speaker_role="agent") for turn in dialogue.turns])

    monkeypatch.setattr(suggestions, "predict_labels", predict_agent)
    turns = [
        Turn("hi", "A"),
        Turn("hello", "B"),
        Turn("pay", "A", intent="pay"),
        Turn("hm", "C", speaker_role="user"),
    ]
    dialogue = suggestions.infer_missing_roles(tiny_model, Dialogue(turns))
    assert [turn.speaker_role for turn in dialogue.turns] == ["user", "agent", "user", "user"]
    assert turns[0].speaker_role is None
