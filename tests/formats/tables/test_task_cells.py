import pyarrow.parquet as pq
import pytest

from turnsense import Dialogue, Turn, read, write
from turnsense.formats.tables import task_cells
from turnsense.tasks.columns import Column

COLUMNS = [Column("topics", "Topics"), Column("outcome", "Outcome", is_dialogue_level=True)]
VALUES = [["fees", "cards"], "fees", "true", False, None]
DIALOGUE = Dialogue(
    [Turn("Hi", extra={"topics": value}) for value in VALUES], "a", extra={"outcome": {"won": 1}}
)


@pytest.fixture(autouse=True)
def registered_columns(monkeypatch):
    def get_columns(is_dialogue_level):
        return [column for column in COLUMNS if column.is_dialogue_level == is_dialogue_level]

    monkeypatch.setattr(task_cells, "get_columns", get_columns)


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet"])
def test_task_values_round_trip(tmp_path, name):
    write([DIALOGUE], tmp_path / name)
    assert list(read(tmp_path / name)) == [DIALOGUE]


def test_task_key_has_parquet_column(tmp_path):
    write([DIALOGUE], tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet")["topics"].to_pylist()[:2] == ['["fees","cards"]', "fees"]


def test_typed_task_cells_are_parsed(load_dialogues):
    (dialogue,) = load_dialogues("a.tsv", 'text\ttopics\tdialogue_labels.outcome\nHi\t["fees"]\tTRUE')
    assert (dialogue.turns[0].extra, dialogue.extra, dialogue.labels) == (
        {"topics": ["fees"]},
        {"outcome": True},
        None,
    )
