"""JSON records with one turn or example in each, such as {"text": ..., "intent": ...}."""

from collections.abc import Iterator

from turnsense.dialogue import OUT_OF_SCOPE, Dialogue
from turnsense.formats.json_records import Json, Records
from turnsense.formats.source import Source
from turnsense.formats.tables.columns import map_fields
from turnsense.formats.tables.table_reader import read_table


def matches(record: Json, source: Source) -> bool:
    return isinstance(record.get(map_fields(list(record), source.options.columns).get("text", "")), str)


def read(records: Records, source: Source) -> Iterator[Dialogue]:
    # As in the native format, a null intent is out of scope.
    rows = (
        (location, record | {"intent": OUT_OF_SCOPE} if record.get("intent", "") is None else record)
        for location, record in records
    )
    return read_table(rows, source, source.id)
