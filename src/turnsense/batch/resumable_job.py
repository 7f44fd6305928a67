"""Tag files into a directory with a part for each shard, skipping the parts that an earlier run finished."""

import io
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from importlib.metadata import version
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import msgspec

from turnsense.batch.executor import Workers, run
from turnsense.batch.input_identity import hash_input_paths, is_rereadable, reread_silently, sample_turns
from turnsense.batch.jobs import DEFAULT_PART_TURN_COUNT, Job, deserialise_dialogues
from turnsense.batch.parts import (
    PartsDirectory,
    open_parts_directory,
    remove_empty_directory,
    write_part_file,
)
from turnsense.batch.sharder import (
    NamedShard,
    ReaderDiagnostics,
    Sharder,
    group_input_files,
    is_in_object_store,
)
from turnsense.batch.tagging import TaggingOptions, build_dialogue_rows, create_model_job, list_speaker_roles
from turnsense.errors import InputError
from turnsense.formats.directories import Entry
from turnsense.formats.object_store import Location, ObjectStorePath
from turnsense.formats.reader import InputFiles, read_entries
from turnsense.formats.source import Options
from turnsense.formats.tables.plain_rows import write_rows
from turnsense.formats.target import Target
from turnsense.formats.writer import report_lost_fields, write, write_to
from turnsense.logs import logger
from turnsense.runtime.model import Model
from turnsense.storage.manifest import PartRecord
from turnsense.storage.permissions import create_private_directory

_PART_FORMATS = ("jsonl", "parquet")  # parts in other formats cannot be read as one table


@dataclass
class Progress:
    """`turn_count`, `role_counts` and `lost_fields` cover only the parts that this run tagged."""

    part_names: list[str] = field(default_factory=list)
    reused_part_count: int = 0
    turn_count: int = 0
    role_counts: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    lost_fields: Counter[str] = field(default_factory=Counter)


class _TaggedPart(NamedTuple):
    name: str
    content: bytes | None  # None if the worker has written the part
    record: PartRecord
    turn_count: int
    role_counts: Counter[tuple[str, str | None]]
    lost_fields: Counter[str]


_WorkerInput: TypeAlias = NamedShard | ReaderDiagnostics
_WorkerResult: TypeAlias = _TaggedPart | _WorkerInput


@dataclass(frozen=True)
class ResumableTaggingJob:
    """`report_progress` is called after each shard. `per_dialogue` writes a row for each dialogue."""

    model: Model
    workers: Workers = field(default_factory=Workers)
    options: TaggingOptions = field(default_factory=TaggingOptions)
    shard_turn_count: int = DEFAULT_PART_TURN_COUNT
    report_progress: Callable[[Progress], None] = lambda progress: None
    per_dialogue: bool = False

    def write_directory(
        self, input_files: InputFiles, directory: Location, format: str = "jsonl"
    ) -> Progress:
        """Write parts to `directory` that, in name order, equal the output of a single process."""
        if format not in _PART_FORMATS:
            raise InputError(
                f"A directory's parts are {' or '.join(_PART_FORMATS)}. For {format}, name a file."
            )
        if self.per_dialogue and format != "jsonl":  # each part would infer its own column types
            raise InputError(
                f"With a row for each dialogue, a directory's parts are jsonl. For {format}, name a file."
            )
        with self._write_parts(input_files, directory, format, is_temporary=False) as (_, progress):
            return progress

    def write_file(self, input_files: InputFiles, file: Location, format: str | None = None) -> Progress:
        """Write parts to a private directory next to `file`, then merge them into `file` and delete them."""
        directory = get_parts_directory(file)
        with self._write_parts(input_files, directory, "jsonl", is_temporary=True) as (parts, progress):
            paths = [directory / name for name in sorted(progress.part_names)]
            if self.per_dialogue:
                write_rows(_read_rows(paths), file, format=format)
            else:
                write(
                    read_entries([Entry(path, None) for path in paths], Options("native")),
                    file,
                    format=format,
                )
            parts.clear()
        remove_empty_directory(directory)
        return progress

    @contextmanager
    def _write_parts(
        self, input_files: InputFiles, directory: Location, format: str, *, is_temporary: bool
    ) -> Iterator[tuple[PartsDirectory, Progress]]:
        """Write all parts, then yield while `directory` is still locked."""
        self.options.validate(self.model)
        # Only a URI refers to the same directory on every worker.
        shared_directory = directory if isinstance(directory, ObjectStorePath) else None
        job = create_model_job(
            self.model, partial(_tag_part, self.options, self.per_dialogue, format, shared_directory)
        )
        file_digests = {name: sha256(content).hexdigest() for name, content in job.read_files().items()}
        settings = [
            file_digests,
            self.model.settings,
            self.options,
            self.per_dialogue,
            format,
            version("turnsense"),
        ]
        job_digest = sha256(msgspec.json.encode(settings, order="sorted")).hexdigest()
        with open_parts_directory(directory, job_digest, hash_input_paths(input_files)) as parts:
            sharders = [
                Sharder(group, index, job_digest, format, self.shard_turn_count, parts.finished_names)
                for index, group in enumerate(group_input_files(input_files))
            ]
            shards: Iterator[NamedShard] = (
                shard for sharder in sharders for shard in sharder.iterate_shards()
            )
            if not is_temporary:
                shards = _check_input(parts, input_files, shards)
            elif isinstance(directory, Path):
                create_private_directory(directory)
            progress = Progress()
            if self.workers.ray is not None and is_in_object_store(input_files):
                results = _read_and_tag_on_ray(job, sharders, self.workers.ray)
            else:
                results = self._tag_shards(job, shards, progress)
            parts.begin()
            try:
                with closing(results):
                    for result in results:
                        self._handle_result(result, parts, progress, input_files.options)
                parts.finish(progress.part_names)
            except BaseException:
                parts.abort()
                raise
            report_lost_fields(progress.lost_fields, format)
            yield parts, progress

    def _tag_shards(
        self, job: Job[_WorkerInput, _WorkerResult], shards: Iterator[NamedShard], progress: Progress
    ) -> Generator[_WorkerResult, None, None]:
        def skip_finished_shards() -> Iterator[NamedShard]:
            for shard in shards:
                if shard.content is None:
                    self._count_reused_part(shard, progress)
                else:
                    yield shard

        yield from run(job, skip_finished_shards(), self.workers, self.model)

    def _handle_result(
        self, result: _WorkerResult, parts: PartsDirectory, progress: Progress, reader_options: Options
    ) -> None:
        if isinstance(result, NamedShard):
            self._count_reused_part(result, progress)
        elif isinstance(result, ReaderDiagnostics):
            for error in result.skipped_errors:
                assert reader_options.on_bad
                reader_options.on_bad(error)
            for warning in result.warnings:
                logger.warning("%s", warning)
        else:
            parts.add_part(result.name, result.content, result.record)
            progress.part_names.append(result.name)
            progress.turn_count += result.turn_count
            progress.role_counts.update(result.role_counts)
            progress.lost_fields.update(result.lost_fields)
            self.report_progress(progress)

    def _count_reused_part(self, shard: NamedShard, progress: Progress) -> None:
        progress.part_names.append(shard.part_name)
        progress.reused_part_count += 1
        self.report_progress(progress)


