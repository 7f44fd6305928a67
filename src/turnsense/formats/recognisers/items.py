"""Convert a recogniser's words and segments to turns, following a `Layout`."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from turnsense.dialogue import Turn
from turnsense.errors import InputError
from turnsense.formats.extra_fields import build_turn_extra
from turnsense.formats.fragments import (
    get_time_span,
    interleave_channels,
    join_fragments,
    join_texts,
    join_words,
    serialise_fragment,
)
from turnsense.formats.json_paths import find_values, get_value
from turnsense.formats.json_records import Json, convert_json
from turnsense.formats.recognisers.alignment import split_segment
from turnsense.formats.recognisers.layouts import ItemFields, Layout
from turnsense.formats.recognisers.preprocessing import get_objects

_PUNCTUATION_TYPES = ("punctuation", "punct")
_NON_SPEECH_TYPES = ("audio_event", "unknown")


class _Item(NamedTuple):
    raw: Json
    turn: Turn


def extract_turns(response: Json, layout: Layout, notes: Counter[str]) -> list[Turn]:
    """Return the turns of `response`, and count the skipped items in `notes`."""
    channels = _read_channels(response, layout, notes)
    items = [item for channel in channels.values() for item in channel]
    if layout.granularity == "words" or (
        layout.granularity == "mixed" and len(items) > 1 and all(map(_is_single_word, items))
    ):
        words = [_attach_punctuation(channel, layout.fields) for channel in channels.values()]
        return join_words(interleave_channels(words))
    # One channel's segment can span the other channel's reply.
    splits_phrases = layout.granularity == "transcript" or len(channels) > 1
    segments = [
        segment
        for channel, channel_items in channels.items()
        for item in channel_items
        for segment in _read_segment(item, layout, channel, splits_phrases)
    ]
    if len(channels) > 1 or not layout.is_chronological:
        for attribute in ("start", "end"):
            if all(getattr(segment, attribute) is not None for segment in segments):
                segments.sort(key=lambda segment: getattr(segment, attribute))
                break
    return join_fragments(segments)


def _read_channels(response: Json, layout: Layout, notes: Counter[str]) -> dict[str | None, list[_Item]]:
    """Return the items of each audio channel, by channel name. The only channel has the name `None`."""
    fields = layout.fields
    groups = list(find_values(response, layout.items))
    channels: dict[str | None, list[_Item]] = {}
    for index, (parent, value) in enumerate(groups):
        context = {"parent": parent, "parent_index": index}
        for raw in convert_json(value if isinstance(value, list) else [value], list[Json]):
            if get_value(raw, fields.type) in _NON_SPEECH_TYPES:
                notes["Non-speech events were skipped: {count}."] += 1
                continue
            scope = raw | context
            turn = _read_item(raw, scope, fields, layout)
            if not turn.text and layout.requires_text and not _has_text_key(raw, fields):
                raise InputError(f"Expected `{fields.text}` in `{layout.items}`, not only {list(raw)[:6]}.")
            channel = get_value(scope, fields.channel)
            channels.setdefault(_format_name(channel, "channel_"), []).append(_Item(raw, turn))
    transcripts = {tuple(item.turn.text for item in items) for items in channels.values()}
    is_duplicated_mono = len(channels) > 1 and len(transcripts) == 1 and _have_equal_starts(channels)
    if is_duplicated_mono or len(channels) == len(groups) == 1:
        return {None: next(iter(channels.values()))}
    for name, items in channels.items() if fields.channel else ():
        for item in items:
            item.turn.speaker = _qualify_speaker(name, item.turn.speaker)
    return channels


def _have_equal_starts(channels: dict[str | None, list[_Item]]) -> bool:
    return len({(items[0].turn.start, items[0].turn.end) for items in channels.values()}) == 1


def _has_text_key(raw: Json, fields: ItemFields) -> bool:
    return any(key in raw for key in (*fields.text.split("|"), fields.words))


def _is_single_word(item: _Item) -> bool:
    return len(item.turn.text.split()) <= 1


def _read_item(raw: Json, scope: Json, fields: ItemFields, layout: Layout) -> Turn:
    """Convert the word or segment `raw`. `scope` also has its `parent`."""
    start = _parse_seconds(get_value(raw, fields.start), fields.units_per_second)
    end = _parse_seconds(get_value(raw, fields.end), fields.units_per_second)
    duration = _parse_seconds(get_value(raw, fields.duration), fields.units_per_second)
    if start is not None and duration is not None:
        end = round(start + duration, 7)
    text, speaker = get_value(raw, fields.text) or "", get_value(scope, fields.speaker)
    extra = (
        {} if layout.granularity == "transcript" and fields.words else build_turn_extra(raw, fields.used_keys)
    )
    if (confidence := get_value(raw, fields.confidence)) is not None:
        extra["source_confidence"] = _parse_number(confidence, "a confidence")
    return Turn(
        text if isinstance(text, str) else convert_json(text, str),
        None if speaker == layout.unknown_speaker else _format_name(speaker, layout.speaker_prefix),
        start,
        end,
        extra=extra,
    )


def _format_name(value: Any, numeric_prefix: str) -> str | None:
    if value is None:
        return None
    name = (
        value
        if isinstance(value, str)
        else str(value if isinstance(value, int) else convert_json(value, int))
    )
    return numeric_prefix + name if name.isdigit() else name


def _qualify_speaker(channel: str | None, speaker: str | None) -> str | None:
    return "_".join(filter(None, (channel, speaker))) or None


def _parse_seconds(value: Any, units_per_second: int) -> float | None:
    """Parse a number, a numeric string, or a Protocol Buffers duration (`"1.5s"` or seconds and nanos)."""
    if value is None:
        return None
    if isinstance(value, dict):
        seconds, nanos = (_parse_number(value.get(key) or 0, "a time") for key in ("seconds", "nanos"))
        return seconds + nanos / 1e9
    number = value.removesuffix("s") if isinstance(value, str) else value
    return _parse_number(number, "a time") / units_per_second


def _parse_number(value: Any, description: str) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(
            f"Expected {description} as a number, not {str(value)[:30]!r}. Export the file again."
        )
    return number


def _read_segment(item: _Item, layout: Layout, channel: str | None, splits_phrases: bool) -> Iterator[Turn]:
    """Yield the segment `item`, in several parts if its words change speaker or `splits_phrases` is set."""
    segment, word_fields = item.turn, layout.word_fields
    raw_words = get_objects(item.raw, layout.fields.words) if layout.fields.words else []
    if not (raw_words and word_fields):
        yield segment
        return
    words = [_read_item(raw, raw, word_fields, layout) for raw in raw_words]
    for word in words:
        word.text = word.text.strip()
        word.speaker = word.speaker and _qualify_speaker(channel, word.speaker)
    text = segment.text or join_texts(word.text for word in words)
    parts = split_segment(text, words, splits_phrases)
    for part in parts:
        part_words = words[part.word_indices]
        start, end = get_time_span(part_words)
        if len(parts) == 1 and segment.start is not None:
            start, end = segment.start, segment.end
        serialised = (
            raw_words[part.word_indices] if layout.keeps_raw_words else map(serialise_fragment, part_words)
        )
        yield Turn(
            part.text,
            part.speaker or segment.speaker,
            start,
            segment.end if end is None else end,
            extra=segment.extra | {"words": list(serialised)},
        )


def _attach_punctuation(items: Sequence[_Item], fields: ItemFields) -> list[Turn]:
    """Return the words of `items`, with punctuation marks and subword tokens joined to their word."""
    # Whisper starts each word with a space, so a token without one continues the previous word.
    uses_leading_spaces = fields.type is None and sum(turn.text[:1] == " " for _, turn in items) * 2 > len(
        items
    )
    words: list[Turn] = []
    prefix, follows_space, continues_word = "", False, False
    for raw, turn in items:
        text = turn.text.strip()
        side = "none"
        if get_value(raw, fields.type) in _PUNCTUATION_TYPES:
            side = raw.get("attaches_to") or (
                "next" if follows_space and text not in ".,?!;:" else "previous"
            )
        elif continues_word or (uses_leading_spaces and turn.text[:1] != " "):
            side = "previous"
            if words and turn.end is not None:
                words[-1].end = turn.end
        follows_space, continues_word = turn.text[-1:].isspace(), side == "both"
        if not text:
            continue
        if words and side in ("previous", "both"):
            words[-1].text += text
        elif side == "next":
            prefix += text
        else:
            turn.text = prefix + text
            words.append(turn)
            prefix = ""
    if words:
        words[-1].text += prefix
    return words
