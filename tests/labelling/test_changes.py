from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec import UNSET
from msgspec.structs import replace

from turnsense import Dialogue, InputError, Lexicon, Slot, Turn
from turnsense.labelling import line_file
from turnsense.labelling.changes import Change, ConflictError
from turnsense.labelling.labels import compute_dialogue_key


def test_only_the_confirmed_field_is_saved(
    open_project, calls, label_path, sample_model, set_intent, read_labels
):
    project = open_project(model=sample_model)
    assert project.get_dialogue_view(compute_dialogue_key(calls[0])).turns[0].suggested["slots"]
    assert not label_path.exists()

    set_intent(project, calls[0], None)

    assert read_labels() == [
        replace(calls[0], turns=[replace(calls[0].turns[0], intent=None), calls[0].turns[1]])
    ]


def test_suggested_slot_has_no_hidden_fields(open_project, calls, sample_model):
    slots = (
        open_project(model=sample_model)
        .get_dialogue_view(compute_dialogue_key(calls[0]))
        .turns[0]
        .suggested["slots"]
    )
    assert slots == [{"name": "amount", "start": 7, "end": 9}, {"name": "payee", "start": 13, "end": 16}]


def test_labelled_role_determines_suggestions(open_project, sample_model, edit_dialogue):
    call = Dialogue([Turn("I want to send money to Ana", "A"), Turn("How much?", "B"), Turn("40", "A")])
    project = open_project([call], model=sample_model)
    assert [
        "intent" in turn.suggested for turn in project.get_dialogue_view(compute_dialogue_key(call)).turns
    ] == [True, False, True]

    edit_dialogue(project, call, *[Change(turn, "speaker_role", after="agent") for turn in (0, 2)])

    assert not any(
        "intent" in turn.suggested
        for turn in project.get_dialogue_view(compute_dialogue_key(call)).turns[::2]
    )


def test_removing_last_label_removes_dialogue(open_project, calls, label_path, set_intent, edit_dialogue):
    project = open_project()
    set_intent(project, calls[0])
    edit_dialogue(project, calls[0], Change(0, "intent", before="send_money"))
    assert label_path.read_bytes() == b""
    assert project.list_entries("todo", 1)[0].id == "call-10"


def test_input_labels_keep_all_fields(open_project, calls, read_labels, edit_dialogue):
    slot = Slot("drug", 0, 5, value="ibuprofen", extra={"by": "import"})
    turn = Turn("advil", "user", intent="order", slots=[slot], state={"drug": "advil"}, extra={"lang": "en"})
    labelled = [
        Dialogue([turn], "a", {"queue": "pharmacy"}),
        Dialogue([replace(turn, intent="ask")], "b"),
        Dialogue([], lexicon=Lexicon(lookups={"drug": ["naproxen"]})),
    ]
    open_project(labelled + calls)
    project = open_project(labelled + calls)
    assert read_labels() == labelled

    first = project.list_entries("labelled", 9)[-1].key
    before = project.get_dialogue_view(first).turns[0].labels["slots"]
    project.edit_dialogues({first: [Change(0, "intent", "order", "buy"), Change(0, "slots", before, before)]})
    assert read_labels()[0].turns == [replace(turn, intent="buy")]


def test_removed_input_label_is_not_imported_again(open_project, read_labels, edit_dialogue):
    labelled = Dialogue([Turn("hello", intent="greet")])
    edit_dialogue(open_project([labelled]), labelled, Change(0, "intent", before="greet"))
    open_project([labelled])
    assert read_labels()[0].turns[0].intent is UNSET


def test_input_predictions_are_only_suggestions(
    open_project, calls, sample_model, read_labels, edit_dialogue
):
    project = open_project(list(sample_model.tag(calls)))
    turn = project.get_dialogue_view(compute_dialogue_key(calls[0])).turns[0]
    assert (turn.labels, turn.suggested["intent"]) == ({}, "send_money")

    edit_dialogue(project, calls[0], Change(0, "slots", after=[]))

    assert [dialogue.turns[0] for dialogue in read_labels()] == [replace(calls[0].turns[0], slots=[])]


