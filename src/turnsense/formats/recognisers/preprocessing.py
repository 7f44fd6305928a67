"""The joins and checks that a recogniser's response needs and that paths cannot express."""

from bisect import bisect_right
from itertools import chain

from turnsense.errors import InputError
from turnsense.formats.json_paths import get_value
from turnsense.formats.json_records import Json, convert_json

GOOGLE_SPEAKER = "speakerLabel|speaker_label|speakerTag|speaker_tag"
GOOGLE_WORD_END = "endTime|endOffset|end_time|end_offset"


def get_objects(root: Json, path: str) -> list[Json]:
    """Return the list of objects at `path`, not a copy, or an empty list if `path` is absent."""
    objects: list[Json] = get_value(root, path) or []
    convert_json(objects, list[Json])  # raises `InputError` for another type
    return objects


def assign_amazon_speakers(response: Json) -> Json:
    """Give each item the speaker of the segment item with its start time, which older files require."""
    speakers = {
        str(item.get("start_time")): segment.get("speaker_label")
        for segment in get_objects(response, "results.speaker_labels.segments")
        for item in get_objects(segment, "items")
    }
    channels = get_objects(response, "results.channel_labels.channels")
    for item in chain(
        get_objects(response, "results.items"), *(get_objects(each, "items") for each in channels)
    ):
        item.setdefault("speaker_label", speakers.get(str(item.get("start_time"))))
        item.setdefault("type", "pronunciation" if "start_time" in item else "punctuation")
    return response


def assign_participant_roles(response: Json) -> Json:
    """Give each Contact Lens segment the role of its `ParticipantId`."""
    roles = {
        str(participant.get("ParticipantId")): participant.get("ParticipantRole")
        for participant in get_objects(response, "Participants")
    }
    for segment in get_objects(response, "Transcript"):
        participant_id = segment.get("ParticipantId")
        segment.setdefault("ParticipantRole", roles.get(str(participant_id)) or participant_id)
    return response


def is_assemblyai_response(record: Json) -> bool:
    return "status" in record and ("audio_url" in record or {"words", "utterances"} <= record.keys())


def require_completed_status(response: Json) -> Json:
    status = str(response.get("status", "completed"))
    if status.strip().lower() != "completed":
        raise InputError(f"The transcript's status is {status!r}. Download it when it is 'completed'.")
    return response


def assign_words_to_segments(response: Json) -> Json:
    """Move OpenAI's top-level `words` into the segments in which they start."""
    segments, words = get_objects(response, "segments"), get_objects(response, "words")
    if segments and words and not any(segment.get("words") for segment in segments):
        starts = [convert_json(segment.get("start") or 0, float) for segment in segments]
        for segment in segments:
            segment["words"] = []
        for word in words:
            index = bisect_right(starts, convert_json(word.get("start") or 0, float))
            segments[max(index - 1, 0)]["words"].append(word)
    return response


def remove_repeated_google_results(response: Json) -> Json:
    """Remove the results that a later one repeats with speakers, as v1 diarisation does."""
    results: list[Json] = []
    diarised_words: set[str] = set()
    has_summary = False
    for result in reversed(get_objects(response, "results")):
        words = get_objects(result, "alternatives.0.words")
        is_diarised = any(get_value(word, GOOGLE_SPEAKER) for word in words)
        keys = [f"{word.get('word')} {end}" for word in words if (end := get_value(word, GOOGLE_WORD_END))]
        if (has_summary and not is_diarised) or (keys and diarised_words.issuperset(keys)):
            continue
        if is_diarised:
            diarised_words.update(keys)
            has_summary = has_summary or not get_value(result, "alternatives.0.transcript")
        if keys:
            words[0].setdefault("start_offset", 0)  # Protocol Buffers omit a zero value.
        results.append(result)
    return response | {"results": results[::-1]}
