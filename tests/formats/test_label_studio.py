import json
from xml.etree import ElementTree

import pytest

from turnsense.dialogue import Dialogue, Entity, Finding, Slot, Turn
from turnsense.errors import InputError
from turnsense.formats import read, write

DATA = {"dialogue": [{"author": "agent", "text": "Where?"}, {"author": "user", "text": "🙂🙂 fly to Oslo"}]}


def create_region(control, label, start=0, end=16, paragraph="1"):
    value = {"start": paragraph, "end": paragraph, "startOffset": start, "endOffset": end}
    return {"from_name": control, "type": "paragraphlabels", "value": value | {"paragraphlabels": [label]}}


def test_regions_become_labels_with_code_point_offsets(load_dialogues):
    result = [
        create_region("ner", "city", 12, 16),
        create_region("intent", "book"),
        create_region("findings", "fever: absent"),
    ]
    annotations = [{"result": result}, {"result": [], "was_cancelled": True}]
    agent, user = load_dialogues("a.json", [{"data": DATA, "annotations": annotations}])[0].turns
    assert (user.intent, user.slots, user.findings) == (
        "book",
        [Slot("city", 10, 14)],
        [Finding("fever", "absent")],
    )
    assert agent == Turn("Where?", "agent", slots=[], findings=[])


def test_unannotated_task_is_unlabelled(load_dialogues):
    tasks = [
        {"data": DATA, "annotations": [{"result": [create_region("ner", "city", 12, 16)]}]},
        {"data": DATA},
    ]
    assert [turn.slots for turn in load_dialogues("a.json", tasks)[1].turns] == [None, None]


@pytest.mark.parametrize(
    "invalid_region", [create_region("ner", "city", paragraph="2"), create_region("ner", "city", 12, 40)]
)
def test_out_of_range_region_is_reported(load_dialogues, invalid_region):
    with pytest.raises(InputError, match="item 2: "):
        load_dialogues(
            "a.json", [{"data": DATA}, {"data": DATA, "annotations": [{"result": [invalid_region]}]}]
        )


def test_predictions_are_written_for_review_and_corrections_are_read(tmp_path, load_dialogues):
    slots = [Slot("city", 10, 14, role="to"), Slot("verb", 3, 6)]
    turn = Turn(
        "🙂🙂 fly to Oslo", "user", intent="greet", confidence=0.4, slots=slots, state={"city": "Oslo"}
    )
    write([Dialogue([turn], "c1")], tmp_path / "tasks.json", format="label-studio")
    (task,) = json.loads((tmp_path / "tasks.json").read_bytes())
    assert "annotations" not in task
    _, city, _ = task["predictions"][0]["result"]
    assert (city["value"]["startOffset"], city["value"]["endOffset"]) == (12, 16)
    task["annotations"] = [{"result": [city, create_region("intent", "book", paragraph="0")]}]
    corrected = Turn(turn.text, "user", intent="book", slots=slots[:1], state={"city": "Oslo"})
    assert load_dialogues("export.json", [task | {"id": 99}]) == [Dialogue([corrected], "c1")]


def test_config_escapes_label_names(tmp_path):
    write([Dialogue([Turn("x", intent='<a href="b">')])], tmp_path / "config.xml")
    labels = ElementTree.parse(tmp_path / "config.xml").findall("ParagraphLabels[@name='intent']/Label")
    assert [label.get("value") for label in labels] == ["(out of scope)", '<a href="b">']


def create_choices(control, *choices, **region):
    return {"from_name": control, "type": "choices", "value": {"choices": list(choices), **region}}


@pytest.fixture
def load_task(load_dialogues):
    return lambda data, *results: load_dialogues(
        "a.json", [{"data": data, "annotations": [{"result": results}]}]
    )[0]


def test_other_model_predictions_are_not_labels(load_dialogues, caplog):
    prediction = {"model_version": "v1", "result": [create_region("intent", "book")]}
    (dialogue,) = load_dialogues("a.json", [{"data": DATA, "annotations": [], "predictions": [prediction]}])
    assert dialogue.turns[1] == Turn(DATA["dialogue"][1]["text"], "user")
    assert "read without labels: 1" in caplog.text


