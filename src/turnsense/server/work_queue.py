"""A bounded queue that runs inference on worker threads, off the event loop."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar, TypeVarTuple

from turnsense.server.errors import ApiError

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


class WorkQueue:
    """Use from the event loop: `with queue.reserve_slot(): await queue.run(function, argument)`."""

    def __init__(self, thread_count: int, capacity: int) -> None:
        self.pending_count = 0
        self._capacity = capacity
        self._executor = ThreadPoolExecutor(thread_count)

    @contextmanager
    def reserve_slot(self) -> Iterator[None]:
        if self.pending_count >= self._capacity:
            raise ApiError(429, f"The queue is at its limit of {self._capacity:,} requests. Retry shortly.")
        self.pending_count += 1
        try:
            yield
        finally:
            self.pending_count -= 1

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._executor, function, *arguments)

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)
