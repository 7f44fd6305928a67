"""Write dialogues to a file: select the format, write atomically, and report unsupported fields."""

import gzip
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from turnsense.dialogue import Dialogue, require_dialogues
from turnsense.errors import InputError
from turnsense.formats.catalogue import WRITERS, get_format_by_suffix, get_format_suffix, resolve_format_name
from turnsense.formats.object_store import (
    Location,
    ObjectStorePath,
    resolve_location,
    write_location_atomically,
)
from turnsense.formats.target import Target
from turnsense.logs import logger
from turnsense.storage.paths import STANDARD_STREAM, PathLike


def write(
    dialogues: Iterable[Dialogue], path: PathLike | ObjectStorePath, *, format: str | None = None
) -> None:
    """Write `dialogues` atomically to the file `path`, or to standard output (`-`).

    The suffix selects the format unless `format` is given, and `.gz` compresses the file. If `dialogues` is
    empty and `path` is a file with content, raises `InputError` and leaves the file unchanged.
    """
    location = resolve_location(path)
    format = get_output_format(location, format)
    with open_target(location) as target:
        write_to(target, _require_content(dialogues, location), format)
    report_lost_fields(target.lost_counts, format)


@contextmanager
def open_target(location: Location) -> Iterator[Target]:
    """Open `location` for an atomic write, with gzip compression if its name ends in `.gz`."""
    is_stdout = str(location) == STANDARD_STREAM
    with ExitStack() as stack:
        file: Any = (
            sys.stdout.buffer if is_stdout else stack.enter_context(write_location_atomically(location))
        )
        if location.name.lower().endswith(".gz"):
            # Omit the file name and the modification time, so that the output is reproducible.
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        yield Target(file, is_stdout)
        if is_stdout:
            file.flush()


def protect_existing_output(location: Location) -> None:
    """Raise `InputError` if `location` is a file with content. Called when the input was empty."""
    if str(location) != STANDARD_STREAM and location.is_file():
        with location.open("rb") as file:
            if file.read(1):
                raise InputError(
                    f"The input has no conversations, so {location} was not replaced. "
                    "Check the input, or delete the output first."
                )


def _require_content(dialogues: Iterable[Dialogue], location: Location) -> Iterator[Dialogue]:
    has_content = False
    for dialogue in require_dialogues(dialogues):
        has_content = has_content or bool(dialogue.turns or dialogue.lexicon or dialogue.settings)
        yield dialogue
    if not has_content:
        protect_existing_output(location)


def write_to(target: Target, dialogues: Iterable[Dialogue], format: str) -> Counter[str]:
    """Write `dialogues` to `target`, and return the counts of the fields that `format` does not support."""
    try:
        WRITERS[format].load()(dialogues, target)
    except UnicodeEncodeError:
        raise InputError(
            "A text contains half of a surrogate pair, which is not Unicode. Remove it."
        ) from None
    return target.lost_counts


def report_lost_fields(lost_counts: Counter[str], format: str) -> None:
    if lost_counts:
        summary = ", ".join(f"{name} ({count:,})" for name, count in lost_counts.items())
        logger.warning(
            "The %s format does not support, and omits: %s. JSON Lines keeps everything.", format, summary
        )


def get_output_format(path: Location, format: str | None) -> str:
    """Return the format that `write` would use, so that a caller can fail before starting long work."""
    name = (
        resolve_format_name(format, WRITERS)
        if format
        else get_format_by_suffix(get_format_suffix(path), WRITERS)
    )
    if name is None:
        suffixes = ", ".join(suffix for writer in WRITERS.values() for suffix in writer.suffixes if suffix)
        raise InputError(
            f"{path}: turnsense does not write {get_format_suffix(path)} files. Use one of: {suffixes}."
        )
    WRITERS[name].load()  # raises if a required extra is not installed
    return name
