import pytest

from turnsense.dialogue import Dialogue, Turn
from turnsense.formats import read, write


@pytest.mark.parametrize(
    ("layout", "start"),
    [
        ("{0}: {1}", None),
        ("{0}:{1}", None),
        ("{0}：{1}", None),
        ("{0}:\n{1}\n", None),
        ("**{0}:** {1}", None),
        ("- **{0}**: {1}", None),
        ("[{0}]: {1}", None),
        ("[{0}] {1}", None),
        ("[00:01:02] {0}: {1}", 62),
        ("1:02 - {0}: {1}", 62),
        ("[01:02.000 --> 01:05.000] {0}: {1}", 62),
        ("{0} (01:02): {1}", 62),
        ("{0} [00:01:02]:\n{1}", 62),
        ("{0}   1:02\n{1}\n", 62),
        ("[{0}] 00:01:02\n{1}\n", 62),
        ("00:01:02\n{0}: {1}", 62),
        ("[3/1/24, 9:05:01 AM] {0}: {1}", None),
        ("{0} (9:05 AM): {1}", None),
    ],
)
def test_layouts_give_same_turns(load_dialogues, layout, start):
    turns = [("Dr. Lee", "When did it start?"), ("SPEAKER_01", "At 10:30, I think.")]
    (dialogue,) = load_dialogues("a.txt", "\n".join(layout.format(*turn) for turn in turns))
    assert [(turn.speaker, turn.text, turn.start) for turn in dialogue.turns] == [
        (*turn, start) for turn in turns
    ]


@pytest.mark.parametrize(
    "continuation",
    [
        "Here is the plan: rest.",
        "see https://example.com/rest",
        "Come back at 10:30",
        "10:30 is fine",
        "[laughs] Rest.",
        "So do this: write, call, text",
        "  Dose: two a day.",
    ],
)
def test_line_with_colon_continues_turn(load_turns, continuation):
    assert load_turns("a.txt", f"Doctor: Right.\n{continuation}\nPatient: OK.\ndoctor: Bye.") == [
        ("Doctor", f"Right. {continuation.strip()}"),
        ("Patient", "OK."),
        ("Doctor", "Bye."),
    ]


def test_transcript_without_speakers_has_turn_per_line(load_turns):
    assert load_turns("a.txt", "Any fever?\nNote: none.\nGood.") == [
        (None, "Any fever?"),
        (None, "Note: none."),
        (None, "Good."),
    ]


def test_heading_goes_to_meta_and_rule_starts_dialogue(load_dialogues):
    assert load_dialogues("a.txt", "Clinic\n======\nDate: 1 May\n\nD: Hi\nP: Hello\n---\nD: Next") == [
        Dialogue([Turn("Hi", "D"), Turn("Hello", "P")], "a-1", {"heading": "Clinic\nDate: 1 May"}),
        Dialogue([Turn("Next", "D")], "a-2"),
    ]


def test_written_text_round_trips_and_lost_labels_are_counted(tmp_path, caplog):
    turns = [Turn("Any fever?", "Doctor", 1, 2.5), Turn("No.", "Patient", 3661.25, intent="deny")]
    write([Dialogue(turns)], tmp_path / "a.txt")
    assert "turn intent (1)" in caplog.text
    assert next(read(tmp_path / "a.txt")).turns == [turn.unlabelled() for turn in turns]


EXCHANGE = [("Ana Ruiz", "Is the knee sore?"), ("Ben Oke", "A little."), ("Ana Ruiz", "Since when?")]


def format_exchange(layout):
    return "".join(layout.format(speaker, text, 5 * index) for index, (speaker, text) in enumerate(EXCHANGE))


@pytest.mark.parametrize(
    ("prefix", "layout", "suffix"),
    [
        ("", "{0}: (00:{2:02})\n{1}\n\n", "PART 1 OF 2 ENDS [00:20:04]"),
        ("", "{0} (00:{2:02}):\n{1}\n\n", ""),
        ("", "{0}:\t00:{2:02}\t{1}\n", ""),
        ("", "{0}    00:00:{2:02}    {1}\n", ""),
        ("", "{0}  0:{2:02}  \n{1}\n\n", "Transcribed by https://otter.ai\n"),
        (
            "Knee review\nSat, Mar 14, 2026 9:30AM • 5:03\nSUMMARY KEYWORDS\nknee\nSPEAKERS\nAna Ruiz\n\n",
            "{0}  0:{2:02}\n{1}\n\n",
            "",
        ),
        (
            "Review-Meeting Recording\nMarch 14, 2026, 9:30AM\n5m 3s\nAna Ruiz started transcription\n",
            "\n{0}   0:{2:02}\n{1}\n",
            "Ana Ruiz stopped transcription",
        ),
        ("", "0:0:{2}.0 --> 0:0:{2}.900\n{0}\n{1}\n", ""),
        ("", "{0}\n0:{2:02}\n{1}\n", ""),
        ("", "00:00:{2:02} From {0} to Everyone:\n\t{1}\n", ""),
        ("", "[00:{2:02}] {0}\n{1}\n", ""),
        ("", "{0} - 00:{2:02}\n{1}\n", ""),
        ("Transcript\n", "{0}\n0 minutes {2} seconds0:{2:02}\n{0} 0 minutes {2} seconds\n{1}\n", ""),
        ("", "{0}\n0 Minuten {2} Sekunden\n0:{2:02}\n{0} 0 Minuten {2} Sekunden\n{1}\n", ""),
    ],
)
def test_tool_exports_give_speakers_texts_and_starts(load_dialogues, prefix, layout, suffix):
    (dialogue,) = load_dialogues("a.txt", prefix + format_exchange(layout) + suffix)
    assert [(turn.speaker, turn.text) for turn in dialogue.turns] == EXCHANGE
    assert [turn.start for turn in dialogue.turns] == [0, 5, 10]


