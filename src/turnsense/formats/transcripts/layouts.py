"""Find the speaker labels and times of a typed transcript. The whole transcript decides what is a label."""

import re
from collections import Counter
from typing import NamedTuple

from turnsense.formats.speakers import NAME, get_name_key, is_capitalised, select_speaker_names
from turnsense.formats.times import CLOCK
from turnsense.formats.transcripts.headings import FIELD_NAMES
from turnsense.formats.transcripts.lines import Line
from turnsense.formats.transcripts.teams import is_initials

_TIME = rf"[\[(]?(?P<start>{CLOCK})(?: ?(?:-->|-|–) ?(?P<end>{CLOCK}))?[\])]?"
# A date, or a time with AM or PM, is not an offset into a recording.
_DAY_PERIOD = r"\s?[AaPp]\.?[Mm]\b\.?"
_DATE = r"(?:[\d./-]{6,10}|\d\d?/\d\d?)"
_TIMESTAMP = rf"[\[(]?(?P<timestamp>{_DATE}[,T ] ?{CLOCK}Z?(?:{_DAY_PERIOD})?|{CLOCK}{_DAY_PERIOD})[\])]?"
_NAME = rf"[*_\[]{{0,2}}(?P<speaker>{NAME})[*_\]]{{0,2}}"
_COLON = r" ?(?:：|:(?!//|(?<=\d:)\d))(?:\*\*|__)?"
_GAP = r"[\s|–-]{0,8}"
_PATTERNS = {
    layout: re.compile(pattern)
    for layout, pattern in {
        "caption": rf"\[(?P<speaker>{NAME})\] {_TIME}$",
        "meeting chat": rf"{_TIME}\s+From\s+(?P<speaker>{NAME})(?:\s+[Tt]o\s+{NAME})?{_COLON}",
        "timestamp first": rf"{_TIMESTAMP}{_GAP}{_NAME}{_COLON}",
        "time first": rf"{_TIME}(?![\d:]){_GAP}{_NAME}{_COLON}",
        "timestamp only": rf"(?=[\[(]){_TIMESTAMP}",
        "time only": rf"(?=[\[(]|{CLOCK}(?:$| ?--> ?{CLOCK}$)){_TIME}",
        "timestamp second": rf"{_NAME}\s{{1,8}}(?:[|•–-] )?{_TIMESTAMP}(?:{_COLON}|$)",
        "time second": rf"{_NAME}(?:\s{{1,8}}(?:[|•–-] )?|(?=[\[(])){_TIME}(?:{_COLON}|$|\t|  )",
        "name": rf"(?:[-*>]{{1,2}} )?{_NAME}{_COLON}",
        "brackets": rf"\[(?P<speaker>{NAME})\] (?=\S)",
        "tab": rf"(?P<speaker>{NAME})\t",
        "placeholder": r"(?P<speaker>(?:Unknown )?Speaker(?: \d{1,2})?)$",
    }.items()
}
_TIME_FIRST_LAYOUTS = (
    "caption",
    "meeting chat",
    "time first",
    "timestamp first",
    "time only",
    "timestamp only",
)
_TIMED_NAME_LAYOUTS = (
    "caption",
    "meeting chat",
    "time first",
    "timestamp first",
    "time second",
    "timestamp second",
)
_TIME_AFTER_COLON = re.compile(rf"{_TIME}(?:\s|$)")
_NAME_LINE = re.compile(rf"{NAME}(?<![.,;…])")
_YEAR = re.compile(r"\b(?:19|20)\d\d\b|,$")


class _Candidate(NamedTuple):
    layout: str
    line: Line
    key: str  # the normalised speaker name


