"""Edits to a table that turnsense wrote."""

import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from turnsense.dialogue import (
    Attribute,
    Dialogue,
    Entity,
    Evidence,
    Finding,
    HistoryEntry,
    LabelDetail,
    Slot,
    StateDetail,
    Turn,
    to_dict,
)
from turnsense.formats import read, write

TEXT = "Pay Marisol two pounds"
STATE = {"payee": "Marisol", "amount": "two"}
STATE_DETAILS = {"payee": StateDetail(0, "marisol"), "amount": StateDetail(0, 2)}
FEVER = Finding(
    "fever",
    "absent",
    0.9,
    [Evidence(1, 4, 9, "fever"), Evidence(2)],
    [Attribute("onset", 1, 10, 15, "today")],
)
CALL = Dialogue(
    [
        Turn(
            TEXT,
            "user",
            intents=["pay"],
            intent_confidences={"pay": 0.9},
            slots=[
                Slot("payee", 4, 11, "Marisol", "to", value="MARISOL"),
                Slot("amount", 12, 15, "two", value=2),
            ],
            entities=[Entity("number", 12, 15, "two", 2)],
            state=STATE,
            state_details=STATE_DETAILS,
            extra={"words": [{"word": f" {word.lower()}", "start": 0.5} for word in TEXT.split()]},
        ),
        Turn("Any fever today?", "agent"),
        Turn("No.", "user", state=STATE, state_details=STATE_DETAILS, findings=[FEVER]),
    ],
    "c1",
    {"job": {"summary": "Marisol is paid"}, "tier": 2},
    history=[HistoryEntry("family", "Marisol", "present")],
    labels={"reason": "pay", "resolved": None},
    label_details={"reason": LabelDetail(0.9, [0, 2])},
)