def test_teams_paste_omits_initials_and_joins_segments(load_turns):
    text = (
        "AR\n\nAna Ruiz\n1 minute1:00\nAna Ruiz 1 minute\nReady?\nAna Ruiz 1 minute 4 seconds\nOK\n"
        "Ben Oke\n1 hour 2 minutes1:02:00\nBen Oke 1 hour 2 minutes\nI waited 5 minutes\n"
    )
    assert load_turns("a.txt", text) == [("Ana Ruiz", "Ready? OK"), ("Ben Oke", "I waited 5 minutes")]


def test_rev_paragraph_with_only_time_keeps_speaker(load_turns):
    text = "Ana (00:00):\nHello.\n\n(00:45)\nAnd also.\n\nBen (00:50):\nYes.\n"
    assert load_turns("a.txt", text) == [("Ana", "Hello."), ("Ana", "And also."), ("Ben", "Yes.")]


def test_time_as_answer_stays_text(load_turns):
    assert load_turns("a.txt", "Ana: When?\nBen: 10:30\nAna: Fine.")[1] == ("Ben", "10:30")


@pytest.mark.parametrize(
    "heading",
    [
        "Subject: Knee\nWard: north\nDate: 2 May 2026\n\n",
        "Subject: Knee\n",
        "Subject: A sore knee.\nClinic: North\n\n",
        "Doctor: Ana Ruiz\nPatient: Ben Oke\n\n",
        "Ref: 12\nDoctor: Ana\nPatient: Ben\n\n",
        "Visit notes\nMRN: 00123\nWard: north\nBed: window\n\n",
        "Patient: Ben Oke\nDoctor: Dr. Ruiz\nDate: 02/05/2026\n\n",
        "Date: 2 May\nPatient: Ben Oke\nDoctor: Ana Ruiz\n",
        "Betreff: Knie\nDatum: 02.05.2026\nOrt: Praxis\n---\n",
        "**Date:** 2026-05-02\n**Time:** 09:30\n\n",
    ],
)
def test_heading_block_is_not_read_as_turns(load_turns, heading):
    text = f"{heading}Doctor: Hello\nPatient: Hi\nDoctor: Any pain?\nPatient: No."
    assert load_turns("a.txt", text) == [
        ("Doctor", "Hello"),
        ("Patient", "Hi"),
        ("Doctor", "Any pain?"),
        ("Patient", "No."),
    ]


def test_greeting_below_heading_is_turn(load_turns):
    assert load_turns("a.txt", "Date: 2 May\nDoctor: Good Morning\nPatient: Hi")[0] == (
        "Doctor",
        "Good Morning",
    )


def test_organisation_can_be_speaker(load_turns):
    assert load_turns("a.txt", "Clinic: How can I help?\nAna: Hello.")[0] == ("Clinic", "How can I help?")


def test_subject_is_heading_field_and_speaker(load_turns):
    text = "Subject: Sleep study\nDate: 2 May\n\nInterviewer: Tired?\nSubject: Very."
    assert load_turns("a.txt", text) == [("Interviewer", "Tired?"), ("Subject", "Very.")]


def test_repeated_heading_block_starts_dialogue(load_dialogues):
    visit = "Patient ID: {0}\nDate: 2 May\n\nDoctor: Any pain?\nPatient: Visit {0}.\n\n"
    dialogues = load_dialogues("a.txt", visit.format(1) + visit.format(2))
    assert [[turn.text for turn in dialogue.turns] for dialogue in dialogues] == [
        ["Any pain?", "Visit 1."],
        ["Any pain?", "Visit 2."],
    ]


@pytest.mark.parametrize("title", ["Call {}", "## Conversation {}", "=== VISIT #{} ===", "Interview {}:"])
def test_numbered_title_starts_dialogue(load_dialogues, title):
    text = "".join(f"{title.format(number)}\nAgent: Hello.\nCaller: Hi.\n\n" for number in (1, 2))
    assert [[turn.text for turn in dialogue.turns] for dialogue in load_dialogues("a.txt", text)] == [
        ["Hello.", "Hi."]
    ] * 2


def test_field_name_continues_turn_and_rare_speaker_does_not(load_turns):
    text = "Doctor: Take these.\nDose: two a day.\nPatient: OK.\nNurse: This way."
    assert load_turns("a.txt", text) == [
        ("Doctor", "Take these. Dose: two a day."),
        ("Patient", "OK."),
        ("Nurse", "This way."),
    ]
