"""Text copied from the transcript pane of Microsoft Teams, in any language with Latin time units.

Each speaker change has four lines: the initials, the name, the time in words and as a clock, and the name
with the time in words. That last line also precedes each further segment of the same speaker.
"""

import re

from turnsense.formats.times import CLOCK
from turnsense.formats.transcripts.lines import Line

_DURATION = r"\d{1,2} [^\W\d_]{1,12}\.?(?:,? \d{1,2} [^\W\d_]{1,12}\.?){0,2}"
_TIME_LINE = re.compile(rf"(?P<duration>{_DURATION})?\s*(?P<clock>{CLOCK})?")
_SEGMENT_LINE = re.compile(rf"(?P<speaker>.{{1,80}}?) (?P<duration>{_DURATION})")
_INITIALS = re.compile(r"[^\W\d_]{1,3}")


def parse_teams_lines(lines: list[str]) -> list[Line] | None:
    """Return the parsed `lines`, or None if they have no Teams speaker header."""
    parsed_lines: list[Line] = []
    speaker = None
    for line in lines:
        text = " ".join(line.split())
        segment = _SEGMENT_LINE.fullmatch(text)
        if segment and (start := _pop_header(parsed_lines, segment["speaker"], segment["duration"])):
            speaker = segment["speaker"]
            parsed_lines.append(Line("", True, speaker, start))
        elif not (segment and segment["speaker"] == speaker):
            parsed_lines.append(Line(text))
    return parsed_lines if speaker else None


def _pop_header(lines: list[Line], speaker: str, duration: str) -> str | None:
    """Remove the header of `speaker` from the end of `lines` and return its clock time, if it is there."""
    for header_length in (2, 3):  # some browsers put the clock on a line of its own
        name, *time_lines = [line.text for line in lines[-header_length:]] or [""]
        time = _TIME_LINE.fullmatch(" ".join(time_lines))
        if name == speaker and time and time["clock"] and time["duration"] in (None, duration):
            del lines[-header_length:]
            if lines and is_initials(lines[-1].text, speaker):
                lines.pop()
            return time["clock"]
    return None


def is_initials(text: str, speaker: str) -> bool:
    """Return whether `text` is the avatar of `speaker`, and not a short turn such as "OK"."""
    first_letters = {word[0].upper() for word in re.findall(r"\w+", speaker)}
    return bool(_INITIALS.fullmatch(text)) and first_letters.issuperset(text)
