"""Join a table of dialogue labels, such as a CRM export, to dialogues by id."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from turnsense.dialogue import Dialogue, require_dialogues, split_name_words
from turnsense.errors import InputError
from turnsense.formats.tables.columns import normalise_column_name
from turnsense.formats.tables.label_table import read_label_table
from turnsense.logs import logger
from turnsense.storage.paths import PathLike
from turnsense.tasks.classification.fields import find_vocabulary_problem, normalise_value
from turnsense.timestamps import DATE_FIELDS

# A data frame writes the id 7 as 7.0, and a recording's name has a suffix that its transcript's id lacks.
_ID_SUFFIX = re.compile(r"(?<=\d)\.0$|\.(?:wav|mp[34]|m4a|flac|ogg|opus|webm|txt|json|vtt|srt|docx)$")


class LabelTable:
    """The label columns of the table at `path`: `fields`, or else the categorical ones, in lower case."""

    def __init__(self, path: PathLike, fields: Collection[str] = ()) -> None:
        self._path = path
        rows = read_label_table(path)
        value_counts: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
        for row in rows.values():
            for column, value in row.items():
                value_counts[column][normalise_value(value)] += 1
        columns = self._select_columns(value_counts, fields)
        self._labels = {
            dialogue_id: {columns[column]: value for column, value in row.items() if column in columns}
            for dialogue_id, row in rows.items()
        }
        # Spreadsheets drop leading zeros, so ids also match loosely where that is unambiguous.
        self._ids_by_key: dict[str, str | None] = {}
        for dialogue_id in rows:
            key = _normalise_id(dialogue_id)
            self._ids_by_key[key] = None if key in self._ids_by_key else dialogue_id

    def join_dialogues(
        self, dialogues: Iterable[Dialogue], *, require_match: bool = True
    ) -> Iterator[Dialogue]:
        """Yield `dialogues` with the table's labels, which replace any of the same field.

        With `require_match`, a dialogue without a row is a warning, and no match at all an `InputError`.
        """
        matched_count, unmatched_count, unmatched_id = 0, 0, None
        for dialogue in require_dialogues(dialogues):
            if (labels := self._find_labels(dialogue)) is None:
                unmatched_count += bool(dialogue.turns)
                unmatched_id = dialogue.id if unmatched_id is None else unmatched_id
                yield dialogue
                continue
            matched_count += 1
            details = {
                field: detail
                for field, detail in (dialogue.label_details or {}).items()
                if field not in labels
            }
            yield replace(
                dialogue, labels={**(dialogue.labels or {}), **labels} or None, label_details=details or None
            )
        if require_match and not matched_count:
            raise InputError(
                f"No conversation's id is in {self._path}. Its ids are like {next(iter(self._labels))!r}, "
                f"and those of the conversations like {unmatched_id!r}. Use the same ids in both."
            )
        if require_match and unmatched_count:
            logger.warning(
                "Conversations without a row in %s: %s of %s, such as %r.",
                self._path,
                f"{unmatched_count:,}",
                f"{matched_count + unmatched_count:,}",
                unmatched_id,
            )

    def _find_labels(self, dialogue: Dialogue) -> dict[str, str] | None:
        if dialogue.id is None:
            return None
        table_id: str | None = str(dialogue.id).strip()
        if table_id not in self._labels:
            table_id = self._ids_by_key.get(_normalise_id(str(dialogue.id)))
        return None if table_id is None else self._labels[table_id]

    def _select_columns(
        self, value_counts: dict[str, Counter[str | None]], fields: Collection[str]
    ) -> dict[str, str]:
        """Return the field name of each column to use."""
        columns_by_key = {normalise_column_name(column): column for column in value_counts}
        for field in fields:
            if normalise_column_name(field) not in columns_by_key:
                raise InputError(
                    f"{self._path} has no values in a column {field!r}. Its columns are {list(value_counts)}."
                )
        columns = {columns_by_key[normalise_column_name(field)]: field for field in fields}
        for column, counts in () if fields else value_counts.items():
            if problem := _find_name_problem(column) or find_vocabulary_problem(list(counts.values())):
                logger.warning(
                    "The column %r of %s is not used as a label, because %s.", column, self._path, problem
                )
            else:
                columns[column] = column.strip().lower()
        if not columns:
            raise InputError(
                f"{self._path} has no column of labels. Add one beside the ids, such as `reason`."
            )
        return columns


def _find_name_problem(column: str) -> str | None:
    """Return why the name `column` marks values that a model should not predict, or None."""
    from turnsense.redaction.field_values import get_key_type  # imports numpy

    words = split_name_words(column)
    if normalise_column_name(column) in map(normalise_column_name, DATE_FIELDS) or "date" in words:
        return "it is a date"
    return "it identifies a person" if get_key_type(" ".join(words).removesuffix(" id")) else None


def _normalise_id(dialogue_id: str) -> str:
    key = _ID_SUFFIX.sub("", dialogue_id.strip().casefold())
    return key.lstrip("0") if key.isdigit() else key
