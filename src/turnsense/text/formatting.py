"""Blank the formatting marks that word processors, web pages, chats and phones put in and around values."""

_INVISIBLE_CHARACTERS = [
    *"\xa0\u2009\u202f\u200b\u200e\u200f\u2060\ufeff",
    *map(chr, [*range(0x202A, 0x202F), *range(0x2066, 0x206A)]),  # direction marks
]
_SPACE_MAP = str.maketrans(dict.fromkeys(_INVISIBLE_CHARACTERS, " "))


def blank_formatting(text: str) -> str:
    """Return `text` with spaces for invisible characters and Markdown's bold marks. Offsets do not change."""
    return (text if text.isascii() else text.translate(_SPACE_MAP)).replace("**", "  ")
