"""The teacher's token vectors, which cost more than a training step, computed once and kept on disk."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from turnsense.backend.graph import Array
from turnsense.backend.text_encoder import TextEncoder
from turnsense.text.transcript import Fragment

_LENGTH_TYPE = np.dtype("<i4")


class VectorCache:
    """Two append-only files in `directory`: the int8 vectors of `fragments`, and their token counts.

    It keeps what an interrupted run wrote completely. Read only after the last `encode_remaining`.
    """

    def __init__(self, directory: Path, fragments: Iterable[Fragment], hidden_size: int) -> None:
        self._indices = {fragment: index for index, fragment in enumerate(dict.fromkeys(fragments))}
        self._row_type = np.dtype([("scale", "<f4", 1), ("values", "i1", hidden_size)])
        self._rows_path, self._lengths_path = directory / "vectors.bin", directory / "lengths.bin"
        directory.mkdir(exist_ok=True)
        with self._rows_path.open("ab") as rows_file, self._lengths_path.open("ab") as lengths_file:
            ends = np.fromfile(self._lengths_path, _LENGTH_TYPE).cumsum()
            self._offsets: list[int] = [0, *ends[ends * self._row_type.itemsize <= rows_file.tell()].tolist()]
            rows_file.truncate(self._offsets[-1] * self._row_type.itemsize)
            lengths_file.truncate((len(self._offsets) - 1) * _LENGTH_TYPE.itemsize)

    def __contains__(self, fragment: Fragment) -> bool:
        return self._indices[fragment] < len(self._offsets) - 1

    def list_remaining(self) -> list[Fragment]:
        return list(self._indices)[len(self._offsets) - 1 :]

    def encode_remaining(self, encoder: TextEncoder, group_size: int) -> Iterator[None]:
        """Encode and store the missing fragments in order. Yield after every `group_size` of them."""
        fragments = self.list_remaining()
        groups = (fragments[start : start + group_size] for start in range(0, len(fragments), group_size))
        for _, encoded in encoder.stream(groups, lambda group: group):
            self._append_vectors([item.vectors for item in encoded])
            yield

    def read_vectors(self, fragments: Sequence[Fragment]) -> Array:
        """Return the concatenated vectors [tokens, hidden_size] of `fragments`."""
        indices = map(self._indices.__getitem__, fragments)
        rows = self._rows[[row for index in indices for row in range(*self._offsets[index : index + 2])]]
        vectors: Array = rows["values"] * rows["scale"]
        return vectors

    @cached_property
    def _rows(self) -> Array:
        return np.asarray(np.memmap(self._rows_path, self._row_type, "r"))

    def _append_vectors(self, parts: Sequence[Array]) -> None:
        vectors = np.concatenate(parts)
        rows = np.empty(len(vectors), self._row_type)
        rows["scale"] = np.abs(vectors).max(axis=1, keepdims=True) / 127 + 1e-12
        rows["values"] = np.rint(vectors / rows["scale"])
        lengths = np.array([len(part) for part in parts], _LENGTH_TYPE)
        for path, array in ((self._rows_path, rows), (self._lengths_path, lengths)):
            with path.open("ab") as file:
                file.write(array.tobytes())
        self._offsets += (self._offsets[-1] + lengths.cumsum()).tolist()
