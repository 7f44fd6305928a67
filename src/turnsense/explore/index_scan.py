"""Read all dialogues of an index, or a sample of them, with their vectors."""

from collections.abc import Iterator
from operator import itemgetter

from msgspec.structs import replace

from turnsense.backend.graph import Array
from turnsense.chunks import split_into_chunks
from turnsense.dialogue import Dialogue
from turnsense.explore.store.dialogues import open_dialogue_store
from turnsense.explore.store.directory import IndexDirectory, create_index_error
from turnsense.explore.store.vectors import VectorStore

_BATCH_TURN_COUNT = 20_000


def scan_index(
    directory: IndexDirectory, vectors: VectorStore, sample_turn_count: int | None
) -> Iterator[tuple[Dialogue, Array]]:
    # No connection stays open between batches, because it would block a writer.
    for batch in split_into_chunks(
        _select_dialogues(directory, sample_turn_count), itemgetter(1), _BATCH_TURN_COUNT
    ):
        numbers = [number for number, _ in batch]
        turn_vectors = vectors.read_turn_vectors(numbers)
        with open_dialogue_store(directory.database_path) as store:
            records = [(number, store.read_turns(number), store.read_header(number)) for number in numbers]
        for number, turns, header in records:
            if header is None:  # deleted since the selection
                continue
            if len(turn_vectors.get(number, ())) != len(turns):
                raise create_index_error(directory.vectors_path, "vectors are missing")
            yield replace(header.dialogue, id=header.name, turns=turns), turn_vectors[number]


def _select_dialogues(directory: IndexDirectory, sample_turn_count: int | None) -> list[tuple[int, int]]:
    """Return the number and the turn count of each selected dialogue."""
    selected, total_turn_count = [], 0
    with open_dialogue_store(directory.database_path) as store:
        for number, turn_count in store.iterate_turn_counts(shuffled=sample_turn_count is not None):
            if sample_turn_count is not None and total_turn_count >= sample_turn_count:
                break
            selected.append((number, turn_count))
            total_turn_count += turn_count
    return sorted(selected)
