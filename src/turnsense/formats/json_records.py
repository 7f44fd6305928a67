"""JSON and JSON Lines: decode the records, and select the reader by their shape."""

import re
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from itertools import chain, islice
from typing import Any, TypeAlias, TypeVar

import msgspec

from turnsense.dialogue import Dialogue
from turnsense.errors import InputError
from turnsense.formats.catalogue import JSON_SHAPES
from turnsense.formats.limits import NESTING_LIMIT_MESSAGE
from turnsense.formats.nested_transcripts import find_nested_transcript
from turnsense.formats.source import Source, SourceLocation, check_encoding

Json: TypeAlias = dict[str, Any]
Records: TypeAlias = Iterable[tuple[SourceLocation, Json]]
_Value = TypeVar("_Value")

_DECODER = msgspec.json.Decoder()
_MIN_SKIPPED_LINE_LENGTH = 100_000  # characters; a shorter line decodes faster whole
_LONE_SURROGATE = re.compile(r"(?<!\\ud[89ab]\w\w)\\ud[c-f]\w\w|\\ud[89ab]\w\w(?!\\ud[c-f])", re.IGNORECASE)
_NON_FINITE_NUMBER = re.compile(rb"-?(NaN|Inf)", re.IGNORECASE)
_NATIVE_EXAMPLE = 'A dialogue looks like {"turns": [{"speaker": "user", "text": "Hello"}]}.'


def read(source: Source) -> Iterator[Dialogue]:
    return read_by_shape(_read_records(source), source)


def read_by_shape(records: Iterator[tuple[SourceLocation, Json]], source: Source) -> Iterator[Dialogue]:
    """Read `records` with the first reader in `JSON_SHAPES` that matches, unless `--format` names one."""
    if source.options.format in JSON_SHAPES:
        for first in islice(records, 1):
            yield from _import_reader(JSON_SHAPES[source.options.format]).read(
                chain([first], records), source
            )
        return
    for location, record in records:
        modules = dict.fromkeys(JSON_SHAPES.values())
        module = next((module for module in modules if _import_reader(module).matches(record, source)), None)
        if module is None:
            source.report_bad_record(
                location,
                f"Unknown JSON shape, with the keys {list(record)[:6]}. {_NATIVE_EXAMPLE} "
                "For one record per turn, name the text's key with --column text=KEY.",
            )
        elif module == JSON_SHAPES["json-rows"] and (key := find_nested_transcript(record, source)):
            source.report_bad_record(
                location,
                f"Unknown JSON shape: `{key}` appears to list turns or words. {_NATIVE_EXAMPLE} "
                "To read each record as one turn instead, add --format json-rows.",
            )
        else:
            yield from _import_reader(module).read(chain([(location, record)], records), source)
            return


def convert_records(
    records: Records, source: Source, convert: Callable[[Json], Dialogue]
) -> Iterator[Dialogue]:
    """Yield `convert(record)` for each of `records`, validated, for a format with one dialogue per record."""
    for location, record in records:
        with source.locate_errors(location):
            yield source.validate_dialogue(convert(record))


