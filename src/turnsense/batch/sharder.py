"""Split input files into named shards. The names are the same in this process and on a cluster's workers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import NamedTuple

from turnsense.batch.jobs import serialise_dialogues, shards
from turnsense.chunks import split_into_chunks
from turnsense.errors import InputError
from turnsense.formats.directories import Entry
from turnsense.formats.object_store import ObjectStorePath
from turnsense.formats.reader import InputFiles, read_entries
from turnsense.logs import redirect_warnings

_GROUP_BYTE_COUNT = 32_000_000  # small files share a reader, and therefore shards


class NamedShard(NamedTuple):
    part_name: str
    content: bytes | None  # the serialised dialogues, or None if the part is finished


class ReaderDiagnostics(NamedTuple):
    """The errors and warnings of a reader on a cluster, for the driver to report."""

    skipped_errors: list[InputError]
    warnings: list[str]


def is_in_object_store(input_files: InputFiles) -> bool:
    return all(isinstance(entry.path, ObjectStorePath) for entry in input_files.entries)


def group_input_files(input_files: InputFiles) -> Iterator[InputFiles]:
    """Yield the files of each reader. Local files have one reader, which is this process."""

    def get_remote_size(entry: Entry) -> int:
        return entry.path.size if isinstance(entry.path, ObjectStorePath) else 0

    for entries in split_into_chunks(input_files.entries, get_remote_size, _GROUP_BYTE_COUNT):
        yield InputFiles(entries, input_files.options)


@dataclass(frozen=True)
class Sharder:
    """Names each shard by its position in the input, a digest of the job and a digest of its dialogues."""

    input_files: InputFiles
    group_index: int
    job_digest: str
    format: str
    turn_count: int
    finished_names: frozenset[str]

    def iterate_shards(self) -> Iterator[NamedShard]:
        for index, dialogues in enumerate(shards(read_entries(*self.input_files), self.turn_count)):
            content = serialise_dialogues(dialogues)
            digests = f"{self.job_digest[:12]}-{sha256(content).hexdigest()[:20]}"
            name = f"part-{self.group_index:06}-{index:07}-{digests}.{self.format}"
            yield NamedShard(name, None if name in self.finished_names else content)

    def to_remote(self) -> "RemoteSharder":
        entries, options = self.input_files
        input_files = InputFiles(entries, replace(options, on_bad=None))
        return RemoteSharder(replace(self, input_files=input_files), skip_bad=options.on_bad is not None)


@dataclass(frozen=True)
class RemoteSharder:
    """Yields the reader's diagnostics after its shards, which keeps them out of Ray's logs."""

    sharder: Sharder
    skip_bad: bool

    def __call__(self) -> Iterator[NamedShard | ReaderDiagnostics]:
        diagnostics = ReaderDiagnostics([], [])
        entries, options = self.sharder.input_files
        options = replace(options, on_bad=diagnostics.skipped_errors.append if self.skip_bad else None)
        with redirect_warnings(diagnostics.warnings.append):
            yield from replace(self.sharder, input_files=InputFiles(entries, options)).iterate_shards()
        if any(diagnostics):
            yield diagnostics
