"""WebVTT and SRT, with the speaker conventions of Teams, Zoom, WhisperX and subtitles."""

import re
from collections.abc import Iterator
from itertools import pairwise

import webvtt

from turnsense.dialogue import Dialogue, Turn
from turnsense.errors import InputError
from turnsense.formats.extra_fields import build_turn_extra
from turnsense.formats.fragments import join_fragments, join_texts, merge_fragments
from turnsense.formats.json_records import decode_json
from turnsense.formats.source import Source
from turnsense.formats.speakers import NAME, get_name_key, select_speaker_names

_CUE_EXAMPLE = "A cue is a line such as 00:00:01.000 --> 00:00:02.500, then its text, then an empty line."
_NEGATIVE_TIME = re.compile(r"(?m)(^|(?<=--> ))[\d:]{0,12}-[\d:.-]{3,20}(?= -->|$)")
_TEAMS_CUE_ID = re.compile(r"([0-9a-f-]{36}/\d+)-\d+")
_SPEAKER_CHANGE = re.compile(r"(?:>>+|[-–](?!\d))\s*")
_SPEAKER_PREFIX = re.compile(rf"(?:{_SPEAKER_CHANGE.pattern})?\[?(?P<name>{NAME})\]?(?::(?:\s|$)|：)")
_BLANK_CUE_LINE = "<i></i>"  # markup without text, which keeps the parser inside the cue
_MAX_TRANSITION_SECONDS = 0.05  # YouTube repeats each finished line in a cue of 10 ms.


def read(source: Source) -> Iterator[Dialogue]:
    fragments = [fragment for cue in _parse_cues(source) for fragment in _split_voices(cue)]
    fragments = _remove_rolling_repeats(fragments)
    if not any(fragment.speaker for fragment in fragments):
        fragments = list(_split_named_speakers(fragments))
    # Teams splits an utterance into several cues, and another speaker's cue can lie between them.
    utterances: dict[object, list[Turn]] = {}
    for index, fragment in enumerate(fragments):
        teams_id = _TEAMS_CUE_ID.fullmatch(fragment.extra.get("cue", ""))
        utterances.setdefault((teams_id[1], fragment.speaker) if teams_id else index, []).append(fragment)
    if turns := join_fragments(map(merge_fragments, utterances.values())):
        yield source.validate_dialogue(Dialogue(turns, source.id))


def _parse_cues(source: Source) -> list[webvtt.Caption]:
    padded_text = "\n".join(_normalise_lines(source.read_text().split("\n")))
    text = padded_text.lstrip()
    if not text:
        return []
    line_offset = padded_text.count("\n") - text.count("\n")
    format = "vtt" if text.startswith("WEBVTT") else source.options.format
    try:
        parsed = webvtt.from_string(text, format=str(format))
    except webvtt.WebVTTError:
        expected = "WebVTT, which starts with the line WEBVTT" if format == "vtt" else "SRT"
        raise source.create_error(line_offset + 1, f"This is not {expected}. {_CUE_EXAMPLE}") from None
    for issue in parsed.parse_issues:
        source.report_bad_record(line_offset + issue.line, f"This is not a cue. {_CUE_EXAMPLE}")
    return list(parsed.captions)


def _normalise_lines(raw_lines: list[str]) -> list[str]:
    """Return `raw_lines` in a form that the parser accepts, with the same line numbers."""
    lines = [line if line.strip() else "" for line in raw_lines]
    filled_indices = [index for index, line in enumerate(lines) if line]
    for position, index in enumerate(filled_indices):
        if "-->" not in lines[index]:
            continue
        # Teams gives a negative time to speech from before the start of the recording.
        lines[index] = _NEGATIVE_TIME.sub("0:0:0.0", lines[index])
        if lines[index + 1]:
            continue
        next_index = filled_indices[position + 1] if position + 1 < len(filled_indices) else len(lines)
        next_block = "\n".join(lines[next_index : next_index + 2])
        if next_index == index + 2 and next_block and not re.search(r"-->|^(NOTE|STYLE)\b", next_block):
            lines[index + 1] = _BLANK_CUE_LINE  # YouTube starts a cue with a blank line.
        else:  # Remove the empty cue, and its identifier.
            lines[index] = ""
            if (
                index
                and not lines[index - 1].lstrip().startswith("WEBVTT")
                and not any(lines[index - 2 : index - 1])
            ):
                lines[index - 1] = ""
    return lines


