import pytest

from turnsense.errors import InputError

GUID = "0" * 8 + "-0000" * 3 + "-" + "0" * 12


def format_srt(*texts):
    return "".join(f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{text}\n\n" for n, text in enumerate(texts, 1))


def format_vtt(*texts, ids=None):
    cues = (
        f"{ids[n] if ids else n}\n00:0{n}.000 --> 00:0{n}.900\n{text}\n\n" for n, text in enumerate(texts)
    )
    return "WEBVTT\n\nNOTE model-written\n\n" + "".join(cues)


def test_teams_utterance_is_joined_across_interruption(load_turns):
    ids = [f"{GUID}/{suffix}" for suffix in ("1-0", "2-0", "1-1")]
    text = format_vtt("<v Lee, Sam>I think</v>", "<v Ana>Mm.</v>", "<v Lee, Sam>it &amp; that.</v>", ids=ids)
    assert load_turns("a.vtt", text) == [("Lee, Sam", "I think it & that."), ("Ana", "Mm.")]


def test_graph_times_and_metadata_cues_are_read(load_dialogues):
    cue = '{"speakerName": "Ana", "spokenText": "Hi", "spokenLanguage": "en"}'
    text = f"WEBVTT\n\n0:0:-1.200 --> 0:0:5.320\n{cue}"
    (turn,) = load_dialogues("a.vtt", text)[0].turns
    assert (turn.speaker, turn.text, turn.start, turn.end) == ("Ana", "Hi", 0, 5.32)
    assert turn.extra == {"spokenLanguage": "en"}


def test_voice_spans_in_one_cue_become_separate_turns(load_turns):
    assert load_turns("a.vtt", format_vtt("<v A>Fever?</v> <v\xa0B>No.</v>")) == [
        ("A", "Fever?"),
        ("B", "No."),
    ]


def test_zoom_names_are_split_at_first_colon(load_turns):
    assert load_turns("a.vtt", format_vtt("Ana (she/her): One thing: rest.", "Mm.", "iPhone: OK.")) == [
        ("Ana (she/her)", "One thing: rest."),
        (None, "Mm."),
        ("iPhone", "OK."),
    ]


def test_isolated_colon_prefix_is_not_a_speaker(load_turns):
    texts = ["Hello.", "Remember: rest.", "Bye."]
    assert load_turns("a.srt", format_srt(*texts)) == [(None, text) for text in texts]


def test_subtitle_speaker_persists_until_next_change(load_turns):
    assert load_turns(
        "a.srt", format_srt("{\\an8}NURSE: Any", "fever", "today?", "ANA: No.", "- Sure?\n- Yes.")
    ) == [
        ("NURSE", "Any fever today?"),
        ("ANA", "No."),
        (None, "Sure?"),
        (None, "Yes."),
    ]


def test_chinese_fragments_are_joined_without_space(load_turns):
    assert load_turns("a.srt", format_srt("[SPEAKER_00]: 我想", "[SPEAKER_00]: 去成都")) == [
        ("SPEAKER_00", "我想去成都")
    ]


def test_invalid_cue_is_reported_by_line_and_can_be_skipped(load_turns):
    text = format_srt("One", "Two", "Three").replace("00:00:02,000", "00:00:xx")
    with pytest.raises(InputError, match="line 5: This is not a cue"):
        load_turns("a.srt", text)
    assert load_turns("a.srt", text, on_bad=lambda error: None) == [(None, "One"), (None, "Three")]


def format_rolling_cues(lines, blank_line, separator):
    """Return `lines` as YouTube does: each in a long cue under the previous line, then in a 10 ms cue."""
    cues, previous = [], blank_line
    for index, line in enumerate(lines):
        times = [f"00:00:0{index}{separator}{fraction}" for fraction in ("000", "980", "990")]
        cues += [f"{times[0]} --> {times[1]}\n{previous}{line}", f"{times[1]} --> {times[2]}\n{line}\n "]
        previous = f"{line}\n"
    return "".join(f"{number}\n{cue}\n\n" for number, cue in enumerate(cues, 1))


@pytest.mark.parametrize("blank_line", [" \n", "\n", ""])
@pytest.mark.parametrize(("name", "header", "separator"), [("a.vtt", "WEBVTT\n\n", "."), ("a.srt", "", ",")])
def test_rolling_captions_yield_each_spoken_line_once(load_dialogues, blank_line, name, header, separator):
    lines = ["open the lid", "no", "no", "close it"]
    (dialogue,) = load_dialogues(name, header + format_rolling_cues(lines, blank_line, separator))
    assert [(turn.start, turn.text) for turn in dialogue.turns] == list(enumerate(lines))


def test_three_line_roll_up_captions_yield_each_line_once(load_turns):
    captions = format_srt("one", "one\ntwo", "one\ntwo\nthree", "two\nthree\nfour")
    assert [text for _, text in load_turns("a.srt", captions)] == ["one", "two", "three", "four"]


def test_repeated_cues_are_kept_when_captions_do_not_roll(load_turns):
    assert load_turns("a.srt", format_srt("No.", "No.", "No.")) == [(None, "No.")] * 3


@pytest.mark.parametrize("empty_index", range(3))
@pytest.mark.parametrize("empty_line", ["\n", " \n", ""])
def test_empty_cue_is_skipped(load_turns, empty_index, empty_line):
    texts = ["One", "Two"]
    texts.insert(empty_index, "EMPTY")
    for name, captions in (("a.srt", format_srt(*texts)), ("a.vtt", format_vtt(*texts))):
        assert load_turns(name, captions.replace("EMPTY\n", empty_line)) == [(None, "One"), (None, "Two")]