def parse_typed_lines(lines: list[str]) -> list[Line]:
    candidates = [_match_layout(line.strip()) for line in lines]
    matches = [candidate for candidate in candidates if candidate]
    layout_counts = Counter(match.layout for match in matches)
    key_counts = Counter(match.key for match in matches if match.key)
    name_keys = select_speaker_names(match.line.speaker for match in matches if match.line.speaker)
    timed_keys = {match.key for match in matches if match.layout in _TIMED_NAME_LAYOUTS}
    is_timed = sum(layout_counts[layout] for layout in _TIMED_NAME_LAYOUTS) * 2 > len(matches)
    has_unindented_label = any(
        candidate and not line[0].isspace() for line, candidate in zip(lines, candidates, strict=True)
    )
    has_other_speakers = len(key_counts.keys() - FIELD_NAMES) > 1

    def is_label(line: str, candidate: _Candidate) -> bool:
        layout, key = candidate.layout, candidate.key
        if layout in _TIME_FIRST_LAYOUTS:
            return True
        if key not in name_keys or (key in FIELD_NAMES and (has_other_speakers or key_counts[key] == 1)):
            return False
        if layout in ("brackets", "tab", "placeholder"):  # "[laughs] yes" is more often a noise
            return layout_counts[layout] * 2 > len(matches)
        if layout != "name":
            return key_counts[key] > 1 or (is_timed and not _YEAR.search(key))
        if is_timed:
            return key in timed_keys
        return key_counts[key] > 1 or not (has_unindented_label and line[0].isspace())

    parsed_lines = [
        candidate.line if candidate and is_label(line, candidate) else Line(line.strip())
        for line, candidate in zip(lines, candidates, strict=True)
    ]
    # A single label below the first line does not turn unlabelled lines into a heading and one turn.
    if sum(line.starts_turn for line in parsed_lines) < 2 and not (lines and parsed_lines[0].starts_turn):
        return [Line(line.strip()) for line in lines]
    return _inherit_speakers(_merge_name_lines(_extract_times_after_colon(parsed_lines)), lines)


def _match_layout(line: str) -> _Candidate | None:
    for layout, pattern in _PATTERNS.items():
        if match := pattern.match(line):
            parts = match.groupdict()
            parsed_line = Line(line[match.end() :].strip(), True, is_fragment=layout == "caption", **parts)
            return _Candidate(layout, parsed_line, get_name_key(parts.get("speaker") or ""))
    return None


def _extract_times_after_colon(lines: list[Line]) -> list[Line]:
    """Parse Rev's `Speaker 1: (00:03)`, unless few labels have it and the time is therefore an answer."""
    matches = {
        index: _TIME_AFTER_COLON.match(line.text)
        for index, line in enumerate(lines)
        if line.speaker and not (line.start or line.timestamp)
    }
    times = {index: match for index, match in matches.items() if match}
    if len(times) * 4 > len(matches) * 3:
        for index, match in times.items():
            text = match.string[match.end() :].strip()
            lines[index] = lines[index]._replace(text=text, start=match["start"], end=match["end"])
    return lines


def _merge_name_lines(lines: list[Line]) -> list[Line]:
    """Where turns have only a time, take the speaker from a bare name next to nearly every time."""
    indices = [index for index, line in enumerate(lines) if line.starts_turn]
    if any(lines[index].speaker for index in indices):
        return lines

    def get_name(time_index: int, offset: int) -> str | None:
        index, text_index = time_index + offset, time_index + max(offset, 0) + 1
        if index < 0 or text_index >= len(lines) or lines[text_index].starts_turn:
            return None
        name = lines[index].text
        is_bare = not offset or not (lines[index].starts_turn or lines[time_index].text)
        return name if is_bare and _NAME_LINE.fullmatch(name) and is_capitalised(name) else None

    for offset in (0, 1, -1):  # on the time's line, below it, or above it
        names = {index: name for index in indices if (name := get_name(index, offset))}
        if len(names) > 1 and len(names) * 4 > len(indices) * 3:
            for index, name in names.items():
                lines[index + offset] = lines[index + offset]._replace(text="")
                lines[index] = lines[index]._replace(speaker=name)
                if offset < 0 < index - 1 and is_initials(lines[index - 2].text, name):
                    lines[index - 2] = lines[index - 2]._replace(text="")
            break
    return lines


def _inherit_speakers(lines: list[Line], raw_lines: list[str]) -> list[Line]:
    """Give the current speaker to a paragraph that starts with only a bracketed time, as Rev writes it."""
    speaker = None
    for index, (line, raw_line) in enumerate(zip(lines, raw_lines, strict=True)):
        if line.starts_turn and not line.speaker and raw_line.startswith("(" if line.text else ("(", "[")):
            if line.text.strip(":") or (index + 1 < len(lines) and not lines[index + 1].starts_turn):
                lines[index] = line._replace(speaker=speaker, text=line.text.removeprefix(":"))
        elif line.starts_turn:
            speaker = line.speaker
    return lines
