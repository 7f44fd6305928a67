"""Run a job in worker processes on this machine.

Each worker has its own pipe. The standard library's pool shares one, and can hang when a worker is killed.
"""

import multiprocessing
import signal
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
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
from turnsense.cpu import reduce_garbage_collection
from turnsense.errors import TurnsenseError

_PENDING_SHARDS_PER_WORKER = 3  # so that one slow shard does not leave the other workers idle


def run_in_processes(
    job: Job[Shard, Result], shards: Iterable[Shard], process_count: int
) -> Iterator[Result]:
    # A forked child would inherit ONNX Runtime's sessions without their threads.
    context = multiprocessing.get_context("spawn")
    idle_pipes: SimpleQueue[Any] = SimpleQueue()
    futures: deque[Future[WorkerResponse]] = deque()
    processes: list[Any] = []
    handle_response = ResponseHandler()

    def send_shard(shard: Shard) -> Any:
        pipe = idle_pipes.get()
        try:
            pipe.send(shard)
            return pipe.recv()
        except (EOFError, OSError):
            raise TurnsenseError(
                "A worker process died, perhaps for lack of memory. Run again with fewer: --workers N."
            ) from None
        finally:
            idle_pipes.put(pipe)

    thread_pool = ThreadPoolExecutor(process_count)
    try:
        for shard in shards:
            if len(processes) < process_count:
                parent_pipe, child_pipe = context.Pipe()
                process = context.Process(target=_run_worker, args=(child_pipe,), daemon=True)
                process.start()
                processes.append(process)
                child_pipe.close()
                with suppress(OSError):  # `send_shard` reports a dead worker
                    parent_pipe.send(job)
                idle_pipes.put(parent_pipe)
            futures.append(thread_pool.submit(send_shard, shard))
            while futures and (
                len(futures) >= process_count * _PENDING_SHARDS_PER_WORKER or futures[0].done()
            ):
                yield handle_response(futures.popleft().result())
        while futures:
            yield handle_response(futures.popleft().result())
    finally:
        for process in processes:
            process.kill()
        for process in processes:
            process.join()
        thread_pool.shutdown(cancel_futures=True)


def _run_worker(pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent also receives Ctrl-C, and kills the workers
    limit_to_one_cpu()
    reduce_garbage_collection()
    with suppress(EOFError, OSError):  # the parent has exited
        job = pipe.recv()  # not an argument, because it imports NumPy, which must follow the CPU limit
        load_cached = cache(job.load)
        while True:
            shard = pipe.recv()
            pipe.send(capture_response(lambda: job.work(load_cached(job.directory), shard)))  # noqa: B023
