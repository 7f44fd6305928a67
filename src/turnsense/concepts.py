"""The subjects of findings: symptoms, complaints, or whatever else a user lists."""

import re

from msgspec import Struct

from turnsense.errors import InputError


class Concept(Struct, frozen=True, omit_defaults=True):
    """`system` groups concepts in a report. `code` is the user's own, as `CODE` or `SYSTEM_URI|CODE`."""

    name: str
    synonyms: tuple[str, ...] = ()
    system: str | None = None
    code: str | None = None


def split_code(code: str) -> tuple[str | None, str]:
    """Return the coding system's URI, or None if `code` has none, and the code itself."""
    system, bar, rest = (part.strip() for part in code.partition("|"))
    if not bar:
        return None, system
    if not (rest and re.fullmatch(r"[A-Za-z][A-Za-z0-9+.-]*:\S+", system)):
        raise InputError(
            f"A code is CODE or SYSTEM_URI|CODE, as in http://snomed.info/sct|386661006, not {code!r}."
        )
    return system, rest
