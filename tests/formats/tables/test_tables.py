import csv
import datetime
import io

import openpyxl
import pytest

from turnsense.dialogue import Dialogue, Finding, Lexicon, Slot, Turn
from turnsense.errors import InputError
from turnsense.formats import read, write

TAGGED = Dialogue(
    [
        Turn("Where to?", "agent"),
        Turn(
            "To Oslo, no fever",
            "user",
            intent="book",
            confidence=0.9,
            slots=[Slot("city", 3, 7, "Oslo", confidence=0.8)],
            state={"city": "Oslo"},
            findings=[Finding("fever", "absent", 0.7)],
            extra={"queue": "sales"},
        ),
    ],
    "call-1",
    {"date": "2024-03-01"},
)


def read_csv_rows(path):
    return list(csv.DictReader(io.StringIO(path.read_text("utf-8-sig"))))


def read_edited_output(tmp_path, edit_rows):
    path = tmp_path / "out.csv"
    write([TAGGED], path)
    rows = read_csv_rows(path)
    edit_rows(rows)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return list(read(path))


@pytest.mark.parametrize(
    "table",
    [
        "speaker,text,start\nAna,Hello,62.5\n",
        "Start Time (s);Utterance ;Speaker Name;\n62,5;Hello;Ana;\n;;;\n",
        "Transcript\n\nwho\tmessage\ttime\nAna\tHello\t00:01:02,500\n",
        'sep=|\nrole| content| start_ms\n Ana | "Hello"| 62500\n',
        "speaker,text,start\n,,s\nAna,Hello,1:02.5\nspeaker,text,start\nTotal,,62.5\n",
    ],
)
def test_table_variants_equal_clean_table(load_dialogues, table):
    assert load_dialogues("a.csv", table) == [Dialogue([Turn("Hello", "Ana", 62.5)], "a")]


def test_user_columns_override_names_and_others_pass_through(load_dialogues):
    (dialogue,) = load_dialogues(
        "a.csv", "Ref,Said,text\n7,Hi,x\n", columns={"text": "said", "conversation": "Ref"}
    )
    assert dialogue == Dialogue([Turn("Hi", extra={"source_text": "x"})], "7")


def test_rows_without_speaker_are_separate_dialogues(load_dialogues):
    dialogues = load_dialogues("a.csv", "text,label\nhello,greet\neggs,(out of scope)\nhm,\n")
    assert [dialogue.turns for dialogue in dialogues] == [
        [Turn("hello", intent="greet")],
        [Turn("eggs", intent=None)],
        [Turn("hm")],
    ]


def test_interleaved_rows_and_merged_id_cells_are_grouped(load_dialogues):
    dialogues = load_dialogues("a.csv", "id,speaker,text\na,U,1\nb,U,2\n,u,3\na,U,4\n")
    assert [
        (dialogue.id, [turn.speaker + turn.text for turn in dialogue.turns]) for dialogue in dialogues
    ] == [
        ("a", ["U1", "U4"]),
        ("b", ["U2", "U3"]),
    ]


def test_column_with_field_name_and_other_cells_passes_through(load_dialogues):
    (dialogue,) = load_dialogues(
        "a.csv", "id,speaker,text,state,timestamp\n1,A,x,Texas,2024-03-01 10:00\n2,B,y,,\n"
    )
    assert dialogue.turns[0].extra == {"id": "1", "source_state": "Texas", "timestamp": "2024-03-01 10:00"}
    assert len(dialogue.turns) == 2


def test_slot_values_are_located_in_text(load_dialogues):
    table = "text,slots,findings\n🙂 two or two to Rome not Romeo,a=two; b=two; city: rome,fever=Absent\n"
    (turn,) = load_dialogues("a.csv", table)[0].turns
    assert turn.slots == [Slot("a", 2, 5), Slot("b", 9, 12), Slot("city", 16, 20)]
    assert turn.findings == [Finding("fever", "absent")]


def test_tsv_accepts_unescaped_quotes(load_turns):
    table = 'speaker\ttext\nA\t"No" he said\nB\t"open\nC\tend\n'
    assert load_turns("a.tsv", table) == [("A", '"No" he said'), ("B", '"open'), ("C", "end")]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('A,"never closed,1,', "quote is not closed"),
        ("A,well, no,1,x=no", "5 cells and the header 4"),
        ("A,hi,soon,", "Column 'start'.*'soon'"),
        ('A,hi,"1,234",', "decimals or thousands"),
        ("A,two and two,1,n=two", "2 times"),
        ("A,hi,1,city=Oslo", "0 times"),
    ],
)
def test_bad_row_is_reported_and_skipped_alone(load_dialogues, row, message):
    table = f"speaker,text,start,slots\nA,first,0,\n{row}\nA,last,2,\n"
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        load_dialogues("a.csv", table)
    (dialogue,) = load_dialogues("a.csv", table, on_bad=lambda error: None)
    assert [turn.text for turn in dialogue.turns] == ["first", "last"]