def convert_json(value: Any, expected_type: type[_Value]) -> _Value:
    """Convert another tool's JSON `value` to `expected_type`. Numbers may be strings."""
    try:
        return msgspec.convert(value, expected_type, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{error}. Export it again, or name its format with --format.") from None


def decode_json(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(_describe_decode_error(error, text)[1]) from None


def _import_reader(module: str) -> Any:
    return import_module(f"turnsense.formats.{module}")


def _read_records(source: Source) -> Iterator[tuple[SourceLocation, Json]]:
    for location, value in _decode_lines(source) if _is_json_lines(source) else _decode_documents(source):
        is_record_list = isinstance(value, list) and not (location and _is_message_list(value))
        for number, item in enumerate(value if is_record_list else [value], 1):
            item_location = _format_item_location(location, number) if is_record_list else location
            if isinstance(item, dict) or _is_message_list(item):
                yield item_location, item if isinstance(item, dict) else {"messages": item}
            else:
                source.report_bad_record(item_location, "Expected a JSON object, in braces.")


def _is_message_list(value: Any) -> bool:
    """Return whether `value` is a list of chat messages, which is a single record."""
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict) and "role" in value[0]


def _format_item_location(location: SourceLocation, number: int) -> str:
    prefix = f"line {location}" if isinstance(location, int) else location
    return f"{prefix}, item {number}" if prefix else f"item {number}"


def _is_json_lines(source: Source) -> bool:
    first_line = "".join(source.peek_lines(1))
    if first_line.endswith(("{", "[", ",")):
        return False
    if first_line.startswith("["):
        return first_line.endswith("]") and len(source.peek_lines(2)) > 1
    if source.suffix not in (None, ".json"):
        return True
    # An invalid first line must not hide the valid lines after it.
    return _is_object(first_line) or any(map(_is_object, source.peek_lines(5)[1:]))


def _is_object(line: str) -> bool:
    try:
        return isinstance(decode_json(line), dict)
    except (InputError, UnicodeError):
        return False


def _decode_lines(source: Source) -> Iterator[tuple[SourceLocation, Any]]:
    for line_number, line in source.read_lines():
        if not line.isspace():
            with source.locate_errors(line_number):
                check_encoding(line)
                # Concatenated files keep their byte order marks.
                text = line.removeprefix("\ufeff")
                if source.options.skip_state and len(text) > _MIN_SKIPPED_LINE_LENGTH:
                    text = _remove_state(text)
                yield line_number, decode_json(text)


def _remove_state(line: str) -> str:
    """Return a native `line` without `state` and `state_details`, and any other `line` unchanged.

    Each turn repeats the whole state, which is therefore most of a long dialogue. It is skipped undecoded.
    """
    try:
        record = msgspec.json.decode(line, type=dict[str, msgspec.Raw])
        turns = msgspec.json.decode(record["turns"], type=list[dict[str, msgspec.Raw]])
    except (msgspec.DecodeError, KeyError, RecursionError):
        return line
    for turn in turns:
        turn.pop("state", None)
        turn.pop("state_details", None)
    return msgspec.json.encode({**record, "turns": turns}).decode()


def _decode_documents(source: Source) -> Iterator[tuple[SourceLocation, Any]]:
    text = source.read_text()
    try:
        values = _DECODER.decode_lines(text)  # also accepts several indented values, as jq prints them
    except (msgspec.DecodeError, RecursionError) as error:
        raise source.create_error(*_describe_decode_error(error, text)) from None
    for number, value in enumerate(values, 1):
        yield (f"value {number}" if len(values) > 1 else None), value


def _describe_decode_error(error: Exception, text: str) -> tuple[int | None, str]:
    """Return the line number of `error` in `text`, if known, and a message."""
    if isinstance(error, RecursionError):
        return None, NESTING_LIMIT_MESSAGE
    if surrogate := _LONE_SURROGATE.search(text):
        message = f"{surrogate[0]} is half of a surrogate pair, such as a truncated emoji. Remove it."
        return text.count("\n", 0, surrogate.start()) + 1, message
    data = text.encode()
    offset_match = re.search(r"\(byte (\d+)\)", str(error))
    offset = int(offset_match[1]) if offset_match else len(data.rstrip())
    line_number = data.count(b"\n", 0, offset) + 1 if offset_match or "truncated" in str(error) else None
    if _NON_FINITE_NUMBER.match(data, offset):
        return line_number, "JSON has no NaN or Infinity. Write null, or omit the key."
    if data.startswith((b"//", b"/*", b"#"), offset):
        return line_number, "JSON has no comments. Remove this one."
    reason = re.sub(r"JSON is malformed: | \(byte \d+\)", "", str(error))
    excerpt = data[offset : offset + 8].decode(errors="ignore").strip()
    position = f" at {excerpt!r}" if excerpt else ""
    return line_number, f"This is not valid JSON ({reason}{position}). Correct it or export it again."
