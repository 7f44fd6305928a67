import pytest

from turnsense.errors import InputError


@pytest.fixture
def read_turns(load_dialogues):
    """Return a function that reads one conversation whose texts are the row indices."""

    def read_conversation(header, cells, **options):
        rows = [f"c,{cell},A,{index}" for index, cell in enumerate(cells.split("|"))]
        return load_dialogues("a.csv", "\n".join([f"call_id,{header},speaker,text", *rows]), **options)[
            0
        ].turns

    return read_conversation


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("turn", "10|2.0|2.5", "120"),
        ("turn", "1|#N/A||2", "0123"),
        ("turn", "1|1|2|2", "0123"),
        ("Utterance No", "3|1|2", "120"),
        ("turn,start", "1,9|2,3", "01"),
        ("start", "0:04|1:10|0:30", "021"),
        ("start", "1||5", "012"),
        ("created_at", "2026-05-02T10:00:00+02:00|2026-05-02T07:30:00Z", "10"),
        ("timestamp", "1777716060000|1777716000000|1777716030000", "120"),
        ("timestamp", "2026-05-02 10:01|2026-05-02 10:00|2026-05-02 10:00", "210"),
        ("Sent", "5/2/2026 1:05 PM|5/2/2026 11:50 AM|5/2/2026 12:10 PM", "120"),
        ("timestamp", "01/02/2026 00:01|31/01/2026 23:59", "10"),
        ("timestamp", "02/01/2026 09:00|01/02/2026 09:00", "01"),
        ("timestamp", "2 May 2026 10:01|2 May 2026 10:00", "10"),
        ("date,time", "2026-05-03,00:01|2026-05-02,23:59", "10"),
        ("time", "23:58:00|23:59:00|00:01:00", "012"),
        ("time", "12:58|12:59|1:01", "012"),
        ("time", "2:35 PM|2:30 PM|2:31 PM", "120"),
        ("date", "2026-05-09||", "012"),
    ],
)
def test_rows_are_ordered(read_turns, header, cells, expected):
    assert "".join(turn.text for turn in read_turns(header, cells)) == expected


def test_equal_timestamps_follow_direction_of_table(load_dialogues):
    rows = ["a,10:01,2", "a,10:00,1", "b,09:00,2", "b,09:00,1"]
    table = "chat_id,timestamp,text\n" + "\n".join(row.replace(",", ",2026-05-02 ", 1) for row in rows)
    assert [[turn.text for turn in dialogue.turns] for dialogue in load_dialogues("a.csv", table)] == [
        ["1", "2"]
    ] * 2


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("turn", "3|x|1|2", "repeated or missing"),
        ("start", "5||1|9", "incomplete"),
        ("time", "09:00|17:00|08:00|10:00", "imprecise"),
        ("date", "2026-05-03|2026-05-02|2026-05-02", "imprecise"),
        ("timestamp", "03/01/2026 09:00|01/02/2026 09:00|02/01/2026 09:00", "day or the month first"),
        ("start,end", "400,1.550|3.100,4.250", "thousands separator"),
        ("start", "400|3100|6200", "seconds or milliseconds"),
    ],
)
def test_ambiguous_order_or_unit_is_refused(read_turns, header, cells, message):
    with pytest.raises(InputError, match=message):
        read_turns(header, cells)


def test_column_option_keeps_file_order(read_turns):
    turns = read_turns("start", "5|1", columns={"start": "none"})
    assert [turn.text for turn in turns] == ["0", "1"]


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("date,time", "2026-05-02,14:30|2026-05-03,00:00", [52_200, 86_400]),
        ("time", "2:30 PM|2:31 PM", [52_200, 52_260]),
        ("time", "14:30:05|14:31:00", [52_205, 52_260]),
        ("time", "14:30|14:31", [None, None]),
        ("time", "0:05|14:31", [5, 871]),
        ("date,start", "2026-05-02,14:30|2026-05-02,14:31", [870, 871]),
        ("start,end", "0,4|4,9", [0, 4]),
        ("start,end", "0,900|1500,2600", [0, 1.5]),
        ("start,end", "0.0,900.0|1.5e3,2 600", [0, 1.5]),
        ("timestamp", "46144.3965856481|46144.5", [None, None]),
        ("start_millis", "0|1500", [0, 1.5]),
    ],
)
def test_start_unit_is_detected(read_turns, header, cells, expected):
    assert [turn.start for turn in read_turns(header, cells)] == expected


def test_whisper_tsv_keeps_quotes(load_turns):
    assert load_turns("a.tsv", 'start\tend\ttext\n0\t900\t"Stop"\n') == [(None, '"Stop"')]


def test_stray_quotes_do_not_join_rows(load_turns):
    table = 'speaker\ttext\nA\t"Help\nB\tWhich size?\nA\tThe 13"\n'
    assert [text for _, text in load_turns("a.tsv", table)] == ['"Help', "Which size?", 'The 13"']
    with pytest.raises(InputError, match="line 2: A quote is not closed"):
        load_turns("a.csv", table.replace("\t", ","))
    assert load_turns("a.tsv", 'speaker\ttext\nA\t"Two\nlines"\n') == [("A", "Two\nlines")]
