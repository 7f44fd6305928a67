"""Split an iterable into lists of about equal size."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def split_into_chunks(
    items: Iterable[Item], get_size: Callable[[Item], int], target_size: int
) -> Iterator[list[Item]]:
    """Yield consecutive lists of `items`. Each but the last ends with the item that reaches `target_size`."""
    chunk, chunk_size = [], 0
    for item in items:
        chunk.append(item)
        chunk_size += get_size(item)
        if chunk_size >= target_size:
            yield chunk
            chunk, chunk_size = [], 0
    if chunk:
        yield chunk