def test_own_predictions_keep_confidences_until_annotated(tmp_path, load_dialogues):
    turn = Turn("to Oslo", intent="book", confidence=0.9, slots=[Slot("city", 3, 7, confidence=0.8)])
    write([Dialogue([turn])], tmp_path / "tasks.json", format="label-studio")
    (task,) = json.loads((tmp_path / "tasks.json").read_bytes())
    assert load_dialogues("a.json", [task])[0].turns == [turn]
    (dialogue,) = load_dialogues("b.json", [task | {"annotations": task["predictions"]}])
    assert dialogue.turns == [Turn("to Oslo", intent="book", slots=[Slot("city", 3, 7)])]


@pytest.mark.parametrize("start", [19, 17, 15, 13])
def test_offsets_are_resolved_against_region_text(load_task, start):
    text = "🙂🙂 Rome?\r\nNo,\r\nRome it is"
    region = create_region("ner", "city", start - 2, start + 2, paragraph="0")
    region["value"]["text"] = "Rome"
    (turn,) = load_task({"dialogue": [{"text": text}]}, region).turns
    assert turn.slots == [Slot("city", 15, 19)]


def test_region_text_absent_from_paragraph_is_reported(load_task):
    region = create_region("ner", "city", 12, 16)
    region["value"]["text"] = "Rome"
    with pytest.raises(InputError, match="is not in its paragraph"):
        load_task(DATA, region)


def test_text_task_yields_one_turn_with_intent_and_slots(load_task):
    span = {"from_name": "label", "value": {"start": 5, "end": 9, "labels": ["city"]}}
    dialogue = load_task({"message": "🙂 to Oslo", "queue": "web"}, create_choices("category", "book"), span)
    assert dialogue.turns == [Turn("🙂 to Oslo", intent="book", slots=[Slot("city", 5, 9)])]
    assert dialogue.meta == {"queue": "web"}


def test_multiple_choices_become_intents(load_task):
    assert load_task({"text": "Hi"}, create_choices("intent", "a", "b")).turns == [
        Turn("Hi", intents=["a", "b"])
    ]


def test_choices_label_the_dialogue_unless_they_have_a_region(load_task):
    on_region = create_choices("intent", "book", start="1", end="1", startOffset=0, endOffset=4)
    dialogue = load_task(DATA, create_choices("outcome", "sale"), on_region)
    assert (dialogue.labels, dialogue.turns[1].intent) == ({"outcome": "sale"}, "book")


def test_intents_labels_and_entities_round_trip(tmp_path):
    turns = [
        Turn(
            "2 seats", intents=["book", "ask"], entities=[Entity("number", 0, 1, "2", 2)], labels={"tone": 1}
        ),
        Turn("no", intents=["deny"], rejected_slots=[Slot("day", 0, 2)]),
        Turn("eggs", intents=[]),
    ]
    dialogue = Dialogue(turns, "c1", labels={"outcome": "sale"}, findings=[Finding("fever", "absent")])
    write([dialogue], tmp_path / "tasks.json", format="label-studio")
    assert list(read(tmp_path / "tasks.json")) == [dialogue]


def test_json_min_export_yields_intents_and_slots(load_dialogues):
    region = {"start": 3, "end": 7, "text": "Oslo", "labels": ["city"]}
    records = [
        {"text": "to Oslo", "label": [region], "intent": "book"},
        {"text": "Hi", "intent": {"choices": ["a", "b"]}},
    ]
    first, second = load_dialogues(
        "a.json", [record | {"annotator": 1, "annotation_id": 2} for record in records]
    )
    assert first.turns == [Turn("to Oslo", intent="book", slots=[Slot("city", 3, 7)])]
    assert second.turns == [Turn("Hi", intents=["a", "b"], slots=[])]
