"""The JSON layout of each speech recogniser, as paths and time units."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from turnsense.formats.json_paths import parse_path
from turnsense.formats.json_records import Json
from turnsense.formats.recognisers import preprocessing

_MILLISECONDS = 1000
_TICKS = 10_000_000
_ROW_KEYS = ("start", "speaker", "intent", "conversation_id")  # a table row may also list its `words`
_AZURE_TIME_KEYS = ("offset", "duration", "offsetMilliseconds", "durationMilliseconds")


@dataclass(frozen=True)
class ItemFields:
    """The paths within one word or segment.

    `parent` in `speaker` and `channel` is the object that `*` matched in `Layout.items`, and `parent_index`
    its index if there are several.
    """

    text: str = "text"
    start: str | None = "start"
    end: str | None = "end"
    duration: str | None = None
    units_per_second: int = 1
    speaker: str | None = "speaker"
    channel: str | None = None
    confidence: str | None = None
    type: str | None = None
    words: str | None = None  # a segment's list of words
    ignored_keys: tuple[str, ...] = ()

    @cached_property
    def used_keys(self) -> frozenset[str]:
        """The keys of an item that do not pass through to `Turn.extra`."""
        paths = (path for path in vars(self).values() if isinstance(path, str))
        return frozenset(steps[0] for path in paths for steps in parse_path(path)) | set(self.ignored_keys)


@dataclass(frozen=True)
class Layout:
    """Where a recogniser's response has its words or segments, and what belongs in `Dialogue.meta`."""

    format: str
    items: str
    fields: ItemFields
    marker: str = ""  # a path that only this layout has, if `items` is not distinctive
    excluded_keys: tuple[str, ...] = ()  # keys of a record that is not a response
    predicate: Callable[[Json], bool] | None = None  # recognises a response even without `items`
    # `mixed` items are words if none has more than one. A `transcript` is one item, split into sentences.
    granularity: Literal["words", "segments", "mixed", "transcript"] = "segments"
    word_fields: ItemFields | None = None
    keeps_raw_words: bool = False
    requires_text: bool = True
    is_chronological: bool = True
    speaker_prefix: str = "speaker_"  # for a numeric speaker
    unknown_speaker: str | int | None = None
    meta: tuple[str, ...] = ("",)
    omitted_meta_keys: tuple[str, ...] = ()
    preprocess: Callable[[Json], Json] = dict


# Wrappers around a response: Google's operations and batch results, and ElevenLabs' webhook.
ENVELOPES = (
    "response.results.*.inlineResult.transcript|transcript",
    "results.*.inlineResult.transcript|inline_result.transcript|transcript",
    "response",
    "data.transcription",
)

_AMAZON_TRANSCRIBE = Layout(
    "amazon",
    "results.items",
    ItemFields(
        "alternatives.0.content",
        "start_time",
        "end_time",
        speaker="speaker_label",
        confidence="alternatives.0.confidence",
        type="type",
        ignored_keys=("id", "channel_label"),
    ),
    granularity="words",
    requires_text=False,
    preprocess=preprocessing.assign_amazon_speakers,
)
# Call Analytics, Contact Lens and Amazon Connect chats, whose events have no text.
_AMAZON_CALL = Layout(
    "amazon",
    "Transcript",
    ItemFields(
        "Content",
        "BeginOffsetMillis",
        "EndOffsetMillis",
        units_per_second=_MILLISECONDS,
        speaker="ParticipantRole",
    ),
    requires_text=False,
    is_chronological=False,
    preprocess=preprocessing.assign_participant_roles,
)
_ASSEMBLYAI_FIELDS = ItemFields(units_per_second=_MILLISECONDS)
_ASSEMBLYAI = Layout(
    "assemblyai",
    "utterances",
    replace(_ASSEMBLYAI_FIELDS, words="words"),
    predicate=preprocessing.is_assemblyai_response,
    word_fields=_ASSEMBLYAI_FIELDS,
    speaker_prefix="",
    omitted_meta_keys=("text", "words", "utterances"),
    preprocess=preprocessing.require_completed_status,
)
_ELEVENLABS = Layout(
    "elevenlabs",
    "words",
    ItemFields(speaker="speaker_id", channel="channel_index|parent.channel_index|parent_index", type="type"),
    marker="words.0.type|language_probability|transcripts.0.language_code",
    excluded_keys=_ROW_KEYS,
    granularity="words",
    omitted_meta_keys=("text", "additional_formats"),
)
_HUGGING_FACE = Layout(
    "huggingface",
    "chunks",
    ItemFields(start="timestamp.0", end="timestamp.1"),
    marker="chunks.0.timestamp",
    granularity="mixed",
    omitted_meta_keys=("text", "chunks"),
)
_WHISPER_WORD_FIELDS = ItemFields("word|text")

