"""Migrate an index from format 1. The SQLite changes are one transaction, and the other steps are idempotent.

Format 2 adds the full-text index, the filter values and the encoder's checksum. It also has fields such as
`labels` for keys that format 1 kept in `extra`, which changes those dialogues' digests and filter keys.
"""

from itertools import count
from operator import itemgetter

import numpy as np
from msgspec.structs import replace

from turnsense.chunks import split_into_chunks
from turnsense.dialogue import Dialogue, from_dict, to_dict
from turnsense.explore.store.change_detector import (
    compute_content_digest,
    compute_label_digest,
)
from turnsense.explore.store.dialogues import DialogueStore, SerialisedDialogue, serialise_dialogue
from turnsense.explore.store.directory import (
    ENCODER_NAME,
    IndexDirectory,
    compute_encoder_checksum,
    create_index_error,
)
from turnsense.explore.store.keys import compute_digest, list_turn_terms
from turnsense.explore.store.rows import build_rows
from turnsense.explore.store.vectors import VectorStore
from turnsense.logs import logger
from turnsense.storage.permissions import restrict_to_owner

_BATCH_TURN_COUNT = 50_000


def migrate_index(directory: IndexDirectory, store: DialogueStore, vectors: VectorStore) -> None:
    """The caller holds the lock of `directory`."""
    if store.count_turns() > _BATCH_TURN_COUNT:
        logger.warning("Upgrading %s for exact search. This happens once.", directory.path)
    checksum = compute_encoder_checksum(directory.models_path / ENCODER_NAME)
    with store.connection:
        store.create_format_2_tables(checksum)
        turn_counts = list(store.iterate_turn_counts(shuffled=False))
        for batch in split_into_chunks(turn_counts, itemgetter(1), _BATCH_TURN_COUNT):
            migrated = {
                number: dialogue for number, _ in batch if (dialogue := _migrate_dialogue(store, number))
            }
            if migrated:
                _update_filter_keys(directory, vectors, migrated)
        vectors.optimise()
    for path in (directory.path, directory.data_path, directory.database_path):
        restrict_to_owner(path)


def _migrate_dialogue(store: DialogueStore, number: int) -> Dialogue | None:
    """Migrate the SQLite rows of one dialogue. Returns the dialogue if its filter keys have changed."""
    header = store.read_header(number)
    assert header
    stored_dialogue = replace(header.dialogue, turns=store.read_turns(number))
    dialogue = from_dict(to_dict(stored_dialogue))
    serialised_dialogue = serialise_dialogue(dialogue)
    store.index_dialogue(number, serialised_dialogue)
    has_new_terms = any(turn.intent is None for turn in dialogue.turns)  # format 1 had no out-of-scope term
    if dialogue != stored_dialogue:
        _rewrite_dialogue(store, number, stored_dialogue, dialogue, serialised_dialogue)
        has_new_terms |= list(list_turn_terms(dialogue)) != list(list_turn_terms(stored_dialogue))
    return dialogue if has_new_terms else None


def _rewrite_dialogue(
    store: DialogueStore,
    number: int,
    stored_dialogue: Dialogue,
    dialogue: Dialogue,
    serialised: SerialisedDialogue,
) -> None:
    execute = store.connection.execute
    (stored_digest,) = execute("SELECT form FROM dialogues WHERE number = ?", (number,)).fetchone()
    is_tagged_by_index = stored_digest not in (b"", compute_digest(stored_dialogue.turns))
    label_digest = compute_label_digest(dialogue, stored_digest if is_tagged_by_index else None)
    execute(
        "UPDATE dialogues SET form = ?, head = ? WHERE number = ?", (label_digest, serialised.header, number)
    )
    store.write_turns(number, serialised)
    # If another dialogue has the new digest, one with an id keeps its old digest, and one without is a copy.
    content_digest = compute_content_digest(dialogue)
    copy_digests = (compute_digest(content_digest, copy_number) for copy_number in count(1))
    for digest in [content_digest] if serialised.id else copy_digests:
        if execute("UPDATE OR IGNORE dialogues SET identity = ? WHERE number = ?", (digest, number)).rowcount:
            return


def _update_filter_keys(
    directory: IndexDirectory, vectors: VectorStore, dialogues: dict[int, Dialogue]
) -> None:
    turn_vectors = vectors.read_turn_vectors(dialogues)
    if turn_vectors.keys() != dialogues.keys():
        raise create_index_error(directory.vectors_path, "vectors are missing")
    rows = build_rows(
        list(dialogues.values()), np.concatenate([turn_vectors[number] for number in dialogues])
    )
    vectors.update_rows(rows._replace(dialogue_numbers=np.array(list(dialogues))[rows.dialogue_numbers]))
