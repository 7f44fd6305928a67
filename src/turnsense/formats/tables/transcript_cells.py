"""Read a table that has a row for each conversation, with its whole transcript in one cell."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from turnsense.dialogue import Dialogue
from turnsense.formats.json_records import Json
from turnsense.formats.source import Source
from turnsense.formats.speakers import get_name_key
from turnsense.formats.tables.cells import format_cell, is_missing_label, strip_cell
from turnsense.formats.tables.columns import DIALOGUE_LABELS_PREFIX, META_PREFIX, map_fields
from turnsense.formats.tables.conversation_ids import find_named_id_column
from turnsense.formats.tables.spool import Spool

_SAMPLE_ROW_COUNT = 20
_SAMPLE_LINE_COUNT = 50
_TURN_FIELDS = frozenset({"speaker", "turn", "slots", "details"})
# Without line breaks, only a usual role can be told from the other words before a colon.
_INLINE_SPEAKER = re.compile(
    r"[\s|]+(?=(?:agent|customer|caller|client|user|assistant|bot|doctor|patient|speaker[ _]?\d+): )",
    re.IGNORECASE,
)


def has_transcript_cells(table: Spool, source: Source) -> bool:
    """Return whether most text cells have several speakers, and the table has no columns of turns."""
    fields = map_fields(table.names, source.options.columns)
    if "text" not in fields or _TURN_FIELDS & {*fields, *source.options.columns}:
        return False
    cells = islice(filter(None, table.read_cells(fields["text"])), _SAMPLE_ROW_COUNT)
    speaker_counts = list(map(_count_speakers, cells))
    transcripts = [counts for counts in speaker_counts if len(counts) > 1]
    # A speaker recurs, unlike the fields of a form such as `Subject:` and `Body:`.
    has_recurring_speaker = any(max(counts.values()) > 1 for counts in transcripts)
    return has_recurring_speaker and 2 * len(transcripts) > len(speaker_counts)


def read_transcript_cells(table: Spool, source: Source, default_id: str | None) -> Iterator[Dialogue]:
    """Yield a dialogue for each row. Its other cells become its `labels` and `meta`."""
    from turnsense.formats.transcripts.plain_text import parse_transcript

    fields = map_fields(table.names, source.options.columns)
    is_id_named = "conversation" in source.options.columns
    id_column = fields.get("conversation") if is_id_named else find_named_id_column(table.names)
    for number, (location, record) in enumerate(table.read_records(), 1):
        text = "\n".join(_split_lines(format_cell(record.pop(fields["text"], None))))
        if not text:
            source.notes["Rows with no text were omitted: {count}."] += 1
            continue
        id = format_cell(record.pop(id_column or "", None)).strip()
        with source.locate_errors(location):
            sections = list(parse_transcript(text, source))
            meta, labels = _split_cells(record, fields.get("intent"))
            for section in sections:
                meta = (section.meta or {}) | meta
            dialogue = Dialogue(
                [turn for section in sections for turn in section.turns],
                id or (default_id and f"{default_id}-{number}"),
                meta or None,
                labels=labels or None,
            )
            yield source.validate_dialogue(dialogue)


def _split_lines(cell: str) -> list[str]:
    lines = [line for line in cell.splitlines() if line.strip()]
    return _INLINE_SPEAKER.split(lines[0]) if len(lines) == 1 else lines


def _count_speakers(cell: str) -> Counter[str]:
    if len(lines := _split_lines(cell)[:_SAMPLE_LINE_COUNT]) < 2:
        return Counter()
    from turnsense.formats.transcripts.layouts import parse_typed_lines  # its patterns are slow to compile

    return Counter(get_name_key(line.speaker) for line in parse_typed_lines(lines) if line.speaker)


def _split_cells(record: Json, label_column: str | None) -> tuple[Json, Json]:
    """Return the non-empty cells of `record` as a dialogue's `meta` and `labels`."""
    meta, labels = {}, {}
    for column, cell in record.items():
        if (value := strip_cell(cell)) in (None, ""):
            continue
        if column != label_column and not column.startswith(DIALOGUE_LABELS_PREFIX):
            meta[column.removeprefix(META_PREFIX)] = value
        elif not is_missing_label(text := format_cell(value)):
            labels[column.lower() if column == label_column else column.partition(".")[2]] = text
    return meta, labels