def test_two_projects_on_one_file_lose_no_edit(open_project, calls, read_labels, edit_dialogue):
    projects = [open_project(), open_project()]
    edits = [(project, call, turn) for call in calls for turn, project in enumerate(projects)]
    with ThreadPoolExecutor(4) as pool:
        for future in [
            pool.submit(edit_dialogue, project, call, Change(turn, "intent", after=f"intent {turn}"))
            for project, call, turn in edits
        ]:
            future.result()
    assert [[turn.intent for turn in call.turns] for call in read_labels()] == [["intent 0", "intent 1"]] * 10


def test_stale_edit_is_rejected_atomically_and_retry_is_idempotent(
    open_project, calls, label_path, set_intent, edit_dialogue
):
    project = open_project()
    set_intent(project, calls[0], "pay")
    set_intent(project, calls[0], "pay")
    before = label_path.read_bytes()
    with pytest.raises(ConflictError, match="Turn 1 was changed elsewhere"):
        edit_dialogue(
            open_project(), calls[0], Change(1, "slots", after=[]), Change(0, "intent", after="lend")
        )
    assert label_path.read_bytes() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (Change(2, "intent", after="pay"), "no turn 2"),
        (Change(-1, "intent", after="pay"), "no turn -1"),
        (Change(0, "intent", after=" "), "1 to 200"),
        (Change(0, "intent", after=["pay"]), "Expected `str"),
        (Change(0, "slots", after=[{"name": "payee", "start": 14, "end": 17}]), "text of 16 characters"),
        (Change(0, "findings", after=[{"concept": "fever", "status": "maybe"}]), "A status is one of"),
        (
            Change(0, "findings", after=[{"concept": "a", "status": "absent", "evidence": [{"turn": 2}]}]),
            "cites",
        ),
        (Change(0, "intents", after="pay"), "wrong type"),
        (Change(None, "intent", after="pay"), "without a `turn`"),
    ],
)
def test_invalid_label_is_not_saved(open_project, calls, label_path, change, message, edit_dialogue):
    with pytest.raises(InputError, match=message):
        edit_dialogue(open_project(), calls[0], change)
    assert not label_path.exists()


def test_failed_write_is_not_applied(open_project, calls, set_intent, monkeypatch, read_labels):
    def raise_disk_full(*_, **__):
        raise OSError("No space left on device")

    project = open_project()
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(line_file, "write_file_atomically", raise_disk_full)
        set_intent(project, calls[0])
    set_intent(project, calls[1])
    assert [dialogue.id for dialogue in read_labels()] == ["call-11"]


def test_manual_edit_of_the_file_is_kept(open_project, calls, label_path, set_intent, read_labels):
    project = open_project()
    set_intent(project, calls[0], "pya")
    label_path.write_bytes(label_path.read_bytes().replace(b"pya", b"pay"))
    set_intent(project, calls[1], "lend")
    assert [dialogue.turns[0].intent for dialogue in read_labels()] == ["pay", "lend"]


def test_invalid_file_is_reported_and_unchanged(open_project, calls, label_path, set_intent):
    project = open_project()
    set_intent(project, calls[0])
    label_path.write_bytes(broken := label_path.read_bytes() + b'{"turns": [}\n')
    with pytest.raises(InputError, match=r"labels\.jsonl, line 2"):
        set_intent(project, calls[1])
    assert label_path.read_bytes() == broken


def test_corrected_predictions_are_saved_without_confidences(open_project, read_labels):
    predicted_turn = Turn("to Ana", intent="pay", confidence=0.9, slots=[Slot("payee", 3, 6, confidence=0.8)])
    open_project([Dialogue([Turn("hello", intent="greet"), predicted_turn])])
    assert read_labels()[0].turns[1] == Turn("to Ana", intent="pay", slots=[Slot("payee", 3, 6)])


def test_dialogue_labels_intents_and_state_are_saved(open_project, calls, read_labels, edit_dialogue):
    changes = [
        Change(None, "labels", after={"reason": "payment"}),
        Change(0, "intents", after=["pay", "ask"]),
        Change(0, "state", after={"payee": "Ana"}),
    ]
    edit_dialogue(project := open_project(), calls[0], *changes)
    (dialogue,) = read_labels()
    assert (dialogue.labels, dialogue.turns[0].intents) == ({"reason": "payment"}, ["pay", "ask"])
    names = project.get_overview().names
    assert (names.dialogue_labels, names.state_slots) == ({"reason": ["payment"]}, ["payee"])
