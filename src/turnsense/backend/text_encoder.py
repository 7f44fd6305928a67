"""Encode texts as token vectors. This is most of the cost of tagging."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
from tokenizers import Tokenizer

from turnsense.backend.graph import Array, OnnxGraph
from turnsense.chunks import split_into_chunks
from turnsense.cpu import get_cpu_count
from turnsense.errors import ModelError
from turnsense.text.tokens import Tokens, insert_prefix, split_into_windows, tokenise_prefix
from turnsense.text.transcript import Fragment
from turnsense.text.word_tokeniser import create_text_tokeniser

_CHUNK_LENGTH = (
    80_000  # characters encoded together: 30 MB of vectors for English. Fewer leave batches half empty
)
_TEXT_OVERHEAD = 10  # what a text, or an item with none, adds to a chunk besides its characters
_BATCH_TOKEN_COUNT = 384  # keeps a batch's activations in the processor's cache
_MAX_RECURRING_LENGTH = 48  # characters; longer texts seldom recur
_RECURRING_TEXT_COUNT = 2_000  # short texts whose vectors a stream keeps: about 25 MB
_MAX_SMALL_GRAPH_SIZE = 8_000_000  # bytes; a distilled encoder is below it, and MiniLM-L3 is twice as large
Item = TypeVar("Item")
Mapper: TypeAlias = Callable[[Callable[[list[list[int]]], Array], list[list[list[int]]]], Iterator[Array]]


class EncodedText(NamedTuple):
    tokens: Tokens
    vectors: Array  # [tokens, width]


def load_tokenizer(path: Path) -> Tokenizer:
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # tokenizers raises the base class
        raise ModelError(f"{path} is missing or damaged. Copy it again.") from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # "[SEP]" in a transcript is only text
    return tokenizer


class TextEncoder:
    """Batches hold inputs of equal length and int8 scales are fixed, so no text affects another's vectors."""

    def __init__(self, model_directory: Path, *, is_lazy: bool = False) -> None:
        """Set `is_lazy` if the encoder may not be used; see `OnnxGraph`."""
        self._graph_path = model_directory / "encoder.onnx"
        self._file_identity = _get_file_identity(self._graph_path)
        self._graph = OnnxGraph(self._graph_path, is_lazy=is_lazy)
        # A small encoder is too quick to gain from threads.
        self.is_small = self._graph_path.stat().st_size < _MAX_SMALL_GRAPH_SIZE
        self.is_busy: Callable[[], bool] = lambda: False  # a server says when other turns are waiting
        self._tokenizer = load_tokenizer(model_directory / "tokenizer.json")
        self._tokenise_text = create_text_tokeniser(self._tokenizer)

    @cached_property
    def _live_graph(self) -> OnnxGraph:
        """A session with two threads, which has lower latency for one turn but uses more CPU time."""
        with suppress(ModelError):
            # By now the directory may be gone, or hold another model.
            if (
                get_cpu_count() > 1
                and not self.is_small
                and (graph := OnnxGraph(self._graph_path, 2))
                and _get_file_identity(self._graph_path) == self._file_identity
            ):
                return graph
        return self._graph

    def encode(self, fragments: Sequence[Fragment], mapper: Mapper | None = None) -> Iterator[EncodedText]:
        """Encode `fragments` in order. With a thread pool's `map` as `mapper`, the work starts at once."""
        distinct = list(dict.fromkeys(fragments))
        tokens = {fragment: self._tokenise_text(fragment.text) for fragment in distinct}
        batches: list[list[list[int]]] = []
        open_batch_indices: dict[int, int] = {}
        locations = defaultdict(list)
        for fragment in distinct:
            prefix_ids = tokenise_prefix(self._tokenizer, fragment.prefix)
            for ids, output_slice in split_into_windows(insert_prefix(tokens[fragment].ids, prefix_ids)):
                batch = open_batch_indices.get(len(ids))
                if batch is None or len(batches[batch]) * len(ids) >= _BATCH_TOKEN_COUNT:
                    batch = open_batch_indices[len(ids)] = len(batches)
                    batches.append([])
                locations[fragment].append((batch, len(batches[batch]), output_slice))
                batches[batch].append(ids)
        graph = self._graph if mapper or self.is_busy() else self._live_graph
        pending_results = (mapper or map)(
            lambda batch: graph(ids=np.array(batch, np.int64))["vectors"], batches
        )

        def collect_results() -> Iterator[EncodedText]:
            results: list[Array] = []
            for fragment in fragments:
                result_count = 1 + max(batch for batch, _, _ in locations[fragment])
                results += islice(pending_results, max(result_count - len(results), 0))
                parts = [
                    results[batch][row, output_slice] for batch, row, output_slice in locations[fragment]
                ]
                vectors = parts[0] if len(parts) == 1 else np.concatenate(parts)
                if prefix_length := len(vectors) - len(tokens[fragment].ids):
                    vectors = np.delete(vectors, slice(1, 1 + prefix_length), axis=0)
                yield EncodedText(tokens[fragment], vectors)

        return collect_results()

    def stream(
        self,
        items: Iterable[Item],
        get_fragments: Callable[[Item], Sequence[Fragment]],
        get_all_fragments: Callable[[Item], Sequence[Fragment]] | None = None,
    ) -> Iterator[tuple[Item, list[EncodedText]]]:
        """Yield each item with its encoded fragments. All cores encode one chunk ahead of the caller.

        If an item has text besides `get_fragments`, `get_all_fragments` bounds how much is read ahead.
        """

        def measure_item(item: Item) -> int:
            fragments = (get_all_fragments or get_fragments)(item)
            return _TEXT_OVERHEAD + sum(_TEXT_OVERHEAD + len(text) for text, _ in fragments)

        def submit_chunk(chunk: list[Item]) -> Iterator[tuple[Item, list[EncodedText]]]:
            fragments = [fragment for item in chunk for fragment in get_fragments(item)]
            known = {fragment: recent[fragment] for fragment in fragments if fragment in recent}
            results = self.encode([fragment for fragment in fragments if fragment not in known], mapper)

            def get_result(fragment: Fragment) -> EncodedText:
                encoded = known.get(fragment) or next(results)
                if fragment in recent:
                    recent.move_to_end(fragment)
                elif len(fragment.text) <= _MAX_RECURRING_LENGTH:
                    # A copy, because a view would keep its whole batch in memory.
                    recent[fragment] = EncodedText(encoded.tokens, encoded.vectors.copy())
                    if len(recent) > _RECURRING_TEXT_COUNT:
                        recent.popitem(last=False)
                return encoded

            return ((item, list(map(get_result, get_fragments(item)))) for item in chunk)

        # Not shared between streams, or a server's response time would reveal other clients' texts.
        recent: OrderedDict[Fragment, EncodedText] = OrderedDict()
        pending_chunks: deque[Iterator[tuple[Item, list[EncodedText]]]] = deque()
        pool = ThreadPoolExecutor(cpu_count := get_cpu_count())
        mapper: Mapper = pool.map if cpu_count > 1 else map
        try:
            for chunk in split_into_chunks(items, measure_item, _CHUNK_LENGTH):
                pending_chunks.append(submit_chunk(chunk))
                if len(pending_chunks) > 1:
                    yield from pending_chunks.popleft()
            if pending_chunks:
                yield from pending_chunks.popleft()
        finally:
            pool.shutdown(cancel_futures=True)


def _get_file_identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
