import pyarrow as pa
import pytest
from pyarrow.fs import LocalFileSystem

from turnsense import Dialogue, InputError, Turn, read, write
from turnsense.formats.object_store import ObjectStorePath

DIALOGUES = [Dialogue([Turn("Hello")], "a")]


class FailingMoveFileSystem:
    def __init__(self, error):
        self._error = error

    def __getattr__(self, name):
        return getattr(LocalFileSystem(), name)

    def move(self, source, destination):
        raise self._error


def create_location(directory, error):
    return ObjectStorePath(FailingMoveFileSystem(error), "abfs", (directory / "out.jsonl").as_posix())


def test_store_without_move_gets_output_by_copy(tmp_path):
    write(DIALOGUES, create_location(tmp_path, pa.ArrowNotImplementedError()))
    assert [path.name for path in tmp_path.iterdir()] == ["out.jsonl"]
    assert list(read(tmp_path)) == DIALOGUES


def test_failed_move_keeps_complete_temporary_object(tmp_path):
    with pytest.raises(InputError, match=r"complete output is in abfs://.*\.part"):
        write(DIALOGUES, create_location(tmp_path, OSError("timeout")))
    assert list(read(list(tmp_path.iterdir()))) == DIALOGUES
