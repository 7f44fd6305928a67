"""Classify the dialogues of one run as new, changed or unchanged.

A dialogue with the id, `meta` and text of a stored one is the same dialogue, from any file. One with other
text replaces a stored one only if it has the same id and file, and is an edit of it.
"""

from collections.abc import Iterator
from functools import cache
from itertools import groupby

from turnsense.dialogue import Dialogue, Turn
from turnsense.explore.store.dialogues import DialogueKey, DialogueStore, get_stored_id
from turnsense.explore.store.edits import is_edit
from turnsense.explore.store.keys import compute_digest

_TEMPORARY_TABLES = """
CREATE TEMP TABLE seen (identity BLOB PRIMARY KEY, form BLOB) WITHOUT ROWID;
CREATE TEMP TABLE seen_ids (id TEXT, source TEXT, PRIMARY KEY (id, source)) WITHOUT ROWID;
CREATE TEMP TABLE copies (identity BLOB, file INTEGER, count INTEGER, PRIMARY KEY (identity, file));
"""
# These bound the comparisons within a file whose dialogues have no ids, or all have the same one.
_MAX_CANDIDATE_COUNT = 25
_MAX_CONSECUTIVE_MISS_COUNT = 200


def compute_content_digest(dialogue: Dialogue) -> bytes:
    """Return a digest of everything in `dialogue` that is not a label or a prediction."""
    turns = list(map(_strip_labels, dialogue.turns))
    return compute_digest(get_stored_id(dialogue), dialogue.meta or None, dialogue.extra, turns)


def compute_label_digest(dialogue: Dialogue, tagger_digest: bytes | None) -> bytes:
    """Return a digest of the labels that `dialogue` will be stored with, which is empty if there are none."""
    if tagger_digest:
        # A model replaces the other labels, and may pass these through.
        labels = [
            dialogue.labels,
            *(value for turn in dialogue.turns for value in (turn.labels, turn.entities)),
        ]
        return compute_digest(tagger_digest, labels) if any(labels) else tagger_digest
    dialogue_labels = [dialogue.labels, dialogue.label_details, dialogue.findings, dialogue.history]
    if any(value is not None for value in dialogue_labels):
        return compute_digest(dialogue.turns, dialogue_labels)
    is_unlabelled = all(turn == _strip_labels(turn) for turn in dialogue.turns)
    return b"" if is_unlabelled else compute_digest(dialogue.turns)


def _strip_labels(turn: Turn) -> Turn:
    """Unlike `Turn.unlabelled`, this also drops `entities` and `labels`."""
    return Turn(turn.text, turn.speaker, turn.start, turn.end, extra=turn.extra)


