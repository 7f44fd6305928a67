import datetime
import gzip

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from msgspec import UNSET

from turnsense import Dialogue, Evidence, Finding, InputError, Slot, Turn
from turnsense.dialogue import StateDetail
from turnsense.formats import read, write

CALLS = [
    Dialogue(
        [
            Turn("Any fever? How many seats?", "agent", 0.0, 1.5, extra={"mood": "calm"}),
            Turn(
                "No. Two",
                "user",
                intent="book",
                confidence=0.9,
                slots=[Slot("seats", 4, 7, "Two", value=2)],
                state={"seats": "Two"},
                state_details={"seats": StateDetail(1, 2)},
                findings=[Finding("fever", "absent", 0.8, [Evidence(0, 4, 9, "fever"), Evidence(1)])],
            ),
        ],
        7,
        {"queue": "travel", "tier": 2, "tags": ["a"]},
    ),
    Dialogue([Turn("boil an egg", intent=None, slots=[])]),
    Dialogue([Turn("boil an egg", intent=None, slots=[])]),
]


@pytest.fixture
def calls_path(tmp_path):
    write(CALLS, tmp_path / "calls.parquet")
    return tmp_path / "calls.parquet"


@pytest.fixture
def read_columns(tmp_path):
    def read_columns(columns, row_group_size=None, **options):
        pq.write_table(pa.table(columns), tmp_path / "table.parquet", row_group_size=row_group_size)
        return list(read(tmp_path / "table.parquet", **options))

    return read_columns


def test_duckdb_reads_row_per_turn_with_typed_labels(calls_path):
    query = "SELECT turn, intent, slots[1].start, state['seats'], findings[1].status, meta['queue']"
    assert duckdb.sql(f"{query} FROM '{calls_path}'").fetchall() == [
        (0, None, None, None, None, "travel"),
        (1, "book", 4, "Two", "absent", "travel"),
        *[(0, "(out of scope)", None, None, None, None)] * 2,
    ]


def test_output_round_trips_through_duckdb_and_pandas(calls_path, tmp_path):
    duckdb.sql(f"COPY (FROM '{calls_path}' ORDER BY turn DESC) TO '{tmp_path}/duck.parquet'")
    pd.read_parquet(calls_path).to_parquet(tmp_path / "pandas.parquet")
    assert list(read(tmp_path / "duck.parquet")) == list(read(tmp_path / "pandas.parquet")) == CALLS


def test_edited_cell_overrides_details(calls_path, tmp_path):
    edits = "'cancel' AS intent, slots[:0] AS slots, MAP {'queue': 'sales'} AS meta"
    query = f"SELECT * REPLACE ({edits}), 5 AS stars FROM '{calls_path}' WHERE conversation_id = '7'"
    duckdb.sql(f"COPY ({query}) TO '{tmp_path}/edited.parquet'")
    (dialogue,) = read(tmp_path / "edited.parquet")
    assert dialogue.meta == {"queue": "sales", "tags": ["a"]}
    turn = dialogue.turns[1]
    assert (turn.intent, turn.slots, turn.extra) == ("cancel", [], {"stars": 5})


def test_column_subset_is_read_as_plain_table(calls_path, read_columns):
    first, *_ = read_columns(
        pq.read_table(calls_path, columns=["conversation_id", "text", "slots", "state", "meta"])
    )
    assert first.meta == {"queue": "travel", "tier": "2"}
    assert (first.turns[1].slots[0].text, first.turns[1].state) == ("Two", {"seats": "Two"})


def test_plain_table_equals_csv_across_row_groups(read_columns, load_dialogues):
    columns = {
        "Call ID": [1.0, 2.0, 1.0, float("nan")],
        "Role": pa.array(["Agent", "user", "AGENT", "user"]).dictionary_encode(),
        "Body": ["Where to? ", "Hi", "Hello?", "To Oslo"],
        "start": [datetime.timedelta(seconds=second) for second in (0, 1, 2, 3.5)],
        "label": [None, None, None, "book"],
        "slots": [None, None, None, "city=Oslo"],
        "meta.day": pa.array([datetime.datetime(2026, 3, 14)] * 4, pa.timestamp("ns")),
        "audio": [{"bytes": b"\xff"}] * 4,
    }
    rows = "1,Agent,Where to? ,0,,", "2,user,Hi,1,,", "1,AGENT,Hello?,2,,", ",user,To Oslo,3.5,book,city=Oslo"
    csv = "Call ID,Role,Body,start,label,slots,meta.day\n" + "".join(
        f"{row},2026-03-14T00:00:00\n" for row in rows
    )
    assert read_columns(columns, row_group_size=1) == load_dialogues("table.csv", csv)


def test_column_with_leading_nulls_is_read(read_columns):
    dialogues = read_columns({"text": ["hello"] * 301, "intent": [None] * 300 + ["greet"]})
    assert [dialogues[index].turns[0].intent for index in (0, 300)] == [UNSET, "greet"]


def test_row_with_turn_list_is_dialogue(read_columns):
    (chat,) = read_columns({"id": ["a"], "messages": [[{"role": "user", "content": "Hi"}]]})
    (native,) = read_columns({"id": ["a"], "turns": [[{"speaker": "user", "text": "Hi", "intent": None}]]})
    assert chat == native == Dialogue([Turn("Hi", "user")], "a")


def test_format_is_detected_from_content(calls_path, load_dialogues):
    assert load_dialogues("export.gz", gzip.compress(calls_path.read_bytes())) == CALLS


def test_errors_name_their_cause(calls_path, read_columns, load_dialogues):
    with pytest.raises(InputError, match=r"cut.parquet: This is not a valid Parquet file"):
        load_dialogues("cut.parquet", calls_path.read_bytes()[:-20])
    with pytest.raises(InputError, match="Upgrade turnsense"):
        read_columns(pq.read_table(calls_path).replace_schema_metadata({"turnsense.format": "99"}))
    with pytest.raises(InputError, match=r"row 2: Column 'start'"):
        read_columns({"text": ["a", "b"], "start": ["1", "soon"]})
    with pytest.raises(InputError, match=r"The columns are \['said'\]"):
        read_columns({"said": ["a"]})
