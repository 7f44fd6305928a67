import pytest

EXPECTED_TURNS = [("Agent", "How can I help?"), ("Customer", "Note: my card is lost"), ("Agent", "Sorry.")]


def get_turns(dialogue):
    return [(turn.speaker, turn.text) for turn in dialogue.turns]


@pytest.mark.parametrize("separator", ["\n", "\r\n\r\n", " ", " | "])
def test_transcript_in_one_cell_is_split_into_turns(load_dialogues, separator):
    transcript = separator.join(f"{speaker}: {text}" for speaker, text in EXPECTED_TURNS)
    table = "Call ID,Queue,Transcript,Category\n" + (
        f'7,cards,"{transcript}",lost card\n8,cards,,other\n,,"Agent: Hello\nCustomer: Bye",#N/A\n'
    )
    first, second = load_dialogues("calls.csv", table)
    assert get_turns(first) == EXPECTED_TURNS
    assert (first.id, first.meta, first.labels) == ("7", {"Queue": "cards"}, {"category": "lost card"})
    assert (second.id, len(second.turns), second.meta, second.labels) == ("calls-3", 2, None, None)


def test_times_in_a_cell_are_read(load_dialogues):
    record = {"id": 1, "transcript": "[00:01] Ana: Hi\n[00:04] Bo: Hello\n[01:00] Ana: Bye"}
    [dialogue] = load_dialogues("calls.json", [record], format="json-rows")
    assert [turn.start for turn in dialogue.turns] == [1, 4, 60]


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        ("Subject: Refund\nProduct: Kettle", {}),
        ("I told the agent: no", {}),
        ("Agent: Hi\nCustomer: Hi\nAgent: Bye", {"columns": {"speaker": "none"}}),
    ],
)
def test_other_cells_are_one_turn(load_dialogues, cell, options):
    [dialogue] = load_dialogues("a.csv", f'text,intent\n"{cell}",refund\n', **options)
    assert get_turns(dialogue) == [(None, cell)]
