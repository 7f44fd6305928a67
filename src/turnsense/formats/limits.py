"""The input limits. docs/formats.md states them."""

from typing import Any

from turnsense.errors import InputError

MAX_CHARACTERS = 128_000_000  # of a file that is read whole
MAX_LINE_CHARACTERS = 512_000_000  # enough for `MAX_TURNS` tagged turns, each with a state
MAX_YAML_CHARACTERS = 32_000_000  # with aliases expanded
MAX_YAML_VALUES = 2_000_000  # with aliases expanded
MAX_CELL_CHARACTERS = 8_000_000
MAX_TURNS = 200_000  # of one conversation that is grouped from rows
MAX_DEPTH = 100
MAX_ARCHIVE_BYTES = 1_000_000_000  # of an Office document, uncompressed

# Transcripts compress about 10 to 1. Content up to `_MAX_UNCHECKED_BYTES` may have any ratio.
_MAX_COMPRESSION_RATIO = 500
_MAX_UNCHECKED_BYTES = 4_000_000

NESTING_LIMIT_MESSAGE = f"Values are nested more than {MAX_DEPTH} deep, which is the limit. Flatten them."


def check_expansion(compressed_size: int, uncompressed_size: int) -> None:
    if uncompressed_size > max(_MAX_UNCHECKED_BYTES, compressed_size * _MAX_COMPRESSION_RATIO):
        raise InputError(
            f"The file decompresses to more than {_MAX_COMPRESSION_RATIO} times its size, the limit. "
            "If you trust it, decompress it first."
        )


def check_depth(value: Any, depth: int = 0) -> None:
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise InputError(NESTING_LIMIT_MESSAGE)
        for item in value.values() if isinstance(value, dict) else value:
            check_depth(item, depth + 1)
