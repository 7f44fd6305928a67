"""URIs of SQLite databases."""

from pathlib import PurePath
from typing import Literal
from urllib.parse import quote


def build_sqlite_uri(path: PurePath, mode: Literal["ro", "rw", "rwc"]) -> str:
    """Return the URI that opens the absolute `path` in `mode`, for `sqlite3.connect(uri, uri=True)`.

    `Path.as_uri` puts the server of a Windows UNC path in the URI's authority, which SQLite rejects. Here the
    authority is empty, as in `file:////server/share/name`.
    """
    uri_path = quote(path.as_posix(), safe="/:", errors="surrogateescape")
    return f"file://{'' if uri_path.startswith('/') else '/'}{uri_path}?mode={mode}"
