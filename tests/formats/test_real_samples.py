"""Files written by other tools. They are not part of the project, so these tests may skip."""

from pathlib import Path

import pytest

from turnsense.formats import read

SAMPLE_DIRECTORY = Path(__file__).parents[3] / "shared" / "formats"
pytestmark = pytest.mark.skipif(not SAMPLE_DIRECTORY.is_dir(), reason="needs ../shared/formats")


@pytest.mark.parametrize(
    ("pattern", "turn_count", "speaker_count", "start", "end"),
    [
        ("amazon_transcribe/*", 7, 3, 0.49, 13.75),
        ("assemblyai/*", 1, 1, 0.17, 25.14),
        ("chat_jsonl/*", 6, 2, None, None),
        ("deepgram/*", 10, 3, 3.04, 17.28),
        ("label_studio/tasks.json", 5, 2, 3.1, 5.6),
        ("srt/*", 5, 0, 0.5, 7),
        ("textgrid/day1*", 85, 2, 2.1, 3.03),
        ("textgrid/bobby*", 1, 0, 0.06, 1.12),
        ("webvtt_generic/*", 4, 2, 0, 2),
        ("webvtt_teams/*", 9, 2, 4.96, 9.4),
        ("webvtt_zoom/*", 9, 4, 0.05, 1.79),
        ("whisper/*", 4, 0, 0.12, 7.62),
        ("zoom_captions_txt/*", 8, 2, 39729, None),
    ],
)
def test_turn_count_speaker_count_and_first_times(pattern, turn_count, speaker_count, start, end):
    all_turns = [turn for dialogue in read(sorted(SAMPLE_DIRECTORY.glob(pattern))) for turn in dialogue.turns]
    assert (len(all_turns), len({turn.speaker for turn in all_turns} - {None})) == (turn_count, speaker_count)
    assert (all_turns[0].start, all_turns[0].end) == pytest.approx((start, end), abs=0.01)


def test_region_over_three_paragraphs_labels_each():
    (dialogue,) = read(SAMPLE_DIRECTORY / "label_studio/annotated.json")
    spans = [[(slot.start, slot.end) for slot in turn.slots] for turn in dialogue.turns]
    assert spans == [[], [], *([(0, len(turn.text))] for turn in dialogue.turns[2:])]


def test_rasa_counts_match_rasa_loader():
    *examples, last = read(SAMPLE_DIRECTORY / "rasa_yaml")
    # Rasa drops exact duplicates.
    turns = list({repr(example): example.turns[0] for example in examples}.values())
    slots = [slot.name for turn in turns for slot in turn.slots]
    assert (len(turns), len({turn.intent for turn in turns}), len(set(slots)), len(slots)) == (
        574,
        17,
        5,
        258,
    )
    assert sum(map(len, last.lexicon.synonyms.values())) == 13
