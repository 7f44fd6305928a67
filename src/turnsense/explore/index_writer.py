"""Write to an index so that the process may be killed at any moment.

A shard's vectors are written before its SQLite rows, and a dialogue's SQLite rows are deleted before its
vectors. A search skips vectors that have no dialogue, and the next writer purges them.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from turnsense.backend.embedding import embed_texts
from turnsense.backend.text_encoder import TextEncoder
from turnsense.batch import Job, Workers, run, shards
from turnsense.batch.jobs import serialise_dialogues
from turnsense.dialogue import Dialogue, ModelSettings, require_dialogues
from turnsense.errors import InputError
from turnsense.explore.default_encoder import get_default_encoder_directory
from turnsense.explore.encoding import EncodedShard, ShardEncoder
from turnsense.explore.store.change_detector import ChangeDetector
from turnsense.explore.store.dialogues import DialogueKey, DialogueStore, open_dialogue_store
from turnsense.explore.store.directory import (
    ENCODER_NAME,
    IndexDirectory,
    compute_encoder_checksum,
    copy_encoder,
    create_index_error,
    get_data_paths,
)
from turnsense.explore.store.keys import compute_digest
from turnsense.explore.store.vectors import VectorStore
from turnsense.formats.reader import InputFiles, group_by_recording, read_entries
from turnsense.logs import logger
from turnsense.runtime.model import Model
from turnsense.storage.atomic import write_directory_atomically
from turnsense.storage.permissions import restrict_to_owner

_SHARD_TURN_COUNT = 5_000
_LANGUAGE_SAMPLE_DIALOGUE_COUNT = 500


class InputDialogue(NamedTuple):
    dialogue: Dialogue
    source: str  # the resolved path of its file, or empty
    file_index: int


class IndexUpdateCounts(NamedTuple):
    """Counts of dialogues. `turns` counts the turns of the new and the replaced ones."""

    new: int = 0
    replaced: int = 0
    unchanged: int = 0
    turns: int = 0


def read_input_dialogues(data: InputFiles | Iterable[Dialogue], source: str) -> Iterator[InputDialogue]:
    """Yield the dialogues of `data` with their files' paths, or with `source` if they are not from files."""
    if not isinstance(data, InputFiles):
        yield from (InputDialogue(dialogue, source, 0) for dialogue in require_dialogues(data))
        return
    for file_index, entries in enumerate(group_by_recording(data.entries).values()):
        path = entries[0].path
        if isinstance(path, Path):  # a pipe has the same name in each run, whatever its content
            path = path.resolve() if path.is_file() else None
        source = str(path or "").encode(errors="backslashreplace").decode()
        yield from (
            InputDialogue(dialogue, source, file_index) for dialogue in read_entries(entries, data.options)
        )


def initialise_index(
    directory: IndexDirectory, inputs: Iterator[InputDialogue], model: Model | None
) -> Iterator[InputDialogue]:
    """Create the encoder and the tables of an empty index, unless `inputs` is empty. Returns all `inputs`."""
    first_inputs = list(islice(inputs, _LANGUAGE_SAMPLE_DIALOGUE_COUNT))
    if first_inputs:
        sample_texts = (turn.text[:2000] for item in first_inputs for turn in item.dialogue.turns[:20])
        encoder_source = (
            model.path if model and model.has_embeddings else get_default_encoder_directory(sample_texts)
        )
        with write_directory_atomically(directory.data_path) as temporary_directory:
            database_path, vectors_path, models_path = get_data_paths(temporary_directory)
            encoder_path = models_path / ENCODER_NAME
            copy_encoder(encoder_source, encoder_path)
            VectorStore(vectors_path).create_table(embed_texts(TextEncoder(encoder_path), []).shape[1])
            database_path.touch()
            restrict_to_owner(database_path)  # SQLite gives its journal the same permissions
            with open_dialogue_store(database_path) as store:
                store.create_tables(compute_encoder_checksum(encoder_path))
    return chain(first_inputs, inputs)


