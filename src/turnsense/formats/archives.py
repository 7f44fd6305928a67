"""Open the ZIP container of an Office document within the size limits."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from turnsense.errors import InputError
from turnsense.formats.limits import MAX_ARCHIVE_BYTES, MAX_CHARACTERS, check_expansion
from turnsense.formats.source import Source

# What zipfile, the XML parsers, openpyxl and python-docx raise for a malformed file.
_PARSE_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, SyntaxError),
    *(AttributeError, LookupError, TypeError, ValueError, RuntimeError),
)


def read_archive(source: Source) -> io.BytesIO:
    """Return the content of `source`, after checking its compressed and uncompressed sizes."""
    data = source.binary.read(MAX_CHARACTERS + 1)
    size_error = InputError(
        f"The file is over {MAX_CHARACTERS:,} bytes, or {MAX_ARCHIVE_BYTES:,} uncompressed, "
        "which is the limit. Save it as CSV or plain text."
    )
    if len(data) > MAX_CHARACTERS:
        raise size_error
    # zipfile limits each member to its declared size.
    members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    if sum(member.file_size for member in members) > MAX_ARCHIVE_BYTES:
        raise size_error
    for member in members:
        check_expansion(member.compress_size, member.file_size)
    return io.BytesIO(data)


@contextmanager
def translate_archive_errors(file_type: str) -> Iterator[None]:
    """Convert a parser's exception into an `InputError` that names the expected `file_type`."""
    try:
        yield
    except InputError:
        raise
    except _PARSE_ERRORS:
        raise InputError(f"This is not a valid {file_type}. Save it again, with no password.") from None