def test_missing_text_column_error_lists_columns(load_dialogues):
    with pytest.raises(InputError, match=r"\['Ref', 'Said'\].*--column text=NAME"):
        load_dialogues("a.csv", "Ref;Said\n1;Hello\n")


def test_flat_json_records_are_read_as_rows(load_dialogues):
    lines = '{"chat_id": 1, "role": "user", "content": "Hi", "intent": null, "score": 0}\n' * 2
    assert load_dialogues("a.jsonl", lines) == [
        Dialogue([Turn("Hi", "user", intent=None, extra={"score": 0})] * 2, "1")
    ]


def test_workbook_reads_sheets_with_text_column_and_excel_times(tmp_path, caplog):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this export"])
    sheet = book.create_sheet("Monday")
    sheet.append(["Speaker", "Text", "Start", "End"])
    sheet.append(["Ana", 40.0, datetime.time(0, 1, 2), datetime.timedelta(seconds=63.5)])
    book.save(tmp_path / "a.xlsx")
    assert list(read(tmp_path / "a.xlsx")) == [Dialogue([Turn("40", "Ana", 62, 63.5)], "a/Monday")]
    assert "no text column were omitted: 1" in caplog.text


def test_output_has_readable_cells(tmp_path):
    write([TAGGED], tmp_path / "out.csv")
    row = read_csv_rows(tmp_path / "out.csv")[1]
    del row["turnsense_details"]
    assert row == {
        **{"conversation_id": "call-1", "turn": "1", "speaker": "user", "text": "To Oslo, no fever"},
        **{"intent": "book", "confidence": "0.9", "slots": "city=Oslo", "state": "city=Oslo"},
        **{"findings": "fever=absent", "queue": "sales", "meta.date": "2024-03-01"},
    }


def test_sorted_output_round_trips(tmp_path):
    assert read_edited_output(tmp_path, list.reverse) == [TAGGED]


def test_edited_cell_overrides_details(tmp_path):
    (dialogue,) = read_edited_output(
        tmp_path, lambda rows: rows[1].update(text="Fly to Oslo", findings="cough=present")
    )
    assert dialogue.turns[1].slots == [Slot("city", 7, 11)]
    assert dialogue.turns[1].findings == [Finding("cough", "present")]


@pytest.mark.parametrize("text", ["=1+1", "+44 20", "-x", "@SUM(A1)", "\t=1", "#N/A", "007"])
def test_output_cells_are_not_formulas(tmp_path, text):
    dialogue = Dialogue([Turn(text, text, intent=text, extra={text: text})], text)
    write([dialogue], tmp_path / "a.csv")
    write([dialogue], tmp_path / "a.xlsx")
    (row,) = read_csv_rows(tmp_path / "a.csv")
    assert not [cell for cell in [*row, *row.values()] if cell.startswith(tuple("=+-@\t\r"))]
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "a.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells if cell.value} == {"s"}


def test_unsupported_data_is_reported_or_refused(tmp_path, caplog):
    write([Dialogue([], lexicon=Lexicon(lookups={"city": ["Oslo"]}))], tmp_path / "a.csv")
    assert "synonyms, lookups and patterns (1)" in caplog.text
    with pytest.raises(InputError, match="32,767 characters"):
        write([Dialogue([Turn("x" * 40_000)])], tmp_path / "a.xlsx")


def test_missing_value_markers_are_not_labels(load_dialogues):
    dialogues = load_dialogues("a.csv", "text,intent,labels.tone\nhi,#N/A,NULL\nyo,None,N/A\n")
    turns = [dialogue.turns[0] for dialogue in dialogues]
    assert turns == [Turn("hi"), Turn("yo", intent="None", labels={"tone": "N/A"})]


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_written_label_that_equals_a_marker_round_trips(tmp_path, name):
    turns = [Turn("hi", intent="NULL", labels={"tone": "-"}), Turn("yo", intents=["nan"])]
    write(dialogues := [Dialogue(turns, "c1", labels={"reason": "#N/A"})], tmp_path / name)
    assert list(read(tmp_path / name)) == dialogues
