"""List the files of a directory that contain conversations."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from turnsense.errors import InputError
from turnsense.formats.catalogue import READERS, get_format_suffix, remove_gzip_suffix
from turnsense.formats.object_store import Location, ObjectStorePath
from turnsense.logs import logger
from turnsense.storage.manifest import MANIFEST_NAME, UNFINISHED_NAME, verify_parts_directory

# Hidden files, Office lock files, macOS archive metadata, documentation, markers and label stores.
_IGNORED_NAME = re.compile(
    r"\.|~\$|__(MACOSX|pycache__)$|(readme|licen[cs]e)(\.\w+)?$|_(SUCCESS|turnsense\.json)$|.+\.labelling$",
    re.IGNORECASE,
)


class Entry(NamedTuple):
    path: Location | None  # None is standard input
    id: str | None


def list_input_files(path: Location, format: str | None) -> list[Entry]:
    """Return the file `path`, or the files below the directory `path`, with their relative paths as ids."""
    if not path.exists():
        raise InputError(f"{path}: There is no such file or directory.")
    if not path.is_dir():
        return [Entry(path if isinstance(path, Path) else path.walk()[0], _derive_id(path.name))]
    formats = [READERS[format]] if format else READERS.values()
    suffixes = {suffix for reader in formats for suffix in reader.suffixes}
    files = dict(_walk_directory(path, "", frozenset()) if isinstance(path, Path) else _list_objects(path))
    readable_files = {name: file for name, file in files.items() if get_format_suffix(file) in suffixes}
    if not readable_files:
        raise InputError(f"{path}: The directory has no files that end in {', '.join(sorted(suffixes))}.")
    if other_suffixes := sorted(
        {get_format_suffix(file) or "no suffix" for file in files.values()} - suffixes
    ):
        count = len(files) - len(readable_files)
        logger.warning(
            "%s: Files of other kinds (%s) were not read: %d.", path, ", ".join(other_suffixes), count
        )
    return [Entry(file, _derive_id(name)) for name, file in readable_files.items()]


def is_rasa_project(directory: Path) -> bool:
    return (directory / "data").is_dir() and bool(list_rasa_domain_files(directory))


def list_rasa_domain_files(directory: Path) -> list[Path]:
    """Return the files of a Rasa project's domain, which is one file or a directory."""
    return sorted([*directory.glob("domain.y*ml"), *directory.glob("domain/**/*.y*ml")])


def _list_objects(directory: ObjectStorePath) -> Iterator[tuple[str, Location]]:
    for file in directory.walk():
        if file.name in (MANIFEST_NAME, UNFINISHED_NAME):
            verify_parts_directory(replace(file, key=file.key.rpartition("/")[0]))
        name = file.key.removeprefix(f"{directory.key}/")
        if not any(map(_IGNORED_NAME.match, name.split("/"))):
            yield name, file


def _walk_directory(
    directory: Path, prefix: str, ancestors: frozenset[Path]
) -> Iterator[tuple[str, Location]]:
    """Yield (relative path, path) for each file. `prefix` is the relative path of `directory`."""
    if directory.resolve() in ancestors:  # a symbolic link cycle
        return
    if ancestors and (directory / "card.json").is_file() and (directory / "schema.json").is_file():
        return  # a model directory
    ancestors |= {directory.resolve()}
    verify_parts_directory(directory)
    if (directory / "utterances.jsonl").is_file() and (directory / "index.json").is_file():
        # The ConvoKit reader opens the corpus's other files.
        yield f"{prefix}utterances.jsonl", directory / "utterances.jsonl"
    elif is_rasa_project(directory):
        if (directory / "tests").is_dir():
            logger.warning(
                "%s: Only data/ is read. To read the test stories, name tests/ as an input.", directory
            )
        yield from _walk_directory(directory / "data", f"{prefix}data/", ancestors)
    else:
        try:
            paths = sorted(directory.iterdir(), key=lambda path: os.path.normcase(path.name))
        except OSError as error:
            raise InputError(f"{directory}: The directory cannot be read: {error.strerror}.") from None
        for path in paths:
            if not _IGNORED_NAME.match(path.name):
                name = prefix + path.name
                yield from _walk_directory(path, f"{name}/", ancestors) if path.is_dir() else [(name, path)]


def _derive_id(file_name: str) -> str:
    # A file name can have bytes that are not valid Unicode, which an id cannot.
    return os.fsencode(remove_gzip_suffix(PurePosixPath(file_name)).with_suffix("").as_posix()).decode(
        errors="replace"
    )
