"""Praat TextGrids, with a tier for each speaker or a file for each speaker."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from turnsense.dialogue import Dialogue, Turn
from turnsense.errors import InputError
from turnsense.formats.catalogue import get_format_suffix, remove_gzip_suffix
from turnsense.formats.directories import Entry
from turnsense.formats.fragments import join_fragments, join_words
from turnsense.formats.object_store import Location
from turnsense.formats.source import Options, Source, open_source
from turnsense.formats.times import parse_number

# Annotation layers of one speaker, in order of preference.
_LAYERS = (
    "",
    "utterance",
    "turn",
    "sentence",
    "phrase",
    "transcript",
    "transcription",
    "text",
    "ortho",
    "word",
)
_NON_SPEECH_LAYERS = ("syllable", "phone", "phoneme", "tone", "comment", "note", "noise")
_TIER_NAME = re.compile(rf"(?is)(.*?)(?:(?:^|[\s_/-])({'|'.join(_LAYERS[1:] + _NON_SPEECH_LAYERS)})s?)?")
_ROLES = frozenset(
    {"doctor", "clinician", "nurse", "therapist", "patient", "client", "agent", "operator", "customer"}
    | {"caller", "user", "interviewer", "interviewee", "participant", "teacher", "student"}
)
_SPEAKER_FILE_STEM = re.compile(r"(?is)(.+?)[_. -]((?:speaker|spk|channel|ch)[_-]?\d+|[^\W\d_]+)")
_DECLARED_SIZE = re.compile(
    r'"IntervalTier"\s+(?:name ?= ?)?"(?:[^"]|"")*"(?:[^\d"]+\d[\d.eE+-]*+){2}[^\d"]+(\d{1,9})'
)
_MARKUP = re.compile(r"</?[A-Za-z_]+ ?/?>")  # as in <UNSURE>words</UNSURE> and <UNIN/>
_INAUDIBLE_MARKUP = re.compile(r"<(unin|inaudible)", re.IGNORECASE)
_INAUDIBLE_TEXT = "[inaudible]"


class _Grid(NamedTuple):
    id: str | None
    duration: float
    speaker_turns: list[list[Turn]]


def get_recording_path(path: Location | None) -> Path | None:
    """Return `visit` for the `path` `visit_doctor.TextGrid`: the stem that other speakers' files share."""
    if not isinstance(path, Path) or get_format_suffix(path) != ".textgrid":
        return None
    match = _SPEAKER_FILE_STEM.fullmatch(remove_gzip_suffix(path).stem)
    return path.parent / match[1] if match else None


def read(source: Source) -> Iterator[Dialogue]:
    grid = _read_grid(source)
    yield _build_dialogue(grid.id, grid.speaker_turns)


def read_speaker_files(files: Sequence[Entry], options: Options) -> Iterator[Dialogue]:
    """Read `files` whose names differ in the last word, as one dialogue if that word is the speaker."""
    grids: list[_Grid] = []
    for file in files:
        with open_source(file.path, file.id, options) as source:
            grids.append(_read_grid(source))
    stems = [match for grid in grids if (match := _SPEAKER_FILE_STEM.fullmatch(grid.id or ""))]
    durations = [grid.duration for grid in grids]
    roles = {stem[2].lower() for stem in stems}
    # Two interviews that are named after their subjects have different durations.
    is_one_recording = len(roles) == len(grids) > 1 and max(durations) - min(durations) < 0.1
    if (
        grids
        and all(len(grid.speaker_turns) == 1 for grid in grids)
        and (roles <= _ROLES or is_one_recording)
    ):
        speaker_turns = [
            [replace(turn, speaker=stem[2]) for turn in grid.speaker_turns[0]]
            for grid, stem in zip(grids, stems, strict=True)
        ]
        yield _build_dialogue(stems[0][1] if len(grids) > 1 else grids[0].id, speaker_turns)
    else:
        yield from (_build_dialogue(grid.id, grid.speaker_turns) for grid in grids)


def _build_dialogue(id: str | None, speaker_turns: list[list[Turn]]) -> Dialogue:
    intervals = sorted((turn for turns in speaker_turns for turn in turns), key=lambda turn: turn.start or 0)
    # With one speaker, the other speaker's turns belong in the gaps, so the intervals are not joined.
    turns = join_fragments(intervals) if len(speaker_turns) > 1 else intervals
    # Inaudible speech remains a turn, so that the questions before and after it are not joined.
    return Dialogue([replace(turn, text=_remove_markup(turn.text) or _INAUDIBLE_TEXT) for turn in turns], id)


def _remove_markup(text: str) -> str:
    return " ".join(_MARKUP.sub("", text).split()).lstrip(".,; ")


def _read_grid(source: Source) -> _Grid:
    parsed = _parse_textgrid(source.read_text())
    ranked_tiers: dict[str, list[tuple[int, Any]]] = {}
    for tier in parsed["tiers"]:
        speaker, layer = _split_tier_name(tier["name"])
        if tier["class"] == "IntervalTier" and layer in _LAYERS:
            ranked_tiers.setdefault(speaker, []).append((_LAYERS.index(layer), tier))
    speaker_turns = []
    for speaker, tiers in ranked_tiers.items():
        best_rank = min(rank for rank, _ in tiers)
        selected_tiers = [tier for rank, tier in tiers if rank == best_rank]
        for tier_number, tier in enumerate(selected_tiers, 1):
            name = f"{speaker or 'Speaker'} {tier_number}" if len(selected_tiers) > 1 else speaker
            turns = list(_read_intervals(tier))
            is_unnamed = name.lower() in ("", "speaker") and len(ranked_tiers) == 1
            turns = join_words(turns) if _LAYERS[best_rank] == "word" else turns
            speaker_turns.append(
                [replace(turn, speaker=None if is_unnamed else name or None) for turn in turns]
            )
    if not speaker_turns:
        raise InputError("It has no interval tier of speech. Name each tier after its speaker.")
    if skipped_count := len(parsed["tiers"]) - len(speaker_turns):
        source.notes["Point tiers and tiers of finer layers were skipped: {count}."] = skipped_count
    return _Grid(source.id, parsed["xmax"], speaker_turns)


def _parse_textgrid(text: str) -> Any:
    from praatio.utilities import errors, textgrid_io

    error = InputError("This TextGrid is invalid or truncated. Save it again from Praat as a text file.")
    if "ooTextFile" not in text[:100]:
        raise error
    try:
        parsed = textgrid_io.parseTextgridStr(text.lstrip(), includeEmptyIntervals=True)
    except (errors.PraatioException, ValueError, LookupError):
        raise error from None
    # The parser accepts a truncated file.
    sizes = [len(tier["entries"]) for tier in parsed["tiers"] if tier["class"] == "IntervalTier"]
    if sizes != [int(size) for size in _DECLARED_SIZE.findall(text)]:
        raise error
    return parsed


def _split_tier_name(name: str) -> tuple[str, str]:
    """Return the speaker and the layer of a tier `name` such as `Ana - words`."""
    match = _TIER_NAME.fullmatch(name.strip('" ')[:200])
    return (match[1].strip(" -_"), (match[2] or "").lower()) if match else (name, "")


def _read_intervals(tier: Any) -> Iterator[Turn]:
    """Yield the intervals of `tier` that contain speech, as opposed to silence or a mark such as <laugh>."""
    for start, end, label in tier["entries"]:
        if _remove_markup(label) or _INAUDIBLE_MARKUP.search(label):
            yield Turn(" ".join(label.split()), None, parse_number(start), parse_number(end))
