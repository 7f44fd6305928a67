"""Read transcripts from text, and write dialogues as `Speaker: text` lines."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise

from msgspec.structs import replace

from turnsense.dialogue import Dialogue, Turn
from turnsense.formats.fragments import join_fragments, join_texts
from turnsense.formats.source import Source
from turnsense.formats.speakers import SpeakerNormaliser
from turnsense.formats.target import Target
from turnsense.formats.times import format_clock, parse_seconds
from turnsense.formats.transcripts.headings import HEADING_FIELD_NAMES, RULE, count_heading_lines, split_field
from turnsense.formats.transcripts.layouts import parse_typed_lines
from turnsense.formats.transcripts.lines import Line
from turnsense.formats.transcripts.teams import parse_teams_lines
from turnsense.formats.transcripts.whatsapp import parse_whatsapp_lines

# Lines that Otter, Teams and Rev add to a transcript.
_TOOL_NOTICE = re.compile(
    r"Transcribed by (?:https?://)?\w+\.\w+/?|AI-generated content may be incorrect\.?"
    r"|[^:.?!]{1,80} (?:started|stopped) transcription|PART \d+ OF \d+ ENDS \[[\d:]+\]"
)
_NUMBERED_TITLE = re.compile(
    r"[#=*\[ -]{0,20}(?:Call|Chat|Consultation|Conversation|Dialogue|Encounter|Interview|Session|Transcript"
    r"|Visit) #?\d+[:#=*\] -]{0,20}",
    re.IGNORECASE,
)


def read(source: Source) -> Iterator[Dialogue]:
    return parse_transcript(source.read_text(), source)


def parse_transcript(text: str, source: Source) -> Iterator[Dialogue]:
    """Yield the dialogues of `text`, which a rule, a numbered title or a repeated heading separates."""
    all_lines = [line.rstrip() for line in text.split("\n")]
    lines = [line for line in all_lines if not _TOOL_NOTICE.fullmatch(line.strip())]
    if notice_count := len(all_lines) - len(lines):
        source.notes["Notices of the transcription tool were omitted: {count}."] += notice_count
    filled_lines = [line for line in lines if line]
    parsed_lines = parse_whatsapp_lines(filled_lines, source.notes) or parse_teams_lines(filled_lines)
    sections = _split_at_rules(parsed_lines) if parsed_lines else _parse_typed_sections(lines)
    normalise_speaker = SpeakerNormaliser()
    for number, section in enumerate(sections, 1):
        dialogue = _build_dialogue(section, normalise_speaker)
        dialogue.id = f"{source.id}-{number}" if source.id and len(sections) > 1 else source.id
        if dialogue.meta:
            source.notes["The lines above the first speaker are kept in meta.heading, not as turns."] += 1
        yield dialogue


def _parse_typed_sections(lines: list[str]) -> list[list[Line]]:
    heading_indices, boundaries = _find_headings(lines)
    title_indices = [index for index, line in enumerate(lines) if _NUMBERED_TITLE.fullmatch(line)]
    if len(title_indices) > 1:
        heading_indices.update(title_indices)
        boundaries = title_indices[1:]
    body_indices = [index for index, line in enumerate(lines) if line and index not in heading_indices]
    body = dict(zip(body_indices, parse_typed_lines([lines[index] for index in body_indices]), strict=True))
    if not any(line.starts_turn for line in body.values()):
        boundaries = []
    return [
        section
        for start, end in pairwise([0, *boundaries, len(lines)])
        for section in _split_at_rules(
            [body.get(index) or Line(lines[index].strip()) for index in range(start, end) if lines[index]]
        )
    ]


def _find_headings(lines: list[str]) -> tuple[set[int], list[int]]:
    """Return the indices of the lines in heading blocks, and the start index of each repeated block."""
    names = [split_field(line)[0] for line in lines]
    name_counts = Counter(filter(None, names))
    heading_indices: set[int] = set()
    boundaries = []
    first_names: list[str] = []
    for index, name in enumerate(names):
        is_section_start = not index or bool(RULE.fullmatch(lines[index - 1]))
        if index in heading_indices or not (is_section_start or [name] == first_names[:1]):
            continue
        length = count_heading_lines(lines, index, name_counts)
        block_names = list(filter(None, names[index : index + length]))
        if not is_section_start:
            # A single repeated field is as likely to be part of a turn, unless it starts a paragraph.
            is_block = len(block_names) > 1 or (not lines[index - 1] and name in HEADING_FIELD_NAMES)
            if block_names != first_names or not is_block:
                continue
            boundaries.append(index)
        first_names = first_names or block_names
        heading_indices.update(range(index, index + length))
    return heading_indices, boundaries


def _split_at_rules(lines: list[Line]) -> list[list[Line]]:
    """Split at each rule that follows a turn. A rule below a heading is only its underline."""
    has_labels = any(line.starts_turn for line in lines)
    sections: list[list[Line]] = [[]]
    has_turns = False
    for is_rule, group in groupby(
        lines, lambda line: not line.starts_turn and bool(RULE.fullmatch(line.text))
    ):
        if not is_rule:
            sections[-1] += group
            has_turns = not has_labels or any(line.starts_turn for line in sections[-1])
        elif has_turns:
            sections.append([])
    return [section for section in sections if section]


def _build_dialogue(lines: list[Line], normalise_speaker: SpeakerNormaliser) -> Dialogue:
    if not any(line.starts_turn for line in lines):
        return Dialogue([Turn(join_texts([line.text])) for line in lines])
    heading_lines: list[str] = []
    blocks: list[tuple[Turn, list[str]]] = []
    for line in lines:
        if not line.starts_turn:
            (blocks[-1][1] if blocks else heading_lines).append(line.text)
            continue
        start, end = (parse_seconds(time) if time else None for time in (line.start, line.end))
        turn = Turn("", normalise_speaker(line.speaker), start, end)
        if line.timestamp:
            turn.extra["timestamp"] = line.timestamp
        if blocks and not any(blocks[-1][1]):  # a time and a name on separate lines
            previous = blocks[-1][0]
            if (previous.speaker is None) != (turn.speaker is None) and None in (previous.start, turn.start):
                blocks.pop()
                timed_turn = previous if turn.start is None else turn
                turn = replace(timed_turn, speaker=previous.speaker or turn.speaker)
        blocks.append((turn, [line.text]))
    turns = [replace(turn, text=join_texts(texts)) for turn, texts in blocks if any(texts) or not turn.extra]
    if any(line.is_fragment for line in lines):
        turns = join_fragments(turns)
    heading = "\n".join(filter(None, heading_lines))
    return Dialogue(turns, meta={"heading": heading} if heading else None)


def write(dialogues: Iterable[Dialogue], target: Target) -> None:
    separator = ""
    for dialogue in dialogues:
        target.count_lost_fields(dialogue, {"turns"})
        if dialogue.turns:
            lines = "".join(_format_turn(turn, target) for turn in dialogue.turns)
            target.file.write((separator + lines).encode())
            separator = "---\n"


def _format_turn(turn: Turn, target: Target) -> str:
    has_start = turn.start is not None and turn.start >= 0
    times = [time for time in (turn.start, turn.end) if has_start and time is not None]
    target.count_lost_fields(turn, ("text", "speaker", "start", "end")[: 2 + len(times)])
    prefix = f"[{' --> '.join(map(format_clock, times))}] " if times else ""
    line = f"{prefix}{turn.speaker}: {turn.text}" if turn.speaker else prefix + turn.text
    if len(line.splitlines()) > 1:
        target.lost_counts["line breaks inside a turn"] += 1
    return " ".join(line.splitlines()) + "\n"
