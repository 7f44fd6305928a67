"""One open input: its decoded lines, and errors that name the file and the location in it."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

from turnsense.dialogue import Dialogue, Turn
from turnsense.errors import InputError
from turnsense.formats.catalogue import get_format_suffix
from turnsense.formats.limits import MAX_CHARACTERS, MAX_LINE_CHARACTERS, NESTING_LIMIT_MESSAGE
from turnsense.formats.object_store import Location
from turnsense.formats.streams import open_binary_stream
from turnsense.formats.validation import validate_dialogue, validate_turn
from turnsense.logs import logger

SourceLocation: TypeAlias = int | str | None  # a line number, a description such as "item 3", or the file
ENCODING_MESSAGE = 'The text is not in the UTF-8 encoding. Save the file as UTF-8 (in Excel, as "CSV UTF-8").'

_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_ANSI_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_MAX_BUFFERED_LINE_COUNT = 1000
_FALLBACK_ENCODING = "cp1252"  # Excel's plain CSV on Western European and American Windows


class SourceError(InputError):
    """An error whose message already names its file."""


@dataclass(frozen=True)
class Options:
    format: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    on_bad: Callable[[InputError], None] | None = None
    check_offsets: bool = True
    skip_state: bool = False  # whether a reader may omit the state of turns to save time


class Source:
    """An open input file or stream.

    `id` is the default dialogue id. `path` is set only for a local file, and `suffix` is None for standard
    input. `notes` counts warnings by message, in which `{count}` is replaced; they are logged on closing.
    """

    def __init__(
        self, location: Location | None, id: str | None, options: Options, binary: io.BufferedReader
    ) -> None:
        self.id, self.options, self.binary = id, options, binary
        self.path = location if isinstance(location, Path) else None
        self.suffix = get_format_suffix(location) if location else None
        self.name = get_source_name(location)
        self.notes: Counter[str] = Counter()
        self._buffered_lines: list[tuple[int, str]] = []

    def read_lines(self) -> Iterator[tuple[int, str]]:
        """Yield (line number, line with its terminator). Pass each line to `check_encoding` before use."""
        return chain(self._buffered_lines, self._unread_lines)

    def peek_lines(self, count: int) -> list[str]:
        """Return the first `count` non-blank lines, stripped, without consuming them."""
        lines = [line for _, line in self._buffered_lines if line.strip()]
        for number, line in self._unread_lines if len(lines) < count else ():
            if line.strip() or lines:
                self._buffered_lines.append((number, line))
            if line.strip():
                lines.append(line)
            if len(lines) == count or len(self._buffered_lines) > _MAX_BUFFERED_LINE_COUNT:
                break
        return [line.strip() for line in islice(lines, count)]

    def read_text(self, limit: int = MAX_CHARACTERS) -> str:
        """Return the whole file with line feeds as terminators. `limit` is in characters."""
        content = io.StringIO()
        for number, line in self.read_lines():
            if not content.tell():
                content.write("\n" * (number - 1))  # the leading blank lines that `peek_lines` skipped
            if _has_undecoded_bytes(line):
                raise self.create_error(number, ENCODING_MESSAGE)
            content.write(_ANSI_COLOUR.sub("", line).rstrip("\r\n") + "\n")
            if content.tell() > limit:
                raise _create_length_error("The file", limit)
        return content.getvalue()

    @cached_property
    def _unread_lines(self) -> Iterator[tuple[int, str]]:
        # Praat and Excel write UTF-16, always with a byte order mark.
        is_utf16 = self.binary.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        sample = self.binary.peek()
        stream = io.TextIOWrapper(self.binary, "utf-16" if is_utf16 else "utf-8-sig", "surrogateescape", "")
        is_code_block = False
        uses_fallback: bool | None = None
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise _create_length_error(f"Line {number}", MAX_LINE_CHARACTERS)
            if number == 1:
                if line.count("\0") > 1:
                    raise InputError(f"This is not a text file that turnsense can read. {ENCODING_MESSAGE}")
                is_code_block = line.startswith("```")
            if uses_fallback is not False and _has_undecoded_bytes(line):
                data = line.encode(errors="surrogateescape")
                if uses_fallback := uses_fallback or _matches_fallback_encoding(data + sample):
                    line = data.decode(_FALLBACK_ENCODING, "surrogateescape")
                    self.notes["Lines that are not UTF-8 were read as Windows-1252: {count}."] += 1
            yield number, "\n" if is_code_block and line.startswith("```") else line

    def create_error(self, location: SourceLocation, message: str) -> SourceError:
        return _create_source_error(self.name, location, message)

    def report_bad_record(self, location: SourceLocation, message: str) -> None:
        """Raise an error for a bad record, or pass it to `options.on_bad` if that is set."""
        _report_error(self.create_error(location, message), self.options)

    @contextmanager
    def locate_errors(self, location: SourceLocation) -> Iterator[None]:
        """Report an `InputError` raised in the block as a bad record at `location`."""
        try:
            yield
        except SourceError:
            raise
        except InputError as error:
            self.report_bad_record(location, str(error))
        except RecursionError:
            self.report_bad_record(location, NESTING_LIMIT_MESSAGE)

    def validate_dialogue(self, dialogue: Dialogue) -> Dialogue:
        validate_dialogue(dialogue, offsets=self.options.check_offsets)
        return dialogue

    def validate_turn(self, turn: Turn) -> Turn:
        validate_turn(turn, offsets=self.options.check_offsets)
        return turn


@contextmanager
def open_source(path: Location | None, id: str | None, options: Options) -> Iterator[Source]:
    """Open `path`, or standard input for None. An error in the block is reported as one bad item."""
    name = get_source_name(path)
    try:
        with open_binary_stream(path) as binary:
            source = Source(path, id, options, binary)
            yield source
    except SourceError as error:
        _report_error(error, options)
    except InputError as error:
        _report_error(_create_source_error(name, None, str(error)), options)
    except UnicodeError:
        _report_error(_create_source_error(name, None, ENCODING_MESSAGE), options)
    except RecursionError:
        _report_error(_create_source_error(name, None, NESTING_LIMIT_MESSAGE), options)
    except OSError as error:
        message = f"The file cannot be read: {error.strerror or error}."
        _report_error(_create_source_error(name, None, message), options)
    else:
        for note, count in source.notes.items():
            logger.warning("%s: %s", name, note.replace("{count}", f"{count:,}"))


def check_encoding(line: str) -> None:
    if _has_undecoded_bytes(line):
        raise InputError(ENCODING_MESSAGE)


def get_source_name(path: Location | None) -> str:
    return str(path) if path else "standard input"


def _has_undecoded_bytes(line: str) -> bool:
    return not line.isascii() and _UNDECODED_BYTE.search(line) is not None


def _matches_fallback_encoding(sample: bytes) -> bool:
    from charset_normalizer import from_bytes

    # Among all code pages, a short Western text is as often taken for another one, so only one is offered.
    non_ascii_lines = b"\n".join(line for line in sample.splitlines() if not line.isascii())
    return bool(from_bytes(non_ascii_lines, cp_isolation=[_FALLBACK_ENCODING]))


def _create_source_error(name: str, location: SourceLocation, message: str) -> SourceError:
    suffix = f", line {location}" if isinstance(location, int) else f", {location}" if location else ""
    return SourceError(f"{name}{suffix}: {message}")


def _report_error(error: SourceError, options: Options) -> None:
    if options.on_bad is None:
        raise error from None
    options.on_bad(error)


def _create_length_error(subject: str, limit: int) -> InputError:
    return InputError(
        f"{subject} has more than {limit:,} characters, which is the limit. "
        "Split it, or use JSON Lines with one conversation a line."
    )
