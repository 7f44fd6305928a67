import pytest

from turnsense.errors import InputError
from turnsense.formats import read


def format_textgrid(duration, **tiers):
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", 0, duration, "<exists>", len(tiers)]
    for name, intervals in tiers.items():
        lines += ['"IntervalTier"', f'"{name}"', 0, duration, len(intervals)]
        lines += [part for start, text in intervals for part in (start, start + 1, f'"{text}"')]
    return "\n".join(map(str, lines))


def test_word_tiers_become_turns_and_phone_tiers_are_skipped(load_turns):
    tiers = {
        "Ana - words": [(0, "any"), (1, "fever")],
        "Ana - phones": [(0, "EH")],
        "Bo - words": [(3, "no")],
    }
    assert load_turns("a.TextGrid", format_textgrid(9, **tiers)) == [("Ana", "any fever"), ("Bo", "no")]


def test_speaker_files_of_one_recording_are_merged(save_file, tmp_path):
    for name, duration, start in [
        ("call_spk1", 9, 2),
        ("call_spk2", 9, 0),
        ("clip_take1", 9, 0),
        ("clip_take2", 9, 0),
        ("talk_ana", 9, 0),
        ("talk_bo", 20, 0),
    ]:
        save_file(f"{name}.TextGrid", format_textgrid(duration, Speaker=[(start, "Hi")]))
    assert {dialogue.id: [turn.speaker for turn in dialogue.turns] for dialogue in read(tmp_path)} == {
        "call": ["spk2", "spk1"],
        **{name: [None] for name in ("clip_take1", "clip_take2", "talk_ana", "talk_bo")},
    }


def test_truncated_textgrid_is_rejected(load_dialogues):
    with pytest.raises(InputError, match="invalid or truncated"):
        load_dialogues("a.TextGrid", format_textgrid(9, Ana=[(0, "one"), (1, "two")])[:-8])


def test_markup_is_removed_and_inaudible_speech_separates_questions(load_turns):
    doctor = [(0, "Any <UNSURE>fever</UNSURE>?"), (4, "Any"), (6, "cough?")]
    patient = [(2, "<UNIN/>"), (5, "<laugh>"), (7, "<UNIN/>, yes.")]
    assert load_turns("a.TextGrid", format_textgrid(9, Doctor=doctor, Patient=patient)) == [
        ("Doctor", "Any fever?"),
        ("Patient", "[inaudible]"),
        ("Doctor", "Any cough?"),
        ("Patient", "yes."),
    ]
