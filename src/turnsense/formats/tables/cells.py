"""Format and parse the cells of a turn's fields, such as `city=Oslo; seats=two`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec

from turnsense.dialogue import OUT_OF_SCOPE
from turnsense.errors import InputError
from turnsense.formats.json_records import Json, decode_json
from turnsense.formats.times import parse_number, parse_seconds

NONE_CELL = "(none)"
NUMBER_FIELDS = ("start", "end", "confidence")
SPAN_NAME_KEYS = {"slots": "name", "rejected_slots": "name", "entities": "type"}

_MISSING_NUMBERS = {"-", "n/a", "na", "nan", "null", "none"}
# What failed lookups, databases and data frames write for no value. "N/A" and "None" may be real labels.
_MISSING_LABELS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "NULL", "\\N", "NaN", "nan", "<NA>", "-"}
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_PAIR_EXAMPLES = {
    **dict.fromkeys(("slots", "rejected_slots", "state"), "city=Oslo; seats=two"),
    "entities": "date=tomorrow",
    "findings": "fever=absent",
}
_MAX_OFFSET_SECONDS = 1e9  # a larger number is a Unix time


def format_cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else msgspec.json.encode(value).decode()


def strip_cell(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


def is_missing_label(cell: str) -> bool:
    return cell in _MISSING_LABELS


def format_pairs(pairs: Iterable[tuple[str, Any]]) -> str:
    return "; ".join(f"{name}={format_cell(value)}" for name, value in pairs).strip()


def format_field(field: str, turn: Json) -> str:
    """Return the cell for `field` of `turn`, which is in its JSON form."""
    value = turn.get(field)
    if value is None:
        return OUT_OF_SCOPE if field == "intent" and field in turn else ""
    if name_key := SPAN_NAME_KEYS.get(field):
        return format_pairs([(span[name_key], turn["text"][span["start"] : span["end"]]) for span in value])
    if field == "findings":
        return format_pairs([(finding["concept"], finding["status"]) for finding in value])
    if field == "state":
        return format_pairs(value.items()) or NONE_CELL
    if field == "intents":
        return "; ".join(value).strip() or NONE_CELL
    return format_cell(value).strip()


def parse_field(field: str, cell: str, text: str, *, decimal_comma: bool = False) -> Json:
    """Return the part of a turn's JSON form that `cell` gives. `text` is the turn's text."""
    if not cell or (field in ("intent", "intents") and is_missing_label(cell)):
        # An annotator leaves the cell empty for a turn with no slots or findings.
        return {field: []} if field in ("slots", "findings") else {}
    if field in NUMBER_FIELDS:
        if cell.lower() in _MISSING_NUMBERS:
            return {}
        return {
            field: (parse_number if field == "confidence" else parse_seconds)(
                cell, decimal_comma=decimal_comma
            )
        }
    if field == "intent_changed":
        if cell.lower() not in _BOOLEANS:
            raise InputError(f"Expected true or false, and found {cell[:30]!r}.")
        return {field: _BOOLEANS[cell.lower()]}
    if field in _PAIR_EXAMPLES:
        return {field: decode_json(cell) if cell[0] in "[{" else _parse_labels(field, cell, text)}
    if field == "intents":
        return {field: _parse_intents(cell)}
    if field == "intent" and cell.lower() == OUT_OF_SCOPE:
        return {field: None}
    return {field: cell if field == "text" else unicodedata.normalize("NFC", cell)}


def matches_field(field: str, cell: str) -> bool:
    """Return whether `cell` can be a value of `field`, unlike a `state` of "Texas" or a date as `start`."""
    if field in _PAIR_EXAMPLES:
        return cell[0] in "[{" or cell == NONE_CELL or bool(re.search("[=:]", cell))
    try:
        value = parse_field(field, cell, "", decimal_comma=True).get(field)
    except InputError:
        return False
    return not (isinstance(value, float) and value > _MAX_OFFSET_SECONDS)


def parse_pairs(field: str, cell: str) -> list[tuple[str, str]]:
    pairs = []
    for part in [] if cell.lower() == NONE_CELL else filter(str.strip, re.split(r"[;\n]", cell)):
        name, separator, value = part.partition("=" if "=" in part else ":")
        if not (separator and name.strip() and value.strip()):
            raise InputError(f"Expected {field} such as {_PAIR_EXAMPLES[field]}, or JSON.")
        pairs.append((unicodedata.normalize("NFC", name.strip()), value.strip()))
    return pairs


def find_occurrences(value: str, text: str) -> list[tuple[int, int]]:
    """Return the spans of `value` in `text`: as whole words, else in any letter case, else as a substring."""
    start = text.find(value)
    if start >= 0 and start == text.rfind(value):  # the usual case; compiling a pattern takes far longer
        end = start + len(value)
        if not re.search(r"\w", text[max(start - 1, 0) : start] + text[end : end + 1]):
            return [(start, end)]
    literal = re.escape(value)
    for pattern in (rf"(?<!\w){literal}(?!\w)", rf"(?i)(?<!\w){literal}(?!\w)", literal):
        if spans := [match.span() for match in re.finditer(pattern, text)]:
            return spans
    return []


def create_span(field: str, name: str, span: tuple[int, int], text: str) -> Json:
    required_keys = {"text": text[slice(*span)], "value": None} if field == "entities" else {}
    return {SPAN_NAME_KEYS[field]: name, "start": span[0], "end": span[1], **required_keys}


def _parse_intents(cell: str) -> list[str]:
    """Parse names separated by `;`, `,`, `|`, `+` or line breaks, or a JSON or Python list of names."""
    if cell.lower() in (NONE_CELL, OUT_OF_SCOPE):
        return []
    is_list = cell[0] + cell[-1] in ("[]", "{}")
    if is_list and (quoted_names := re.findall(r"""(["'])(.+?)\1""", cell)):
        names = [name for _, name in quoted_names]
    else:
        names = re.split(r"[;\n]" if ";" in cell else r"[,|+\n]", cell[1:-1] if is_list else cell)
    return list(dict.fromkeys(unicodedata.normalize("NFC", name.strip()) for name in names if name.strip()))


def _parse_labels(field: str, cell: str, text: str) -> Any:
    pairs = parse_pairs(field, cell)
    if field == "state":
        return dict(pairs)
    if field == "findings":
        return [{"concept": concept, "status": status.lower()} for concept, status in pairs]
    # A value that occurs twice in the text must be listed twice, in order.
    listed_counts = Counter(value for _, value in pairs)
    occurrences = {value: find_occurrences(value, text) for value in listed_counts}
    for name, value in pairs:
        if len(occurrences[value]) != listed_counts[value]:
            raise InputError(
                f"The text has the value of {name!r} {len(occurrences[value])} times, and the cell "
                f"{listed_counts[value]}. Copy it from the text, or give JSON: "
                '[{"name": "city", "start": 3, "end": 7}].'
            )
    return [create_span(field, name, occurrences[value].pop(0), text) for name, value in pairs]
