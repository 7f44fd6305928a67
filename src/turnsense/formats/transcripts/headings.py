"""Find the block of `Field: value` lines above a transcript's first turn."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from turnsense.formats.speakers import NAME, get_name_key, is_capitalised
from turnsense.timestamps import parse_date_readings

_HEADING_FIELDS = (
    "account, age, attendees, audio file, call id, case, channel, chat id, conversation id, "
    "date, date of birth, date of visit, date/time, dob, duration, encounter, end time, file, "
    "file name, filename, gender, id, interview date, language, length, location, meeting, mrn, "
    "participants, patient id, patient name, present, project, queue, re, recorded, recording, ref, "
    "reference, session, setting, sex, site, speakers, start time, status, study, ticket, time, title, "
    "topic, transcribed by, transcriber, transcript, type, venue, visit, visit date, visit type"
)
_BODY_FIELDS = (
    "address, allergies, amount, assessment, code, diagnosis, dosage, dose, e-mail, email, example, "
    "important, link, medication, medications, name, nb, note, notes, number, order, phone, plan, postcode, "
    "price, ps, reason, reminder, result, summary, tel, total, update, warning, website"
)
HEADING_FIELD_NAMES = frozenset(_HEADING_FIELDS.split(", "))
FIELD_NAMES = HEADING_FIELD_NAMES | frozenset(_BODY_FIELDS.split(", "))  # labels that are not speakers
RULE = re.compile(r"-{3,}|={3,}")

_SPEAKER_OR_FIELD_NAMES = frozenset({"clinic", "company", "department", "hospital", "subject"})
_FIELD = re.compile(
    rf"[*_]{{0,2}}(?P<name>{NAME})[*_]{{0,2}} ?(?:：|:(?!(?<=\d:)\d))[*_]{{0,2}}(?P<value>.*)"
)
_SPEECH = re.compile(
    r"(?:[?!？！。…]|(?<![A-Z])\.)$|^(?i:hello|hi|hey|good|thanks?|yes|no|ok|okay|welcome)\b"
)
_TIMED_LABEL = re.compile(r"\W?\d+:\d\d.*|[^:,]{1,60}(?:  |\t|[\[(])\d+:\d\d.*")
_MAX_HEADING_LINE_COUNT = 40
_MAX_VALUE_WORD_COUNT = 8


def split_field(line: str) -> tuple[str, str]:
    """Return the normalised name and the value of a `Name: value` line, or an empty name and the line."""
    match = _FIELD.fullmatch(line.strip())
    return (get_name_key(match["name"]), match["value"].strip()) if match else ("", line.strip())


def count_heading_lines(lines: Sequence[str], start: int, name_counts: Counter[str]) -> int:
    """Return the length of the field block at `lines[start]`, or 0 if there is none.

    `lines` includes blank lines, and `name_counts` counts the labels of the whole transcript. A block needs a
    known field name or a date, because `Patient: Ana Example` and `Patient: Hello` have the same form.
    """
    length = 0
    seen_names = set()
    block = lines[start : start + _MAX_HEADING_LINE_COUNT]
    for index, (line, next_line) in enumerate(pairwise([*block, ""])):
        name, value = split_field(line)
        if name in seen_names or _TIMED_LABEL.fullmatch(line):
            break
        if not name:
            continue
        seen_names.add(name)
        next_name = split_field(next_line)[0]
        is_unique = name_counts[name] == 1
        is_speech = _is_speech(value) or not (is_unique or is_capitalised(value))
        is_field = name in _SPEAKER_OR_FIELD_NAMES and (
            (is_unique and not is_speech)
            or next_name in HEADING_FIELD_NAMES
            or (next_name in _SPEAKER_OR_FIELD_NAMES and is_unique)
        )
        if name in HEADING_FIELD_NAMES or is_field:
            length = index + 1
        elif is_speech or not value:
            break
        elif (is_unique and any(parse_date_readings(value))) or (length and _is_identifier(value)):
            length = index + 1
        elif not next_line.strip() or RULE.fullmatch(next_line.strip()):
            # Other fields belong to the block if they complete its paragraph, or are a paragraph of names.
            paragraph = block[length : index + 1]
            values = [field[1] for field in map(split_field, paragraph) if field[0]]
            if all(paragraph) if length else len(values) > 1 and all(map(_is_identifier, values)):
                length = index + 1
    return length


def _is_speech(value: str) -> bool:
    return bool(_SPEECH.search(value)) or len(value.split()) > _MAX_VALUE_WORD_COUNT


def _is_identifier(value: str) -> bool:
    """Return whether `value` looks like a full name or a code."""
    return is_capitalised(value) and (len(value.split()) > 1 or any(map(str.isdigit, value)))