class ChangeDetector:
    """`tagger_digest` identifies the model and options that will label the dialogues, if any.

    `redacted_slots` is the index's redaction setting. A change to either relabels a stored dialogue.
    """

    def __init__(
        self, store: DialogueStore, tagger_digest: bytes | None, redacted_slots: tuple[str, ...] | None
    ) -> None:
        self._store, self._execute, self._tagger_digest = store, store.connection.execute, tagger_digest
        self._redacted_slots = redacted_slots
        self._last_earlier_number = store.get_last_number()
        self.unchanged_count = 0
        self.reused_id_count = 0  # of new dialogues that are kept beside another with their id and file
        store.connection.executescript(_TEMPORARY_TABLES)

    def detect_change(self, dialogue: Dialogue, source: str, file_index: int) -> DialogueKey | None:
        """Return the key to store `dialogue` under, or None if the index already has it as it is."""
        dialogue_id, content_digest = get_stored_id(dialogue), compute_content_digest(dialogue)
        if dialogue_id is None:
            content_digest = compute_digest(content_digest, self._count_copy(content_digest, file_index))
        self.record_id(dialogue_id, source)
        label_digest = compute_label_digest(dialogue, self._tagger_digest)
        if self._redacted_slots is not None:
            label_digest = compute_digest(label_digest, self._redacted_slots)
        key = DialogueKey(dialogue_id, source, content_digest, label_digest)
        if self._is_stored(key):
            self.unchanged_count += 1
            return None
        return key

    def record_id(self, dialogue_id: str | None, source: str) -> None:
        """Make the stored dialogues with this id and file candidates for `delete_edited`."""
        if source:
            self._execute("INSERT OR IGNORE INTO seen_ids VALUES (?, ?)", (dialogue_id or "", source))

    def delete_relabelled(self, key: DialogueKey) -> int:
        """Delete the stored dialogue that differs from `key` only in its labels, and return 0 or 1."""
        return self._execute("DELETE FROM dialogues WHERE identity = ?", (key.content_digest,)).rowcount

    def delete_edited(self) -> int:
        """Delete the stored dialogues that this run's files have edited, and return their count.

        Call this at the end of the input, because an id may occur several times in a file.
        """
        rows = self._execute(
            """SELECT id, source, number, identity IN (SELECT identity FROM seen) FROM dialogues
            WHERE (ifnull(id, ''), source) IN (
                SELECT ifnull(id, ''), source FROM dialogues WHERE identity NOT IN (SELECT identity FROM seen)
                INTERSECT SELECT * FROM seen_ids)
            ORDER BY id, source, number DESC"""
        )
        edited_numbers: list[int] = []
        for (dialogue_id, _), group in groupby(rows, lambda row: row[:2]):
            is_seen = {number: is_seen for *_, number, is_seen in group}
            old_numbers = [number for number in is_seen if not is_seen[number]]
            new_numbers = [number for number in is_seen if number > self._last_earlier_number]
            # An interrupted run may have stored the edit. Only an id identifies it as a candidate.
            seen_numbers = [number for number in is_seen if is_seen[number]] if dialogue_id else new_numbers
            group_numbers = list(self._find_edited_numbers(old_numbers, seen_numbers))
            edited_numbers += group_numbers
            if dialogue_id and len(group_numbers) < min(len(old_numbers), len(new_numbers)):
                self.reused_id_count += 1
        self._store.delete_dialogues(edited_numbers)
        return len(edited_numbers)

    def _find_edited_numbers(self, old_numbers: list[int], new_numbers: list[int]) -> Iterator[int]:
        """Align the descending lists greedily, and yield each old dialogue that a later one edits."""

        @cache
        def read_texts(number: int) -> list[str]:
            return [turn.text for turn in self._store.read_turns(number)]

        start = miss_count = 0
        for new_number in new_numbers:
            miss_count += 1
            for index, old_number in enumerate(old_numbers[start : start + _MAX_CANDIDATE_COUNT], start):
                if old_number < new_number and is_edit(read_texts(old_number), read_texts(new_number)):
                    start, miss_count = index + 1, 0
                    read_texts.cache_clear()
                    yield old_number
                    break
            if miss_count > _MAX_CONSECUTIVE_MISS_COUNT:
                return

    def _is_stored(self, key: DialogueKey) -> bool:
        _, source, content_digest, label_digest = key
        seen_row = self._execute("SELECT form FROM seen WHERE identity = ?", (content_digest,)).fetchone()
        if seen_row:
            is_stored = label_digest in (seen_row[0], b"")
        elif row := self._execute(
            "SELECT form, source FROM dialogues WHERE identity = ?", (content_digest,)
        ).fetchone():
            stored_digest, stored_source = row
            # An unlabelled file does not remove the labels that its tagged copy added.
            is_stored = label_digest == stored_digest or (not label_digest and source != stored_source)
            if label_digest == stored_digest and source not in ("", stored_source):  # the file has moved
                self._execute("UPDATE dialogues SET source = ? WHERE identity = ?", (source, content_digest))
        else:
            is_stored = False
        if not (seen_row and is_stored):
            self._execute("INSERT OR REPLACE INTO seen VALUES (?, ?)", (content_digest, label_digest))
        return is_stored

    def _count_copy(self, content_digest: bytes, file_index: int) -> int:
        """Return how often a file has had this dialogue so far. Equal dialogues without ids are all kept."""
        key = content_digest, file_index
        self._execute("INSERT INTO copies VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1", key)
        return int(
            self._execute("SELECT count FROM copies WHERE identity = ? AND file = ?", key).fetchone()[0]
        )
