"""The definition of a job, and the transport of its shards, results, warnings and errors."""

import os
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from turnsense.chunks import split_into_chunks
from turnsense.cpu import CPU_COUNT_VARIABLE, limit_blas_threads
from turnsense.dialogue import Dialogue
from turnsense.errors import TurnsenseError
from turnsense.logs import logger, redirect_warnings

Shard = TypeVar("Shard")
Result = TypeVar("Result")

DEFAULT_PART_TURN_COUNT = 10_000  # of a shard that is written to a file
_CHARACTERS_PER_TURN = 200  # a longer turn counts as several, so that shards take about equal time
_DIALOGUES_DECODER = msgspec.json.Decoder(list[Dialogue])


@dataclass(frozen=True)
class Job(Generic[Shard, Result]):
    """Each worker calls `load(directory)` once, then `work(loaded, shard)` for each of its shards.

    Both must be classes, module-level functions or partials of those. On a cluster, `load` receives a
    temporary copy of `directory` that is deleted when it returns, and a shard is retried if its worker dies.
    The copy has the files in `file_names`, or all files if that is None.
    """

    directory: Path
    load: Callable[[Path], Any]
    work: Callable[[Any, Shard], Result]
    file_names: Sequence[str] | None = None

    def read_files(self) -> dict[str, bytes]:
        """Return the content of the files that `load` needs, by relative path."""
        names = self.file_names
        if names is None:
            paths = filter(Path.is_file, self.directory.rglob("*"))
            names = [path.relative_to(self.directory).as_posix() for path in paths]
        return {name: (self.directory / name).read_bytes() for name in sorted(names)}


def shards(dialogues: Iterable[Dialogue], turns: int = 2_000) -> Iterator[list[Dialogue]]:
    """Yield consecutive lists of whole `dialogues` that have about `turns` turns each."""
    return split_into_chunks(dialogues, _estimate_turn_count, turns)


def _estimate_turn_count(dialogue: Dialogue) -> int:
    character_count = sum(len(turn.text) for turn in dialogue.turns)
    return max(1, len(dialogue.turns), character_count // _CHARACTERS_PER_TURN)


def serialise_dialogues(dialogues: list[Dialogue]) -> bytes:
    """Encode a shard as JSON. One process does this for all workers, and pickle takes four times as long."""
    return msgspec.json.encode(dialogues)


def deserialise_dialogues(content: bytes) -> list[Dialogue]:
    return _DIALOGUES_DECODER.decode(content)


class WorkerResponse(NamedTuple):
    """A worker returns its error as a value, because a raised one is logged and can quote a transcript."""

    result: Any = None
    error: Exception | None = None
    warnings: Sequence[str] = ()

    @classmethod
    def from_error(cls, error: Exception) -> "WorkerResponse":
        if not isinstance(error, TurnsenseError | OSError):
            error = RuntimeError(f"A worker failed:\n{''.join(traceback.format_exception(error))}")
        return cls(error=error)


def capture_response(function: Callable[[], object]) -> WorkerResponse:
    """Call `function` and return its result and warnings, or its error."""
    warnings: list[str] = []
    try:
        with redirect_warnings(warnings.append):
            return WorkerResponse(function(), warnings=warnings)
    except Exception as error:
        return WorkerResponse.from_error(error)


class ResponseHandler:
    """Returns a response's result or raises its error, and logs each distinct warning once."""

    def __init__(self) -> None:
        self._logged_warnings: set[str] = set()

    def __call__(self, response: WorkerResponse) -> Any:
        for warning in response.warnings:
            if warning not in self._logged_warnings:
                self._logged_warnings.add(warning)
                logger.warning("%s", warning)
        if response.error:
            raise response.error
        return response.result


def limit_to_one_cpu() -> None:
    """Make this worker's models single-threaded, because each other CPU has its own worker."""
    os.environ[CPU_COUNT_VARIABLE] = "1"
    limit_blas_threads()
