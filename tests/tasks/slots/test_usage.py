from turnsense import Dialogue, Slot, Turn
from turnsense.tasks.slots import SlotsTask


def create_turn(speaker, text, **values):
    slots = [
        Slot(name, text.index(value), text.index(value) + len(value))
        for name, texts in values.items()
        for value in texts
    ]
    return Turn(text, speaker, slots=slots, **({"intent": "order"} if speaker == "user" else {}))


def test_schema_records_lists_offers_and_edge_tokens():
    turns = [
        create_turn(
            "user", "rice and beans from Oslo to Rome", side=["rice", "beans"], city=["Oslo", "Rome"]
        ),
        create_turn("agent", "Yum! costs $9", shop_name=["Yum!"], price=["$9"]),
    ]
    schema = SlotsTask().build_schema([Dialogue(turns)], [], None)
    assert schema.list_slots == ["side"]
    assert schema.offered_slots == ["city", "shop_name", "side"]
    assert schema.edge_tokens == {"shop_name": ["!"]}
