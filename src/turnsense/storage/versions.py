"""The format version of a stored JSON file."""

from msgspec import Struct


class Version(Struct):
    """The key that every stored JSON file has, and all that a release can read of a later format."""

    format: int