# In the order tried.
LAYOUTS = (
    replace(
        _AMAZON_TRANSCRIBE,
        items="results.channel_labels.channels.*.items",
        fields=replace(_AMAZON_TRANSCRIBE.fields, speaker=None, channel="parent.channel_label"),
    ),
    _AMAZON_TRANSCRIBE,
    _AMAZON_CALL,
    replace(_AMAZON_CALL, items="Segments.*.Transcript"),  # real-time Contact Lens
    Layout(  # HealthScribe
        "amazon",
        "Conversation.TranscriptSegments",
        ItemFields("Content", "BeginAudioTime", "EndAudioTime", speaker="ParticipantDetails.ParticipantRole"),
        is_chronological=False,
        meta=("Conversation",),
        omitted_meta_keys=("TranscriptItems",),
    ),
    Layout(  # Words, because an utterance can contain a speaker change.
        "deepgram",
        "results.channels.*.alternatives.0.words",
        ItemFields("punctuated_word|word", channel="parent_index"),
        granularity="words",
        meta=("metadata", "results"),
        omitted_meta_keys=("utterances",),
    ),
    Layout(
        "speechmatics",
        "results",
        ItemFields(
            "alternatives.0.content",
            "start_time",
            "end_time",
            speaker="alternatives.0.speaker",
            channel="channel",
            confidence="alternatives.0.confidence",
            type="type",
            ignored_keys=("attaches_to", "is_eos", "written_form"),
        ),
        marker="results.0.alternatives.0.content|metadata.transcription_config",
        granularity="words",
        requires_text=False,
        unknown_speaker="UU",
        omitted_meta_keys=("speakers",),  # voice identifiers
    ),
    Layout(  # v1 and v2, with the REST API's and the Python client's keys
        "google",
        "results",
        ItemFields(
            "alternatives.0.transcript",
            None,
            "resultEndTime|resultEndOffset|result_end_time|result_end_offset",
            speaker=None,
            channel="channelTag|channel_tag",
            confidence="alternatives.0.confidence",
            words="alternatives.0.words",
        ),
        marker="results.0.alternatives|results.0.resultEndTime|results.0.resultEndOffset",
        excluded_keys=("speaker_labels",),  # IBM Watson has the same results, and its speakers elsewhere.
        word_fields=ItemFields(
            "word",
            "startTime|startOffset|start_time|start_offset",
            preprocessing.GOOGLE_WORD_END,
            speaker=preprocessing.GOOGLE_SPEAKER,
        ),
        requires_text=False,
        unknown_speaker=0,
        preprocess=preprocessing.remove_repeated_google_results,
    ),
    Layout(  # batch transcription
        "azure",
        "recognizedPhrases",
        ItemFields(
            "nBest.0.display|nBest.0.lexical",
            "offsetInTicks",
            None,
            "durationInTicks",
            _TICKS,
            channel="channel",
            confidence="nBest.0.confidence",
            words="nBest.0.displayWords|nBest.0.words",
            ignored_keys=_AZURE_TIME_KEYS,
        ),
        word_fields=ItemFields(
            "displayText|word",
            "offsetInTicks",
            None,
            "durationInTicks",
            _TICKS,
            ignored_keys=_AZURE_TIME_KEYS,
        ),
        requires_text=False,
        is_chronological=False,
        omitted_meta_keys=("combinedRecognizedPhrases", "source"),
    ),
    Layout(  # fast transcription
        "azure",
        "phrases",
        ItemFields(
            "text",
            "offsetMilliseconds",
            None,
            "durationMilliseconds",
            _MILLISECONDS,
            channel="channel",
            words="words",
        ),
        marker="combinedPhrases",
        word_fields=ItemFields("text", "offsetMilliseconds", None, "durationMilliseconds", _MILLISECONDS),
        is_chronological=False,
        omitted_meta_keys=("combinedPhrases",),
    ),
    Layout(
        "rev-ai",
        "monologues.*.elements",
        ItemFields(
            "value", "ts", "end_ts", speaker="parent.speaker_info.display_name|parent.speaker", type="type"
        ),
        granularity="words",
    ),
    Layout(
        "whisper-cpp",
        "transcription",
        ItemFields(
            start="offsets.from",
            end="offsets.to",
            units_per_second=_MILLISECONDS,
            ignored_keys=("timestamps",),
        ),
        marker="systeminfo|transcription.0.offsets",
        granularity="mixed",
        unknown_speaker="?",
    ),
    replace(_HUGGING_FACE, items="speakers", marker="speakers.0.timestamp"),  # insanely-fast-whisper
    _HUGGING_FACE,
    Layout(  # also WhisperX, whisper-timestamped and OpenAI's segments
        "whisper",
        "segments",
        ItemFields(words="words"),
        word_fields=_WHISPER_WORD_FIELDS,
        keeps_raw_words=True,
        speaker_prefix="",
        # Speaker embeddings identify people, and the other keys repeat the segments.
        omitted_meta_keys=("text", "words", "word_segments", "speaker_embeddings"),
        preprocess=preprocessing.assign_words_to_segments,
    ),
    _ELEVENLABS,
    replace(_ELEVENLABS, items="transcripts.*.words"),
    Layout(  # Only `text` has punctuation.
        "openai",
        "",
        ItemFields(start=None, end=None, speaker=None, words="words"),
        marker="words.0.word",
        excluded_keys=_ROW_KEYS,
        granularity="transcript",
        word_fields=_WHISPER_WORD_FIELDS,
        omitted_meta_keys=("text", "words"),
    ),
    _ASSEMBLYAI,
    replace(_ASSEMBLYAI, items="words", fields=_ASSEMBLYAI_FIELDS, granularity="words"),
)
