import pyarrow.parquet as pq
import pytest

from turnsense.errors import InputError
from turnsense.formats.tables.label_table import read_label_table
from turnsense.formats.tables.plain_rows import write_rows

ROWS = [
    {"call_id": "007", "reason": "=pay", "seconds": 3},
    {"call_id": "b", "seconds": 1.5, "resolved": True},
]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.xlsx", "a.parquet", "a.jsonl", "a.json"])
def test_written_rows_are_read_as_labels(tmp_path, name):
    write_rows(iter(ROWS), tmp_path / name)
    assert read_label_table(tmp_path / name) == {
        "007": {"reason": "=pay", "seconds": "3"},
        "b": {"seconds": "1.5", "resolved": "true"},
    }


def test_lists_and_mappings_are_readable_cells(tmp_path):
    rows = [{"id": 1, "intents": ["pay", "greet"], "state": {"seats": 2}}]
    write_rows(rows, tmp_path / "a.csv")
    write_rows(rows, tmp_path / "a.parquet")
    assert read_label_table(tmp_path / "a.csv") == {"1": {"intents": "pay; greet", "state": "seats=2"}}
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == [
        {"id": 1, "intents": ["pay", "greet"], "state": [("seats", "2")]}
    ]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_no_rows_keep_existing_output(save_file, name):
    path = save_file(name, "earlier")
    with pytest.raises(InputError, match="not replaced"):
        write_rows([], path)
    assert path.read_text() == "earlier"


def test_label_table_with_title_and_named_id_column(save_file):
    path = save_file("crm.csv", "March export\nAkte;Disposition\n7;paid\n7;paid\n8;\n")
    assert read_label_table(path, "akte") == {"7": {"Disposition": "paid"}, "8": {}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,reason\n1,pay\n1,cancel\n", "line 3: The id '1' has another value"),
        ("id,reason\n,pay\n", "line 2: Column 'id' is empty"),
        ("Akte,reason\n1,pay\n", "No column is called id"),
    ],
)
def test_ambiguous_label_table_is_refused(save_file, content, message):
    with pytest.raises(InputError, match=message):
        read_label_table(save_file("crm.csv", content))
