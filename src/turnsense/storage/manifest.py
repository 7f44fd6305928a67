"""The manifest of a directory of parts, and the verification of the parts against it."""

import hashlib
import io
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from turnsense.errors import InputError
from turnsense.storage.versions import Version

FORMAT = 1
MANIFEST_NAME = "_turnsense.json"
UNFINISHED_NAME = "_UNFINISHED"  # exists until all parts are written
PART_NAME_PATTERN = re.compile(
    r"part-(?P<group>\d+)-(?P<index>\d+)-(?P<job>[0-9a-f]{12})-[0-9a-f]{20}\.(?P<format>jsonl|parquet)"
)
_FINAL_BYTES = {"jsonl": b"\n", "parquet": b"PAR1"}


class StoragePath(Protocol):
    """The methods that `Path` and an object store's path have in common."""

    @property
    def name(self) -> str: ...

    def __truediv__(self, name: str, /) -> "StoragePath": ...

    def is_file(self) -> bool: ...

    def iterdir(self) -> Iterable["StoragePath"]: ...

    def open(self, mode: str, /) -> Any: ...


class PartRecord(Struct):
    size: int  # in bytes
    sha256: str
    samples: list[str]  # digests of a few of the part's turns, which identify its input


class Manifest(Struct):
    """Release 0.1.0 wrote only `format`."""

    format: int = FORMAT
    inputs: list[str] = []  # digests of the input files' paths
    parts: dict[str, PartRecord] | None = None


def read_manifest(directory: StoragePath) -> Manifest:
    with (directory / MANIFEST_NAME).open("rb") as file:
        content = file.read()
    try:
        if msgspec.json.decode(content, type=Version).format <= FORMAT:
            return msgspec.json.decode(content, type=Manifest)
    except msgspec.DecodeError:
        pass
    raise InputError(
        f"{directory / MANIFEST_NAME} is damaged, or from a later release. Upgrade turnsense, or tag the "
        "input into another directory."
    )


def verify_parts_directory(directory: StoragePath) -> None:
    """Raise `InputError` if `directory` has a manifest and a part is missing, damaged or unexpected."""
    if not (directory / MANIFEST_NAME).is_file():
        return
    names = {path.name for path in directory.iterdir()}
    if UNFINISHED_NAME in names:
        raise InputError(
            f"{directory}: It holds the parts of an unfinished run. Run that command again first."
        )
    part_names = sorted(filter(PART_NAME_PATTERN.fullmatch, names))
    records = read_manifest(directory).parts
    if records is None:
        problem = _describe_numbering_problem(part_names)
    elif missing_names := records.keys() - part_names:
        problem = f"{min(missing_names)} is missing"
    elif unexpected_names := set(part_names) - records.keys():
        problem = f"{min(unexpected_names)} is from another run"
    else:
        problem = None
    problems = (
        f"{name} was changed or damaged"
        for name in part_names
        if not is_part_intact(directory / name, records[name] if records else None)
    )
    if problem := problem or next(problems, None):
        raise InputError(
            f"{directory}: {problem}. Run the `turnsense tag` command that wrote the directory again, or "
            f"delete its {MANIFEST_NAME} to read the files as they are."
        )


def is_part_intact(path: StoragePath, record: PartRecord | None) -> bool:
    """Compare a part with its `record`, or without one check that it ends as its format requires.

    In an object store only the size is compared, because the digest would need a second download.
    """
    with path.open("rb") as file:
        size = file.seek(0, io.SEEK_END)
        if record is None:
            final_bytes = _FINAL_BYTES[path.name.rpartition(".")[2]]
            file.seek(max(size - len(final_bytes), 0))
            return bool(file.read() == final_bytes)
        if size != record.size or not isinstance(path, Path):
            return bool(size == record.size)
        file.seek(0)
        return hashlib.file_digest(file, "sha256").hexdigest() == record.sha256


def _describe_numbering_problem(part_names: list[str]) -> str | None:
    """Check that each group's parts are numbered from 0 without gaps. A missing last part goes undetected."""
    part_counts: Counter[str] = Counter()
    for match in filter(None, map(PART_NAME_PATTERN.fullmatch, part_names)):
        expected_index = part_counts[match["group"]]
        if int(match["index"]) > expected_index:
            return f"the part before {match[0]} is missing"
        if int(match["index"]) < expected_index:
            return f"{match[0]} has the index of another part"
        part_counts[match["group"]] += 1
    return None
