"""The responses are model-written, following each vendor's documented layout."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense.dialogue import Turn
from turnsense.errors import InputError
from turnsense.formats.recognisers.alignment import split_segment


def create_amazon_item(content, start=None, **fields):
    times = {} if start is None else {"start_time": str(start), "end_time": str(start + 0.5)}
    return {"alternatives": [{"content": content}], **times, **fields}


def test_whisper_segments_without_speaker_remain_separate(load_dialogues):
    segments = [{"start": n, "end": n + 1, "text": " Hi", "confidence": 0.5} for n in range(2)]
    (dialogue,) = load_dialogues("a.json", {"text": "Hi Hi", "language": "en", "segments": segments})
    assert [(turn.speaker, turn.extra) for turn in dialogue.turns] == [(None, {"source_confidence": 0.5})] * 2
    assert dialogue.meta == {"language": "en"}


def test_amazon_item_speakers_and_punctuation_are_read(load_turns):
    items = [
        create_amazon_item("Fever", 0, speaker_label="spk_0"),
        create_amazon_item("?"),
        create_amazon_item("No", 1, speaker_label="spk_1"),
    ]
    assert load_turns("a.json", {"results": {"items": items}}) == [("spk_0", "Fever?"), ("spk_1", "No")]


def test_channels_are_merged_without_splitting_sentences(load_turns):
    channels = [
        {
            "channel_label": "ch_0",
            "items": [
                create_amazon_item("Any", 0),
                create_amazon_item("fever", 1),
                create_amazon_item("?"),
                create_amazon_item("Good", 3),
            ],
        },
        {"channel_label": "ch_1", "items": [create_amazon_item("No", 0.9)]},
    ]
    assert load_turns("a.json", {"results": {"items": [], "channel_labels": {"channels": channels}}}) == [
        ("ch_0", "Any fever?"),
        ("ch_1", "No"),
        ("ch_0", "Good"),
    ]


def test_call_analytics_times_are_milliseconds(load_dialogues):
    segment = {"Content": "Hi", "ParticipantRole": "AGENT", "BeginOffsetMillis": 500, "EndOffsetMillis": 900}
    (turn,) = load_dialogues("a.json", {"Transcript": [segment]})[0].turns
    assert (turn.speaker, turn.start, turn.end) == ("AGENT", 0.5, 0.9)


def test_deepgram_words_without_speaker_become_sentences(load_turns):
    words = [
        {"word": word.lower(), "punctuated_word": word, "start": n, "end": n + 0.9}
        for n, word in enumerate(["Any", "fever?", "No."])
    ]
    response = {"results": {"channels": [{"alternatives": [{"words": words}]}]}}
    assert load_turns("a.json", response) == [(None, "Any fever?"), (None, "No.")]


def test_assemblyai_urls_are_omitted_and_unfinished_job_is_rejected(load_dialogues):
    words = [{"text": "Hi", "start": 170, "end": 700, "speaker": None}]
    job = {"status": "completed", "audio_url": "signed", "webhook_auth_header_name": "key", "words": words}
    (dialogue,) = load_dialogues("a.json", job)
    assert (dialogue.turns[0].start, dialogue.meta) == (0.17, {"status": "completed"})
    with pytest.raises(InputError, match="'queued'"):
        load_dialogues("a.json", job | {"status": "queued"})


# Speaker, start and text. Each word lasts 0.25 seconds.
UTTERANCES = [(1, 0, "Hello, Dr. Lee here."), (2, 3, "It costs 1,500 now."), (1, 6, "Really?")]
WORDS = [
    (speaker, start + index / 4, word)
    for speaker, start, text in UTTERANCES
    for index, word in enumerate(text.split())
]
FULL_TEXT = " ".join(text for _, _, text in UTTERANCES)
SECRET_URL = "https://example.com/a.wav?sig=SECRET"


def split_punctuation(word):
    return word.rstrip(",.?"), word[len(word.rstrip(",.?")) :]


def create_google_words(start_key, end_key, speaker_key, words=WORDS, format_time="{}s".format):
    return [
        {"word": word, end_key: format_time(start + 0.25)}
        | ({start_key: format_time(start)} if start else {})
        | ({speaker_key: speaker} if speaker_key else {})
        for speaker, start, word in words
    ]


def create_google_result(text, words, **fields):
    return {"alternatives": [{"transcript": text, "words": words}], **fields}


def create_elevenlabs_words(words):
    return [
        {"text": text, "type": type, "start": start, "end": start + 0.25, "speaker_id": f"speaker_{speaker}"}
        for speaker, start, word in words
        for text, type in ((word, "word"), (" ", "spacing"), ("(cough)", "audio_event"))
    ]


def select_words(speaker):
    return [word for word in WORDS if word[0] == speaker]


GOOGLE_V2 = {
    "results": [
        create_google_result(FULL_TEXT, create_google_words("startOffset", "endOffset", "speakerLabel"))
    ]
}
DIARISED_RESPONSES = {
    "google v1": {
        "name": "SECRET",
        "response": {
            "results": [
                create_google_result(FULL_TEXT, create_google_words("startTime", "endTime", None)),
                {"alternatives": [{}], "resultEndTime": "9s"},
                {"alternatives": [{"words": create_google_words("startTime", "endTime", "speakerTag")}]},
            ]
        },
    },
    "google v1 cumulative": {
        "results": [
            create_google_result(
                None, create_google_words("start_time", "end_time", "speaker_tag", WORDS[:count])
            )
            for count in (4, 8, 9)
        ]
    },
    "google channels": {
        "results": [
            create_google_result(
                " ".join(word for _, _, word in select_words(channel)),
                create_google_words(
                    "startTime",
                    "endTime",
                    None,
                    select_words(channel),
                    lambda time: {"seconds": str(int(time)), "nanos": int(time % 1 * 1e9)},
                ),
                channelTag=channel,
            )
            for channel in (2, 1)
        ]
    },
    "google v2": GOOGLE_V2,
    "google v2 batch": {
        "response": {"results": {"gs://a/b.wav": {"inlineResult": {"transcript": GOOGLE_V2}}}}
    },
    "elevenlabs": {"text": FULL_TEXT, "words": create_elevenlabs_words(WORDS)},
    "elevenlabs channels": {
        "transcripts": [
            {"language_code": "en", "words": create_elevenlabs_words(select_words(channel))}
            for channel in (1, 2)
        ]
    },
    "contact lens": {
        "AccountId": "SECRET",
        "CustomerMetadata": {
            "InputS3Uri": "s3://SECRET/a.wav",
            "InstanceId": "SECRET",
            "Queue": "arn:aws:SECRET",
        },
        "Participants": [{"ParticipantId": "p1", "ParticipantRole": "AGENT"}],
        "Transcript": [
            {"Content": text, "BeginOffsetMillis": start * 1000, "ParticipantId": f"p{speaker}"}
            for speaker, start, text in sorted(UTTERANCES)
        ],
    },
    "healthscribe": {
        "Conversation": {
            "TranscriptSegments": [
                {
                    "Content": text,
                    "BeginAudioTime": start,
                    "ParticipantDetails": {"ParticipantRole": f"R_{speaker}"},
                }
                for speaker, start, text in UTTERANCES
            ]
        }
    },
    **{
        f"azure batch by {key}": {
            "source": SECRET_URL,
            "recognizedPhrases": [
                {"recognitionStatus": "NoMatch", "channel": 1, "offsetInTicks": 0, "nBest": []},
                *(
                    {"channel": 1, key: speaker, "offsetInTicks": start * 1e7, "nBest": [{"display": text}]}
                    for speaker, start, text in sorted(UTTERANCES)
                ),
            ],
        }
        for key in ("speaker", "channel")
    },
    "azure fast with duplicated mono": {
        "combinedPhrases": [{"text": FULL_TEXT}],
        "phrases": [
            {"channel": channel, "speaker": speaker, "offsetMilliseconds": start * 1000, "text": text}
            for channel in (0, 1)
            for speaker, start, text in UTTERANCES
        ],
    },
    "rev ai": {
        "monologues": [
            {
                "speaker": speaker - 1,
                "elements": [
                    {"type": "text", "value": split_punctuation(word)[0], "ts": start},
                    {"type": "punct", "value": split_punctuation(word)[1]},
                    {"type": "punct", "value": " "},
                    {"type": "unknown", "value": "<inaudible>"},
                ],
            }
            for speaker, start, word in WORDS
        ]
    },
    "speechmatics": {
        "job": {"fetch_data": {"url": SECRET_URL}},
        "speakers": [{"speaker_identifiers": ["SECRET"]}],
        "results": [
            {"type": type, "start_time": start, "alternatives": [{"content": text, "speaker": f"S{speaker}"}]}
            for speaker, start, word in WORDS
            for type, text in zip(("word", "punctuation"), split_punctuation(word), strict=True)
        ],
    },
    "whisper.cpp": {
        "transcription": [
            {"offsets": {"from": start * 1000}, "text": f" {text}", "speaker": str(speaker)}
            for speaker, start, text in UTTERANCES
        ]
    },
    "whisperx": {
        "segments": [
            {
                "start": 0,
                "text": FULL_TEXT,
                "speaker": "S1",
                "words": [
                    {"word": word} | ({} if word[0].isdigit() else {"start": start, "speaker": f"S{speaker}"})
                    for speaker, start, word in WORDS
                ],
            }
        ]
    },
    "insanely-fast-whisper": {
        "text": FULL_TEXT,
        "chunks": [{"timestamp": [0, None], "text": FULL_TEXT}],
        "speakers": [
            {"timestamp": [start, None], "text": text, "speaker": f"S{speaker}"}
            for speaker, start, text in UTTERANCES
        ],
    },
}
OPENAI_WORDS = [
    {"word": token, "start": start, "end": start + 0.25}
    for _, start, word in WORDS
    for token in split_punctuation(word)[0].split(",")
]
UNDIARISED_RESPONSES = {
    "openai words": {"text": FULL_TEXT, "segments": None, "words": OPENAI_WORDS},
    "openai segments": {
        "text": FULL_TEXT,
        "segments": [{"start": start, "text": text} for _, start, text in UTTERANCES],
        "words": OPENAI_WORDS,
    },
    "hugging face segments": {
        "text": FULL_TEXT,
        "chunks": [{"timestamp": [start, None], "text": f" {text}"} for _, start, text in UTTERANCES],
    },
    "hugging face words": {
        "text": FULL_TEXT,
        "chunks": [
            {"timestamp": [start, start + 0.25], "text": token}
            for _, start, word in WORDS
            for token in f" {word}".replace(",5", "|,5").split("|")
        ],
    },
}


@pytest.mark.parametrize("name", DIARISED_RESPONSES | UNDIARISED_RESPONSES)
def test_layout_yields_expected_turns_without_private_fields(load_dialogues, name):
    (dialogue,) = load_dialogues("a.json", (DIARISED_RESPONSES | UNDIARISED_RESPONSES)[name])
    assert [(turn.start, turn.text) for turn in dialogue.turns] == [
        (start, text) for _, start, text in UTTERANCES
    ]
    first, second, third = (turn.speaker for turn in dialogue.turns)
    assert first == third
    assert {first, second} == {None} if name in UNDIARISED_RESPONSES else len({first, second} - {None}) == 2
    assert "SECRET" not in repr(dialogue)


def test_contact_lens_participant_ids_map_to_roles(load_turns):
    assert [speaker for speaker, _ in load_turns("a.json", DIARISED_RESPONSES["contact lens"])] == [
        "AGENT",
        "p2",
        "AGENT",
    ]


def test_speechmatics_punctuation_attaches_to_declared_side(load_turns):
    tokens = [("¿", "next"), ("sí", None), ("/", "both"), ("no", None), ("?", "previous")]
    results = [
        {
            "type": "punctuation" if side else "word",
            "attaches_to": side,
            "alternatives": [{"content": text, "speaker": "UU"}],
        }
        for text, side in tokens
    ]
    assert load_turns("a.json", {"results": results}) == [(None, "¿sí/no?")]


def test_google_results_without_words_are_sorted_by_end_time(load_turns):
    results = [
        {"alternatives": [{"transcript": text}], "channelTag": channel, "resultEndTime": end}
        for text, channel, end in (("hi", 1, "1s"), ("bye", 1, "10s"), ("hello", 2, "2.5s"))
    ]
    assert load_turns("a.json", {"results": results}) == [
        ("channel_1", "hi"),
        ("channel_2", "hello"),
        ("channel_1", "bye"),
    ]


@pytest.mark.parametrize(
    "response",
    [
        {"segments": [], "text": ""},
        {"monologues": []},
        {"status": "completed", "audio_url": "a", "words": [], "utterances": None},
        {"results": {"channels": [{"alternatives": [{"words": []}]}]}},
    ],
)
def test_silent_recording_has_no_turns(load_turns, response):
    assert load_turns("a.json", response) == []


@pytest.mark.parametrize(
    ("segment", "message"),
    [
        ({"text": "Hi", "start": "NaN"}, "a time as a number"),
        ({"content": "Hi"}, "Expected `text`"),
        (3, "object"),
    ],
)
def test_invalid_segment_is_reported(load_dialogues, segment, message):
    with pytest.raises(InputError, match=rf"a\.json: .*{message}"):
        load_dialogues("a.json", {"segments": [segment]})


@pytest.mark.parametrize(
    "nested",
    [
        {"lines": [{"by": speaker, "saying": text} for speaker, _, text in UTTERANCES]},
        {"result": {"tokens": [[word, start] for _, start, word in WORDS]}},
        {"words": [{"w": word, "t": start} for _, start, word in WORDS]},
    ],
)
def test_unknown_transcript_shape_is_rejected(load_dialogues, nested):
    with pytest.raises(InputError, match="Unknown JSON shape"):
        load_dialogues("a.json", {"id": "job", "text": FULL_TEXT} | nested)
    assert (
        load_dialogues("a.json", {"text": FULL_TEXT} | nested, format="json-rows")[0].turns[0].text
        == FULL_TEXT
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"start": 1.5, "words": [{"word": "to", "start": 1.5}, {"word": "Oslo", "start": 2}]},
        {"tokens": [{"text": "to", "start": 0, "end": 2}, {"text": "Oslo", "start": 3, "end": 7}]},
        {"attachments": [{"name": "ticket.pdf"}]},
    ],
)
def test_json_rows_with_nested_lists_remain_rows(load_dialogues, fields):
    dialogues = load_dialogues("a.jsonl", f"{json.dumps({'text': 'to Oslo'} | fields)}\n" * 2)
    turns = [turn for dialogue in dialogues for turn in dialogue.turns]
    assert [turn.text for turn in turns] == ["to Oslo"] * 2
    assert turns[0].extra.keys() == fields.keys() - {"start"}


TOKENS = st.sampled_from(["a", "Ab", "1,5", ".", '"', "成", "İ", " ", "? "])


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(TOKENS), st.lists(st.builds(Turn, TOKENS, st.sampled_from([None, "A", "B"]))), st.booleans())
def test_splitting_preserves_all_text_and_words(tokens, words, splits_phrases):
    parts = split_segment("".join(tokens), words, splits_phrases)
    assert "".join(part.text for part in parts) == "".join(tokens)
    assert [word for part in parts for word in words[part.word_indices]] == words