def _split_voices(cue: webvtt.Caption) -> Iterator[Turn]:
    """Yield one fragment for each `<v Name>` span of `cue`, with its line breaks."""
    start, end = cue.start_in_milliseconds / 1000, cue.end_in_milliseconds / 1000
    extra = {"cue": cue.identifier} if cue.identifier and not cue.identifier.strip().isdigit() else {}
    if cue.raw_text.startswith("{") and '"spokenText"' in cue.raw_text:  # Microsoft Graph's metadata form
        try:
            fields = decode_json(cue.raw_text)
        except InputError as error:
            raise InputError(f"In the cue at {cue.start}: {error}") from None
        extra |= build_turn_extra(fields, {"spokenText", "speakerName"})
        text, speaker = (str(fields.get(key) or "") for key in ("spokenText", "speakerName"))
        yield Turn(text, speaker, start, end, extra=extra)
        return
    for span in re.split(r"(?=<v[ .])", cue.raw_text.replace("\xa0", " ")):
        voice = webvtt.Caption(text=span.strip().split("\n"))
        if voice.text.strip():
            leading_blank_line = "\n" if span.startswith(_BLANK_CUE_LINE) else ""
            yield Turn(leading_blank_line + voice.text.strip(), voice.voice, start, end, extra=dict(extra))


def _remove_rolling_repeats(fragments: list[Turn]) -> list[Turn]:
    """If each cue scrolls up the lines of the previous one, as on YouTube, keep only its new lines."""
    cue_lines = [[line.strip() for line in fragment.text.split("\n")] for fragment in fragments]
    overlaps = [0, *(_count_overlapping_lines(*pair) for pair in pairwise(cue_lines))]
    # A cue that only repeats the previous one is no evidence, because a speaker can say "No." twice.
    rolling_count = sum(
        0 < overlap < len(lines) or (overlap > 0 and _is_transition(fragment))
        for fragment, lines, overlap in zip(fragments, cue_lines, overlaps, strict=False)
    )
    is_rolling = rolling_count * 3 > len(fragments)
    for fragment, lines, overlap in zip(fragments, cue_lines, overlaps, strict=False):
        fragment.text = "\n".join(lines[overlap if is_rolling else 0 :]).strip()
    return [fragment for fragment in fragments if fragment.text]


def _count_overlapping_lines(previous_lines: list[str], lines: list[str]) -> int:
    counts = range(min(len(previous_lines), len(lines), 4), 0, -1)  # Roll-up captions have up to 4 rows.
    return next((count for count in counts if previous_lines[-count:] == lines[:count]), 0)


def _is_transition(fragment: Turn) -> bool:
    return (fragment.end or 0) - (fragment.start or 0) <= _MAX_TRANSITION_SECONDS


def _split_named_speakers(cues: list[Turn]) -> Iterator[Turn]:
    """Take speakers from `Name:` prefixes in the text, and split a cue at each speaker change."""
    candidates = [
        match["name"]
        for cue in cues
        for line in cue.text.split("\n")
        if (match := _SPEAKER_PREFIX.match(line))
    ]
    # Zoom names nearly every cue. Subtitles name a speaker, in capitals, only at a speaker change.
    cue_names = [match["name"] for cue in cues if (match := _SPEAKER_PREFIX.match(cue.text))]
    names_every_cue = len(cue_names) * 2 > len(cues)
    name_keys = select_speaker_names(candidates)
    if names_every_cue:
        name_keys |= {get_name_key(name) for name in cue_names if len(name.split()) <= 3}
    elif len(candidates) < 2 or (
        len(set(candidates)) == len(candidates) and not all(map(str.isupper, candidates))
    ):
        name_keys = set()
    speaker = None
    for cue in cues:
        speaker = None if names_every_cue else speaker
        parts: list[tuple[str | None, list[str]]] = []
        for line in cue.text.split("\n"):
            prefix = _SPEAKER_PREFIX.match(line)
            if prefix and get_name_key(prefix["name"]) in name_keys:
                speaker = prefix["name"]
            elif prefix := _SPEAKER_CHANGE.match(line):
                speaker = None
            if prefix or not parts:
                parts.append((speaker, []))
            parts[-1][1].append(line[prefix.end() :] if prefix else line)
        for name, lines in parts:
            yield Turn(join_texts(lines), name, cue.start, cue.end, extra=dict(cue.extra))