@pytest.fixture
def edit_csv(tmp_path):
    """Return a function that applies an edit to the rows of `CALL`, and returns the file and its dialogue."""

    def apply_edit(edit_rows):
        path = tmp_path / "call.csv"
        write([CALL], path)
        with path.open(newline="", encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        columns = list(rows[0])
        edit_rows(rows)
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            writer.writerows(rows)
        (dialogue,) = read(path)
        return path.read_text("utf-8"), dialogue

    return apply_edit


def replace_in_columns(old, new, *columns):
    def edit_rows(rows):
        for row in rows:
            row.update({column: row[column].replace(old, new) for column in columns})

    return edit_rows


def contains_name(value):
    return "marisol" in (value if isinstance(value, str) else json.dumps(to_dict(value))).lower()


def test_unedited_table_round_trips(edit_csv):
    assert edit_csv(lambda rows: None)[1] == CALL


@pytest.mark.parametrize("placeholder", ["[NAME]", "XXXXXXX", "[REDACTED NAME]"])
def test_replaced_name_is_in_neither_file_nor_dialogue(edit_csv, placeholder):
    content, dialogue = edit_csv(replace_in_columns("Marisol", placeholder, "text", "slots", "state"))
    assert not contains_name(content)
    assert not contains_name(dialogue)
    turn = dialogue.turns[0]
    assert [(turn.text[slot.start : slot.end], slot.role) for slot in turn.slots] == [
        (placeholder, "to"),
        ("two", None),
    ]
    assert (turn.slots[1].value, turn.entities[0].value, turn.state["payee"]) == (2, 2, placeholder)
    assert dialogue.turns[2].findings == [FEVER]


def test_cleared_cells_leave_no_name(edit_csv):
    def edit_rows(rows):
        for row in rows:
            row.update(text=row["text"].replace("Marisol", "X"), slots="", state="")

    content, dialogue = edit_csv(edit_rows)
    assert not contains_name(content)
    assert not contains_name(dialogue)
    assert dialogue.meta == {"tier": 2}


def test_name_removed_from_text_only_is_not_restored(edit_csv):
    assert not contains_name(edit_csv(replace_in_columns("Marisol", "X", "text"))[1])


def test_corrected_value_drops_its_normalised_form(edit_csv):
    _, dialogue = edit_csv(replace_in_columns("two", "six", "text", "slots", "state", "builtin_entities"))
    turn = dialogue.turns[0]
    assert (turn.slots[1].value, turn.entities[0].value, list(turn.state_details)) == (None, None, ["payee"])


@pytest.mark.parametrize("renumber", [False, True])
def test_turn_references_follow_inserted_row(edit_csv, renumber):
    def edit_rows(rows):
        rows.insert(0, {"conversation_id": "c1", "speaker": "agent", "text": "Hello."})
        for number, row in enumerate(rows if renumber else ()):
            row["turn"] = number

    _, dialogue = edit_csv(edit_rows)
    (finding,) = dialogue.turns[3].findings
    assert finding.evidence == [Evidence(2, 4, 9, "fever"), Evidence(3)]
    assert (finding.attributes[0].turn, dialogue.turns[3].state_details["amount"].turn) == (2, 1)
    assert dialogue.label_details["reason"].turns == [1, 3]


def test_edited_intents_drop_their_confidences(edit_csv):
    turn = edit_csv(lambda rows: rows[0].update(intents="pay; greet"))[1].turns[0]
    assert (turn.intents, turn.intent_confidences) == (["pay", "greet"], None)


def test_evidence_in_deleted_row_is_dropped(edit_csv):
    _, dialogue = edit_csv(lambda rows: rows.pop(1))
    assert dialogue.turns[1].findings == [Finding("fever", "absent", 0.9, [Evidence(1)], [])]


def test_edited_id_meta_and_labels_are_read(edit_csv):
    def edit_rows(rows):
        for row in rows:
            row.update({"conversation_id": "c2", "meta.tier": "", "dialogue_labels.resolved": "yes"})

    _, dialogue = edit_csv(edit_rows)
    assert (dialogue.id, list(dialogue.meta), dialogue.labels) == (
        "c2",
        ["job"],
        {"reason": "pay", "resolved": "yes"},
    )


def test_name_removed_from_parquet_text_is_not_restored(tmp_path):
    write([CALL], tmp_path / "call.parquet")
    assert list(read(tmp_path / "call.parquet")) == [CALL]
    table = pq.read_table(tmp_path / "call.parquet")
    assert not contains_name(str(table["turnsense_details"].to_pylist()))
    rows = table.to_pylist()
    rows[0]["text"] = "Pay X two pounds"
    pq.write_table(pa.Table.from_pylist(rows, table.schema), tmp_path / "edited.parquet")
    (dialogue,) = read(tmp_path / "edited.parquet")
    assert not contains_name(dialogue)
    assert [(slot.name, slot.start) for slot in dialogue.turns[0].slots] == [("amount", 6)]


@pytest.mark.parametrize(("slots", "state"), [("", ""), ("payee=X", "payee=X")])
def test_verbatim_details_of_earlier_release_do_not_restore_name(load_dialogues, slots, state):
    details = {
        "slots": [{"name": "payee", "start": 4, "end": 11, "text": "Marisol", "value": "Marisol"}],
        "state_details": {"payee": {"turn": 0, "value": "Marisol"}},
        "words": [{"text": "Pay"}, {"text": "Marisol"}],
    }
    header = "conversation_id\tturn\ttext\tslots\tstate\tturnsense_details"
    table = f"{header}\nc\t0\tPay X\t{slots}\t{state}\t{json.dumps({'turn': details})}"
    assert not contains_name(load_dialogues("a.tsv", table)[0])


@pytest.mark.parametrize(
    "details",
    ['{"turn": {"slots": 3}}', '{"turn": {"findings": [{}]}}', "[", '{"turn": {"state_details": [1]}}'],
)
def test_damaged_details_are_refused(load_dialogues, details):
    with pytest.raises(ValueError, match="turnsense_details cell is damaged"):
        load_dialogues("a.tsv", f"text\tslots\tfindings\tturnsense_details\nHi\t\t\t{details}")


@pytest.mark.parametrize(
    "cell", ["pay; greet", "pay, greet", "pay+greet", "pay|greet", "['pay', 'greet']", '["pay","greet"]']
)
def test_intents_cell_spellings(load_dialogues, cell):
    assert load_dialogues("a.tsv", f"text\tintents\nHi\t{cell}")[0].turns[0].intents == ["pay", "greet"]