def add_dialogues(
    directory: IndexDirectory,
    vectors: VectorStore,
    inputs: Iterable[InputDialogue],
    model: Model | None,
    speakers: Mapping[str, str] | None,
    redacted_slots: Collection[str] | None,
    workers: Workers,
    report_progress: Callable[[IndexUpdateCounts], None] | None,
) -> IndexUpdateCounts:
    tagger = directory.resolve_tagger(model)
    if speakers and not tagger:
        raise InputError("`speakers` maps names to a model's roles. Give a model, or leave `speakers` out.")
    if tagger:
        tagger.tag([], speakers=speakers)  # rejects an unknown role before any worker starts
    redacted_slots = directory.resolve_redacted_slots(redacted_slots)
    load_encoder = partial(ShardEncoder, settings=tagger.settings if tagger else None)
    job = Job(
        directory.models_path,
        load_encoder,
        partial(ShardEncoder.encode_shard, speakers=speakers, redacted_slots=redacted_slots),
    )
    with open_dialogue_store(directory.database_path) as store:
        finish_purge(directory, store, vectors)
        detector = ChangeDetector(
            store, _compute_tagger_digest(tagger, speakers) if tagger else None, redacted_slots
        )
        pending_keys: deque[DialogueKey] = deque()

        def iterate_changed_dialogues() -> Iterator[Dialogue]:
            for item in inputs:
                if item.dialogue.turns and (key := detector.detect_change(*item)):
                    pending_keys.append(key)
                    yield item.dialogue

        written_count = replaced_count = turn_count = 0

        def get_counts() -> IndexUpdateCounts:
            new_count = max(written_count - replaced_count, 0)
            return IndexUpdateCounts(new_count, replaced_count, detector.unchanged_count, turn_count)

        changed_shards = map(serialise_dialogues, shards(iterate_changed_dialogues(), _SHARD_TURN_COUNT))
        for shard in run(job, changed_shards, workers):
            keys = [pending_keys.popleft()._replace(id=dialogue.id) for dialogue in shard.dialogues]
            for key in keys:
                detector.record_id(key.id, key.source)
            replaced_count += sum(map(detector.delete_relabelled, keys))
            write_shard(store, vectors, keys, shard)
            written_count += len(keys)
            turn_count += sum(len(dialogue.turns) for dialogue in shard.dialogues)
            if report_progress:
                report_progress(get_counts())
        with store.connection:
            replaced_count += detector.delete_edited()
        finish_purge(directory, store, vectors)
        vectors.optimise()
    if detector.reused_id_count:
        logger.warning(
            "Conversations with the id and file of an indexed one, but mostly different turns: %d. "
            "Both conversations are kept, named ID@NUMBER. To remove one, use `turnsense index --delete`.",
            detector.reused_id_count,
        )
    return get_counts()


def _compute_tagger_digest(tagger: Model, speakers: Mapping[str, str] | None) -> bytes:
    # Without overridden settings, the digest equals the one that release 0.1.0 stored.
    overrides = [] if tagger.settings in (None, ModelSettings()) else [tagger.settings]
    return compute_digest(tagger.card.fingerprint, speakers or None, *overrides)


def write_shard(
    store: DialogueStore, vectors: VectorStore, keys: list[DialogueKey], shard: EncodedShard
) -> None:
    first_number = store.get_last_number() + 1
    vectors.append_rows(shard.rows._replace(dialogue_numbers=shard.rows.dialogue_numbers + first_number))
    with store.connection:
        for number, (key, dialogue) in enumerate(zip(keys, shard.dialogues, strict=True), first_number):
            store.insert_dialogue(number, key, dialogue)


def finish_purge(directory: IndexDirectory, store: DialogueStore, vectors: VectorStore) -> None:
    """Remove from disk the deleted dialogues, and the vectors of a shard whose write was interrupted."""
    deleted_numbers, last_number = store.list_unpurged_numbers(), store.get_last_number()
    committed_count, uncommitted_count = vectors.count_turns(last_number)
    if committed_count < store.count_turns():
        raise create_index_error(directory.vectors_path, "vectors are missing")
    if deleted_numbers or uncommitted_count:
        vectors.purge(deleted_numbers, last_number)
        store.purge()
