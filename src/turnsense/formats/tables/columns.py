"""Map a table's column names to fields."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

from turnsense.errors import InputError

DETAILS_COLUMN = "turnsense_details"
VALUES_COLUMN = "normalised_values"
ENTITIES_COLUMN = "builtin_entities"  # a column named `entities` has slots
META_PREFIX = "meta."
LABELS_PREFIX = "labels."
DIALOGUE_LABELS_PREFIX = "dialogue_labels."
EXTRA_PREFIX = "extra."
PREFIXES = (META_PREFIX, LABELS_PREFIX, DIALOGUE_LABELS_PREFIX, EXTRA_PREFIX)
NO_COLUMN = "none"  # as in `--column conversation=none`
MILLISECOND_UNITS = ("ms", "msec", "millis", "milliseconds")
SECOND_UNITS = ("s", "sec", "secs", "seconds")


def _append_units(names: str) -> str:
    return " ".join(name + unit for unit in ("", *SECOND_UNITS, *MILLISECOND_UNITS) for name in names.split())


# Each field's normalised column names, in order of preference.
_COLUMN_NAMES = {
    field: names.split()
    for field, names in {
        "conversation": "conversationid conversation dialogueid dialogid convid callid sessionid chatid "
        "threadid transcriptid encounterid meetingid interactionid contactid ticketid visitid "
        "consultationid dialogue dialog session call id",
        "turn": "turn turnnumber turnindex turnno",
        "speaker": "speaker speakername speakerlabel role speakerid author sender participant who from party "
        "sendername authorname participantrole speakertype sendertype authortype interlocutor",
        "text": "text utterance message content transcript transcription sentence body messagetext "
        "utterancetext query question example phrase",
        "start": _append_units("start starttime begin begintime onset") + " time timestamp timecode",
        "end": _append_units("end endtime stop stoptime"),
        "speaker_role": "speakerrole",
        "intent": "intent intentname intentlabel label category",
        "intents": "intents",
        "confidence": "confidence intentconfidence",
        "intent_changed": "intentchanged",
        "slots": "slots entities",
        "rejected_slots": "rejectedslots",
        "entities": "builtinentities",
        "state": "state",
        "findings": "findings",
        "values": "normalisedvalues",
        "details": "turnsensedetails",
    }.items()
}
_FIELDS_BY_NAME = {name: field for field, names in _COLUMN_NAMES.items() for name in names}
_RANKS = {name: rank for rank, name in enumerate(_FIELDS_BY_NAME)}
RESERVED_NAMES = frozenset(_FIELDS_BY_NAME)


@lru_cache(maxsize=1024)  # the files of a directory usually have the same header
def normalise_column_name(name: str) -> str:
    """Return `name` without letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def resolve_field_name(name: str) -> str:
    """Return the field that FIELD stands for in `--column FIELD=NAME`."""
    if field := _FIELDS_BY_NAME.get(normalise_column_name(name)):
        return field
    raise InputError(f"A table has no field {name!r}. Choose one of: {', '.join(list(_COLUMN_NAMES)[:-2])}.")


def map_fields(header: Sequence[str], user_columns: Mapping[str, str]) -> dict[str, str]:
    """Return the column of `header` for each field. `user_columns` overrides the recognised names."""
    columns = {normalise_column_name(name): name for name in reversed(header)}
    fields = {
        field: name if name in header else columns[normalise_column_name(name)]
        for field, name in user_columns.items()
        if name in header or (normalise_column_name(name) and normalise_column_name(name) in columns)
    }
    unassigned = {key: name for key, name in columns.items() if name not in fields.values()}
    for key in sorted(unassigned.keys() & RESERVED_NAMES, key=_RANKS.__getitem__):
        if (field := _FIELDS_BY_NAME[key]) not in user_columns:
            fields.setdefault(field, unassigned[key])
    if "speaker" not in fields and "speaker_role" in fields and "details" not in fields:
        fields["speaker"] = fields.pop("speaker_role")
    return fields


def count_fields(cells: Sequence[str], user_columns: Mapping[str, str], min_count: int = 1) -> int:
    """Return how many fields `cells` name, or 0 if that is below `min_count` or none is the text."""
    fields = map_fields(cells, user_columns)
    return len(fields) if "text" in fields and len(fields) >= min_count else 0
