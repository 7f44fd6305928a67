"""The input options that all commands share, and the reader that applies them.

def command(data: Inputs, format: Format = None, column: Columns = None, skip_bad: SkipBad = False):
    with open_inputs(format, column, skip_bad, out=out) as read:
        write(read(data), out)
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from turnsense import formats
from turnsense.cli.terminal import print_note
from turnsense.dialogue import Dialogue
from turnsense.errors import InputError
from turnsense.formats.object_store import protect_input_locations
from turnsense.formats.reader import InputFiles, find_input_files, read_entries
from turnsense.storage.paths import STANDARD_STREAM, PathLike

Inputs: TypeAlias = Annotated[
    list[Path], typer.Argument(help="Files or directories of conversations, or - for standard input.")
]
Format: TypeAlias = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="NAME",
        help=f"The input's format, if its suffix does not determine it: {', '.join(formats.READERS)}.",
    ),
]
Columns: TypeAlias = Annotated[
    list[str] | None,
    typer.Option(
        "--column", metavar="FIELD=NAME", help="The table column that has a field, as in text=Body."
    ),
]
To: TypeAlias = Annotated[
    str | None,
    typer.Option(
        "--to",
        metavar="NAME",
        help=f"The output's format, if its suffix does not determine it: {', '.join(formats.WRITERS)}.",
    ),
]
SkipBad: TypeAlias = Annotated[
    bool, typer.Option("--skip-bad", help="Skip bad lines and files, and count them.")
]
Read: TypeAlias = Callable[[PathLike | Sequence[PathLike]], Iterator[Dialogue]]

_MAX_PRINTED_ERROR_COUNT = 10


@dataclass
class Reader:
    format: str | None
    columns: dict[str, str]
    skip_bad: bool
    out: PathLike | None
    check_offsets: bool
    # Training reads its unlabelled data more than once, and a bad line counts once.
    skipped_error_hashes: set[int] = field(default_factory=set)

    def __call__(self, paths: PathLike | Sequence[PathLike]) -> Iterator[Dialogue]:
        return read_entries(*self.find(paths))

    def find(self, paths: PathLike | Sequence[PathLike]) -> InputFiles:
        input_paths = list(paths) if isinstance(paths, Sequence) and not isinstance(paths, str) else [paths]
        protect_input_locations(self.out, input_paths)
        on_bad = self._record_error if self.skip_bad else None
        input_files = find_input_files(input_paths, self.format, self.columns, on_bad, self.check_offsets)
        if self.out is None or str(self.out) == STANDARD_STREAM:
            # Standard output may be redirected into an input directory, but not to a file that is read.
            protect_input_locations(self.out, [entry.path for entry in input_files.entries if entry.path])
        return input_files

    def _record_error(self, error: InputError) -> None:
        if (
            len(self.skipped_error_hashes) < _MAX_PRINTED_ERROR_COUNT
            and hash(str(error)) not in self.skipped_error_hashes
        ):
            print_note(f"Skipped {error}")
        self.skipped_error_hashes.add(hash(str(error)))


@contextmanager
def open_inputs(
    format: str | None = None,
    column: Sequence[str] | None = None,
    skip_bad: bool = False,
    *,
    out: PathLike | None = None,
    check_offsets: bool = True,
) -> Iterator[Reader]:
    """Yield a function that reads paths lazily and refuses any that `out` would overwrite.

    When the block ends, the count of skipped items is printed to standard error.
    """
    read = Reader(format, _parse_column_options(column or []), skip_bad, out, check_offsets)
    yield read
    if count := len(read.skipped_error_hashes):
        print_note(f"Skipped {count:,} bad {'item' if count == 1 else 'items'} in all.")


def _parse_column_options(pairs: Sequence[str]) -> dict[str, str]:
    columns = {}
    for pair in pairs:
        key, _, name = (part.strip() for part in pair.partition("="))
        if not (key and name):
            raise InputError(f"--column takes FIELD=NAME, as in text=Body, and got {pair!r}.")
        columns[key] = name
    return columns
