"""Recognise the fields that are personal data although the text may not mention them, such as a speaker."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from turnsense.dialogue import split_name_words
from turnsense.entities.lexer import split_words
from turnsense.redaction.identifiers import NUMBER_TYPES
from turnsense.redaction.name_tagger import WordFlag, load_name_tagger
from turnsense.redaction.names import TITLES
from turnsense.redaction.tokens import (
    is_word,
    normalise_characters,
    split_parts,
    split_text_words,
)
from turnsense.text.placeholders import PLACEHOLDER

_ROLE_WORDS = TITLES | split_words(
    "agent user bot chatbot system assistant customer cust caller callee client patient clinician host "
    "guest speaker spk ch channel rep clerk operator human ai gpt llm ivr tool model doc gp pt sys usr "
    "admin unknown guardian parent mother father child family left right in out male female man woman other "
    "none null na"
)
_SUFFIX = r"(?: (?:number|num|no|id))?$"
_PERSON = r"(?:agent|customer|caller|client|patient|user|member|contact|speaker|author|sender|doctor|holder)"
_KEY_PATTERNS = {
    "EMAIL": r"\be ?mail(?: address)?$",
    "PHONE": rf"\b(?:(?:tele)?phone|mobile|cell|msisdn|ani|fax){_SUFFIX}"
    r"|\b(?:caller|from|to|calling) number$",
    "BIRTH_DATE": r"\b(?:dob|birth ?date|birthday|date of birth)$",
    "ADDRESS": r"\b(?:address(?: line)?(?: ?\d)?|street|zip(?: ?code)?|post(?:al)? ?code)$",
    "CARD": r"\b(?:card (?:number|num|no)|cvv)$",
    "ACCOUNT": r"\b(?:(?:account|policy|member|routing) (?:number|num|no)|iban|mrn)$",
    "NUMBER": rf"\b(?:ssn|passport|social security){_SUFFIX}",
    "NAME": rf"\b(?:(?:first|last|full|given|family|middle|maiden|{_PERSON}) ?name|surname)$",
    # A label is a name, a role or an identifier.
    "LABEL": rf"^(?:display |user )?name$|^(?:meta )?{_PERSON}$|^participants$",
}
_KEY = re.compile("|".join(f"(?P<{type}>{pattern})" for type, pattern in _KEY_PATTERNS.items()))
_MISSING_VALUES = split_words("unknown none null n/a anonymous")
_CONTACT_LABEL = re.compile(r"\+?(?:[ ().-]{0,2}\d){7,15}|[^\s@]+@\w[\w.-]*")  # a phone number or an email


@lru_cache(1024)
def get_key_type(key: str) -> str | None:
    """Return the type of personal data that a field named `key` holds, or None."""
    match = _KEY.search(" ".join(split_name_words(key)))
    return match.lastgroup if match else None


def find_label_value(label: str) -> tuple[str, int, int] | None:
    """Return the type and offsets of the personal data in a speaker's `label`, or None for `agent_2`."""
    if _CONTACT_LABEL.fullmatch(normalise_characters(label).strip()):
        return "EMAIL" if "@" in label else "PHONE", 0, len(label)
    parts = split_parts(label)
    name_parts = [
        part
        for part in parts
        if is_word(part[0]) and not part[0].isdigit() and len(part[0]) > 1 and part[0] not in _ROLE_WORDS
    ]
    if not name_parts:
        return None
    words = [word for word, _, _ in name_parts]
    flags = list(map(load_name_tagger().encoder.get_flags, words))
    if not any(word.isascii() for word in words):
        is_name = len(words) > 1  # in another script, a single word may be a role
    else:
        is_identifier = any(word.isdigit() for word, _, _ in parts)
        is_name = parts[0][0] in TITLES or any(
            flag & WordFlag.GIVEN_NAME
            or flag == WordFlag.SURNAME
            or (flag & WordFlag.SURNAME and len(words) == 1)
            or (not flag and len(word) > 2 and not is_identifier)
            for word, flag in zip(words, flags, strict=True)
        )
    return ("NAME", name_parts[0][1], name_parts[-1][2]) if is_name else None


def find_field_values(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield the type and text of each item in the JSON `value` that its key or form marks as personal."""
    if isinstance(value, dict):
        for child_key, child in value.items():
            yield from find_field_values(child, str(child_key))
    elif isinstance(value, list | tuple):
        for child in value:
            yield from find_field_values(child, key)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        type = get_key_type(key)
        if type == "LABEL":
            # A number under a key such as `user` is more likely an identifier than a phone number.
            if isinstance(value, str) and not value.isdigit() and (label_span := find_label_value(value)):
                yield label_span[0], value[label_span[1] : label_span[2]]
        elif type and _has_value(type, PLACEHOLDER.sub("", str(value)).strip()):
            yield type, str(value)
        elif isinstance(value, str) and _is_full_name(value):
            yield "NAME", value


def normalise_value(type: str, text: str) -> str:
    """Return the value that a detector would give to `text`."""
    if type in NUMBER_TYPES:
        return re.sub(r"\D", "", text.removesuffix(".0"))
    return text.strip().lower() if type == "EMAIL" else " ".join(split_text_words(text))


def _has_value(type: str, text: str) -> bool:
    """Return whether `text` can be a value of `type`, as opposed to a flag or a missing value."""
    if type == "NAME":
        return any(word.isalpha() for word in split_text_words(text)) and text.lower() not in _MISSING_VALUES
    if type == "EMAIL":
        return "@" in text
    return sum(map(str.isdigit, text)) > 1 or (type == "ADDRESS" and len(split_text_words(text)) > 1)


def _is_full_name(text: str) -> bool:
    if not (text.istitle() and 1 <= text.count(" ") <= 2):
        return False
    flags = list(map(load_name_tagger().encoder.get_flags, split_text_words(text))) or [0]
    return len(flags) > 1 and bool(flags[0] & WordFlag.GIVEN_NAME and flags[-1] & WordFlag.SURNAME)
