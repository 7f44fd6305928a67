import sqlite3
from contextlib import closing
from pathlib import PureWindowsPath

import pytest

from turnsense.storage.sqlite import build_sqlite_uri


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (r"\\server\share\my index\a.db", "file:////server/share/my%20index/a.db?mode=rw"),
        (r"C:\calls\a.db", "file:///C:/calls/a.db?mode=rw"),
    ],
)
def test_windows_uri_has_empty_authority(path, expected):
    assert build_sqlite_uri(PureWindowsPath(path), "rw") == expected


def test_uri_opens_path_with_reserved_characters(tmp_path):
    path = tmp_path / "50% é #1.db"
    with closing(sqlite3.connect(build_sqlite_uri(path, "rwc"), uri=True)) as connection:
        connection.execute("CREATE TABLE example (value)")
    assert list(tmp_path.iterdir()) == [path]