def get_parts_directory(file: Location) -> Location:
    return file.with_name(f"{file.name}.parts")


def _read_rows(paths: list[Location]) -> Iterator[dict[str, Any]]:
    for path in paths:
        with path.open("rb") as file:
            yield from map(msgspec.json.decode, file)


def _check_input(
    parts: PartsDirectory, input_files: InputFiles, shards: Iterator[NamedShard]
) -> Iterator[NamedShard]:
    """Raise `InputError` if `parts` belong to another input. Returns all of `shards`."""
    if is_rereadable(input_files):
        with closing(reread_silently(input_files)) as dialogues:
            parts.check_input(dialogues, is_complete=True)
        return shards
    first_shards = list(islice(shards, 1))
    if first_shards and (content := first_shards[0].content) is not None:
        parts.check_input(deserialise_dialogues(content), is_complete=False)
    return chain(first_shards, shards)


def _read_and_tag_on_ray(
    job: Job[_WorkerInput, _WorkerResult], sharders: list[Sharder], address: str
) -> Generator[_WorkerResult, None, None]:
    from turnsense.batch.cluster import read_on_ray

    yield from read_on_ray(job, [sharder.to_remote() for sharder in sharders], address)


def _tag_part(
    options: TaggingOptions,
    per_dialogue: bool,
    format: str,
    shared_directory: ObjectStorePath | None,
    model: Model,
    shard: _WorkerInput,
) -> _WorkerResult:
    if isinstance(shard, ReaderDiagnostics) or shard.content is None:
        return shard
    dialogues, file = deserialise_dialogues(shard.content), io.BytesIO()
    tagged_dialogues = list(options.tag_dialogues(model, dialogues))
    target = Target(file)
    if per_dialogue:
        target.write_json_lines(build_dialogue_rows(tagged_dialogues))
    else:
        write_to(target, tagged_dialogues, format)
    content = file.getvalue()
    if shared_directory:
        write_part_file(shared_directory, shard.part_name, content)
    return _TaggedPart(
        name=shard.part_name,
        content=None if shared_directory else content,
        record=PartRecord(
            len(content), sha256(content).hexdigest(), sample_turns(dialogues, tagged_dialogues)
        ),
        turn_count=sum(len(dialogue.turns) for dialogue in dialogues),
        role_counts=Counter(pair for dialogue in tagged_dialogues for pair in list_speaker_roles(dialogue)),
        lost_fields=target.lost_counts,
    )
