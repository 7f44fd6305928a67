"""Select the backend that runs a job: this process, worker processes or Ray."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from turnsense.batch.jobs import Job, Result, Shard
from turnsense.cpu import get_cpu_count
from turnsense.errors import InputError
from turnsense.extras import require_extra

# With a full encoder, a fifth of tagging runs on one thread, so threads cannot saturate this many CPUs. They
# saturate fewer, and use less memory than processes.
_MIN_CPU_COUNT_FOR_PROCESSES = 4
_MIN_SHARD_COUNT_FOR_PROCESSES = 3  # fewer shards finish in about the time that workers take to start


@dataclass(frozen=True)
class Workers:
    """`ray` is a cluster's address or `local`. Without it, `processes` is the number of worker processes.

    With 1, the current process does the work, with threads. A script that asks for more needs
    `if __name__ == "__main__":`, because each worker imports it.
    """

    processes: int = 1
    ray: str | None = None

    def __post_init__(self) -> None:
        if self.processes < 1:
            raise InputError(f"Expected `processes` to be 1 or more, and got {self.processes}.")
        if self.ray is not None:
            require_extra("ray", "Running on Ray", "ray", "pandas", "pyarrow")


def get_default_process_count(*, uses_threads: bool = True) -> int:
    """Return the CPU count if a process for each is faster than one process, and otherwise 1.

    `uses_threads` is whether most of the work runs on a thread pool, as `Model.uses_threads` reports.
    """
    cpu_count = get_cpu_count()
    return cpu_count if cpu_count >= _MIN_CPU_COUNT_FOR_PROCESSES or not uses_threads else 1


def run(
    job: Job[Shard, Result], shards: Iterable[Shard], workers: Workers, loaded: object = None
) -> Iterator[Result]:
    """Yield the result of each of `shards`, in order. Only a few shards for each worker are read ahead.

    `loaded` is the result of `job.load`, if the caller has it. It is used when this process does the work.
    """
    remaining_shards = iter(shards)
    lookahead_count = _MIN_SHARD_COUNT_FOR_PROCESSES if workers.processes > 1 else 1
    first_shards = list(islice(remaining_shards, lookahead_count))
    if not first_shards:
        return
    all_shards = chain(first_shards, remaining_shards)
    if workers.ray is not None:
        from turnsense.batch.cluster import run_on_ray

        yield from run_on_ray(job, all_shards, workers.ray)
    elif len(first_shards) == _MIN_SHARD_COUNT_FOR_PROCESSES:
        from turnsense.batch.processes import run_in_processes

        yield from run_in_processes(job, all_shards, workers.processes)
    else:
        loaded = job.load(job.directory) if loaded is None else loaded
        for shard in all_shards:
            yield job.work(loaded, shard)
