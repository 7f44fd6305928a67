import pytest

from turnsense.errors import InputError


@pytest.fixture
def read_groups(load_dialogues):
    """Return a function that gives a table's cells to alternating speakers, and returns the row groups."""

    def read_row_groups(header, cells, **options):
        rows = [f"{cell},{'AB'[index % 2]},{index}" for index, cell in enumerate(cells.split(" "))]
        dialogues = load_dialogues("a.csv", "\n".join([f"{header},speaker,text", *rows]), **options)
        return {dialogue.id: "".join(turn.text for turn in dialogue.turns) for dialogue in dialogues}

    return read_row_groups


@pytest.mark.parametrize(
    "name",
    [
        "Patient ID",
        "MRN",
        "Call No.",
        "Case #",
        "ticket_number",
        "CallSid",
        "id_call",
        "file_name",
        "customer",
        "user_id",
        "Ref",
        "booking_id",
        "visit_date",
    ],
)
def test_id_column_is_found_by_name(read_groups, name):
    assert read_groups(name, "x x y y") == {"x": "01", "y": "23"}


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("patient_id", "x x y y x x", {"x": "0145", "y": "23"}),
        ("patient_id", "x  y ", {"x": "01", "y": "23"}),
        ("id,patient_id", "1,x 2,x 3,y 4,y", {"x": "01", "y": "23"}),
        ("patient_id,visit", "x,1 x,1 x,2 x,2 y,1 y,1", {"x/1": "01", "x/2": "23", "y/1": "45"}),
        ("patient_id,visit_id", "x,1 x,1 x,2 x,2 y,3 y,3", {"1": "01", "2": "23", "3": "45"}),
        ("call_id,participant_id", "c,p c,q c,p c,q", {"c": "0123"}),
        (
            "patient_id,date",
            "x,2026-01-05 x,2026-01-05 x,2026-02-09 x,2026-02-09",
            {"x-1": "01", "x-2": "23"},
        ),
        ("turn", "1 2 3 1 2", {"a-1": "012", "a-2": "34"}),
        ("id", "1 2 1 2", {"a-1": "01", "a-2": "23"}),
        ("id", "1 2 3 4", {"a": "0123"}),
        ("id", "p q p q", {"a": "0123"}),
        ("user_id", "p q p q", {"a": "0123"}),
        ("No.", "1 2 3 4", {"a": "0123"}),
        ("No.", "1 2 3 1 2 3", {"a-1": "012", "a-2": "345"}),
        ("profile_id", "p q p q", {"a": "0123"}),
        ("order_id", " 7  8", {"a": "0123"}),
        ("study_id,Ref", "s,x s,x s,y s,y", {"x": "01", "y": "23"}),
        ("id,case_number", "x, x,7 y, y,", {"x": "01", "y": "23"}),
        ("user_id,session_id", "x,1 x,1 y,1 y,1", {"x/1": "01", "y/1": "23"}),
        ("timestamp", "2026-05-02T10:00 2026-05-02T10:00 2026-05-02T10:01 2026-05-02T10:01", {"a": "0123"}),
        ("topic", "x x y y", {"a": "0123"}),
        ("call_id", "x x  x y", {"x": "0123", "y": "4"}),
    ],
)
def test_rows_are_grouped_by_evidence_in_cells(read_groups, header, cells, expected):
    assert read_groups(header, cells) == expected


def test_id_that_first_repeats_late_is_conversation_id(read_groups):
    assert len(read_groups("id", " ".join(map(str, [*range(500), 499])))) == 500


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("Akte", "x x y y", "'Akte' divides the rows"),
        ("customer_id", "x  y  z z z ", "'customer_id'"),
        ("call_id", "x x  y y", "line 4: Column 'call_id' is empty"),
        ("call_id", " x x", "line 2: Column 'call_id' is empty"),
        ("call_id,turn", "x,1 x,2 x,1 x,2", "repeated or missing numbers"),
        ("start", "0.5 9 0.2 7", "restart"),
    ],
)
def test_ambiguous_grouping_is_refused(read_groups, header, cells, message):
    with pytest.raises(InputError, match=message):
        read_groups(header, cells)


@pytest.mark.parametrize(("column", "expected"), [("Akte", {"x": "01", "y": "23"}), ("none", {"a": "0123"})])
def test_column_option_resolves_ambiguity(read_groups, column, expected):
    assert read_groups("Akte", "x x y y", columns={"conversation": column}) == expected


def test_examples_with_empty_id_are_not_merged(load_dialogues):
    assert len(load_dialogues("a.csv", "id,text,intent\n1,hi,greet\n,bye,leave\n,thanks,thank\n")) == 3


def test_dated_examples_are_not_merged(load_dialogues):
    assert len(load_dialogues("a.csv", "timestamp,text\n2026-05-02 10:00,hi\n2026-05-02 10:01,bye\n")) == 2


def test_id_that_a_spreadsheet_rounded_is_refused(load_dialogues):
    with pytest.raises(InputError, match=r"line 2: A spreadsheet rounded the id .* to 1\.23457E\+15"):
        load_dialogues("a.csv", "call_id,speaker,text\n1.23457E+15,agent,Hi\n1.23457E+15,agent,Hello\n")
