"""Read dialogues from paths: list the files, detect each one's format, and call that format's reader."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from turnsense.dialogue import Dialogue
from turnsense.errors import InputError
from turnsense.formats import textgrid
from turnsense.formats.catalogue import READERS, get_format_by_suffix, resolve_format_name
from turnsense.formats.directories import Entry, list_input_files
from turnsense.formats.object_store import ObjectStorePath, resolve_location
from turnsense.formats.source import Options, Source, open_source
from turnsense.formats.tables.columns import count_fields, resolve_field_name
from turnsense.formats.tables.header import find_delimiter
from turnsense.storage.paths import STANDARD_STREAM, PathLike

_FIRST_LINE_PATTERNS = {
    "jsonl": re.compile(r'\{\s*("|\}|$)|\[\s*(\{|\]|$)'),
    "vtt": re.compile("WEBVTT"),
    "textgrid": re.compile('File type = "ooTextFile'),
    "rasa": re.compile(r"""version: *["']?\d|(nlu|stories|test_cases): *$"""),
}
_UNSUPPORTED_SUFFIX_REMEDIES = {
    **dict.fromkeys((".xls", ".ods", ".numbers"), "Save it as .xlsx or CSV."),
    **dict.fromkeys((".doc", ".odt", ".pdf", ".rtf", ".htm", ".html"), "Save it as .docx or plain text."),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".bz2", ".xz", ".7z", ".zst"), "Extract it first."),
    **dict.fromkeys((".wav", ".mp3", ".m4a", ".mp4", ".flac", ".ogg"), "Give its transcript."),
}


class InputFiles(NamedTuple):
    entries: list[Entry]
    options: Options


def read(
    paths: PathLike | ObjectStorePath | Iterable[PathLike],
    *,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    on_bad: Callable[[InputError], None] | None = None,
    check_offsets: bool = True,
) -> Iterator[Dialogue]:
    """Yield, lazily, the dialogues of files (plain or gzip), of directories, or of standard input (`-`).

    A path may be an object store URI, such as `s3://bucket/calls/`.
    `format` overrides the detection by name and content. `columns` maps a field to a table's column, as in
    `{"text": "Body"}`. With `on_bad`, a bad line or file is passed to it and skipped instead of raising
    `InputError`. `check_offsets=False` accepts slots with invalid offsets.
    """
    return read_entries(*find_input_files(paths, format, columns, on_bad, check_offsets))


def find_input_files(
    paths: PathLike | ObjectStorePath | Iterable[PathLike],
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    on_bad: Callable[[InputError], None] | None = None,
    check_offsets: bool = True,
) -> InputFiles:
    """List the files that `read` would read, for callers that distribute them to workers."""
    options = Options(
        resolve_format_name(format, READERS) if format else None,
        {resolve_field_name(field): name for field, name in (columns or {}).items()},
        on_bad,
        check_offsets,
    )
    entries: list[Entry] = []
    for path in [paths] if isinstance(paths, str | os.PathLike | ObjectStorePath) else paths:
        if str(path) == STANDARD_STREAM:
            entries.append(Entry(None, None))
        else:
            entries += list_input_files(resolve_location(path), options.format)
    return InputFiles(entries, options)


def group_by_recording(entries: list[Entry], format: str | None = None) -> dict[Path | int, list[Entry]]:
    """Group the TextGrids of one recording under its path, and every other entry alone under its index."""
    groups: dict[Path | int, list[Entry]] = {}
    for index, entry in enumerate(entries):
        recording = textgrid.get_recording_path(entry.path) if format in (None, "textgrid") else None
        groups.setdefault(recording or index, []).append(entry)
    return groups


def read_entries(entries: list[Entry], options: Options) -> Iterator[Dialogue]:
    for key, group in group_by_recording(entries, options.format).items():
        yield from (
            textgrid.read_speaker_files(group, options)
            if isinstance(key, Path)
            else _read_file(group[0], options)
        )


def _read_file(entry: Entry, options: Options) -> Iterator[Dialogue]:
    with open_source(entry.path, entry.id, options) as source:
        format = options.format or _detect_format(source)
        source.options = replace(options, format=format)
        is_empty = True
        for dialogue in READERS[format].load()(source):
            is_empty = False
            yield dialogue
        if is_empty and not source.notes:
            source.notes["The file has no conversations."] = 1


def _detect_format(source: Source) -> str:
    suffix = source.suffix or ""
    if suffix in _UNSUPPORTED_SUFFIX_REMEDIES:
        raise InputError(f"turnsense does not read {suffix} files. {_UNSUPPORTED_SUFFIX_REMEDIES[suffix]}")
    # Files of every format are saved as .txt, so for that suffix the content decides.
    if suffix != ".txt" and (format := get_format_by_suffix(suffix, READERS)):
        return format
    if source.binary.peek(4).startswith(b"PK\x03\x04"):
        return "docx" if b"word/" in source.binary.peek() else "xlsx"
    # A pipe may have delivered only the first four bytes so far, and "PAR1:" is a speaker.
    if source.binary.peek(5)[:5] in (b"PAR1", b"PAR1\x15"):
        return "parquet"
    first_line = "".join(source.peek_lines(1))
    for format, pattern in _FIRST_LINE_PATTERNS.items():
        if pattern.match(first_line):
            return format
    if first_line.isdigit() and "-->" in source.peek_lines(2)[-1]:
        return "srt"
    # A line with a colon is speech, even if it lists words such as "call, text".
    headers = [line for line in source.peek_lines(10) if ":" not in line]
    delimiter = find_delimiter(
        headers, partial(count_fields, user_columns=source.options.columns, min_count=2)
    )
    if delimiter or "text" in source.options.columns:
        return "csv"
    if suffix not in ("", ".txt", ".text", ".md", ".log"):
        raise InputError(f"The format cannot be detected. Name it with --format: {', '.join(READERS)}.")
    return "text"
