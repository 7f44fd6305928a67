"""Run a job on Ray Data. The model is sent through Ray's object store, so workers need no shared disk."""

import logging
import pickle
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from turnsense.batch.jobs import (
    Job,
    ResponseHandler,
    Result,
    Shard,
    WorkerResponse,
    capture_response,
    limit_to_one_cpu,
)
from turnsense.batch.ray_connection import connect_to_ray
from turnsense.errors import TurnsenseError

MAX_RETRY_COUNT = 4  # by default, Ray Data retries a shard that crashes its worker forever
_DATASET_SHARDS_PER_CPU = 16  # Ray Data cannot consume an iterator of this process, so shards go in datasets
_CPUS_PER_READER = 16


def run_on_ray(job: Job[Shard, Result], shards: Iterable[Shard], address: str) -> Iterator[Result]:
    """Read `shards` in this process, and yield their results in order."""
    with _submit_job(job, address) as remote_job:
        remaining_shards, handle_response = iter(shards), ResponseHandler()
        while window := list(islice(remaining_shards, _DATASET_SHARDS_PER_CPU * _get_cluster_cpu_count())):
            yield from map(
                handle_response, _process_dataset(_create_dataset(window, ordered=True), remote_job)
            )


def read_on_ray(
    job: Job[Shard, Result], readers: Sequence[Callable[[], Iterable[Shard]]], address: str
) -> Iterator[Result]:
    """Call `readers` on the cluster, distribute their shards, and yield the results in any order."""
    with _submit_job(job, address) as remote_job:
        from ray.data import TaskPoolStrategy

        # Requesting different resources keeps Ray from fusing this operator with the next one, which would
        # assign a whole file to one worker.
        dataset = _create_dataset(readers, ordered=False).map_batches(
            _call_readers,
            batch_size=None,
            batch_format="pyarrow",
            compute=TaskPoolStrategy(size=1 + _get_cluster_cpu_count() // _CPUS_PER_READER),
            num_cpus=0,
            max_retries=MAX_RETRY_COUNT,
        )
        yield from map(ResponseHandler(), _process_dataset(dataset, remote_job))


@contextmanager
def _submit_job(job: Job[Shard, Result], address: str) -> Iterator["_RemoteJob"]:
    with connect_to_ray(address):
        import ray.data

        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        # Ray 2.61 has no named parameter for `max_retries`.
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
        try:
            yield _RemoteJob(ray.put((job, job.read_files())))
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise TurnsenseError(
                f"Ray could not finish the run: {cause}\n"
                "Each node needs the same release of turnsense, and memory for a model on each core."
            ) from None


def _get_cluster_cpu_count() -> int:
    import ray

    return max(1, int(ray.cluster_resources().get("CPU", 0)))


def _create_dataset(items: Sequence[Any], *, ordered: bool) -> Any:
    import ray.data

    dataset = ray.data.from_arrow([_encode_block(item) for item in items])
    context = dataset.context
    context.execution_options.preserve_order = ordered
    context.target_max_block_size = 1  # one block, and so one task, for each shard
    context.enable_progress_bars = context.print_on_execution_start = False
    return dataset


def _process_dataset(dataset: Any, remote_job: "_RemoteJob") -> Iterator[WorkerResponse]:
    responses = dataset.map_batches(
        remote_job.process_block,
        batch_size=None,
        batch_format="pyarrow",
        num_cpus=1,
        max_retries=MAX_RETRY_COUNT,
    )
    for block in responses.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
        yield from _decode_block(block)


def _encode_block(item: object) -> Any:
    import pyarrow

    return pyarrow.table({"item": pyarrow.array([pickle.dumps(item)], pyarrow.large_binary())})


def _decode_block(block: Any) -> Iterator[Any]:
    return (pickle.loads(item.as_py()) for item in block["item"])


def _call_readers(block: Any) -> Iterator[Any]:
    try:
        for reader in _decode_block(block):
            yield from map(_encode_block, reader())
    except Exception as error:
        yield _encode_block(WorkerResponse.from_error(error))


@dataclass(frozen=True)
class _RemoteJob:
    object_reference: Any  # to the job and its files, in Ray's object store

    def process_block(self, block: Any) -> Iterator[Any]:
        for item in _decode_block(block):
            is_reader_error = isinstance(item, WorkerResponse)
            yield _encode_block(
                item if is_reader_error else capture_response(partial(self._process_shard, item))
            )

    def _process_shard(self, shard: object) -> object:
        return _load_job(self.object_reference)(shard)


@lru_cache(maxsize=1)  # Ray reuses a worker process for consecutive tasks
def _load_job(object_reference: Any) -> Callable[[Any], Any]:
    import ray

    limit_to_one_cpu()
    job, files = ray.get(object_reference)
    with tempfile.TemporaryDirectory() as directory:
        for name, content in files.items():
            Path(directory, name).parent.mkdir(parents=True, exist_ok=True)
            Path(directory, name).write_bytes(content)
        return partial(job.work, job.load(Path(directory)))
