import csv
import io
import tracemalloc
from xml.etree import ElementTree

import pytest

import turnsense
from turnsense import Dialogue, Finding, InputError, Turn
from turnsense.explore.summary import Label, summarise, write_summary


def create_dialogue(*intents, **meta):
    return Dialogue([Turn("…", intent=intent) for intent in intents], meta=meta or None)


def get_totals(summary):
    return {str(label): count.total for label, count in summary.counts.items()}


def count_by_period(dates, by="day", **options):
    return summarise([create_dialogue("pay", date=item) for item in dates], by, **options).conversations.split


def test_main_intent_is_most_frequent_then_earliest_and_ignores_out_of_scope_turns():
    dialogues = [
        create_dialogue("greet", "pay", "pay"),
        create_dialogue("pay", "book"),
        create_dialogue(None, None, "book"),
        create_dialogue(None),
    ]
    summary = summarise([*dialogues, Dialogue([Turn("hello")]), Dialogue([])])
    assert get_totals(summary) == {"pay": 2, "book": 1, "(out of scope)": 1, "(no intent)": 1}
    assert summary.conversations.total == 5


def test_finding_counts_once_per_conversation_with_reconciled_status():
    statuses = "absent", "present", "present"
    visit = Dialogue([Turn("…", findings=[Finding("fever", status)]) for status in statuses])
    assert get_totals(summarise([visit, Dialogue([Turn("hello")])])) == {"fever (present)": 1}


def test_split_ignores_case_and_spacing_of_field_and_values():
    dialogues = [
        create_dialogue("pay", Queue="Billing"),
        create_dialogue("book", queue=" billing"),
        create_dialogue("pay", queue=7),
        create_dialogue("pay"),
    ]
    summary = summarise(dialogues, "QUEUE")
    assert summary.conversations.split == {"Billing": 2, "7": 1, "(none)": 1}
    assert summary.counts[Label("intent", "book")].split == {"Billing": 1}
    assert summarise(
        [create_dialogue("pay", agent={"team": "A"})], "meta.agent.team"
    ).conversations.split == {"A": 1}


def test_split_by_pass_through_table_column(tmp_path):
    (path := tmp_path / "calls.csv").write_text(
        "Call ID;Queue;Created At;Text;Intent\n1;Sales;14.03.2026 09:30;Hi;buy\n2;Care;02.04.2026;Help;fix\n"
    )
    assert summarise(turnsense.read(path), "queue").conversations.split == {"Sales": 1, "Care": 1}
    assert summarise(turnsense.read(path), "month").conversations.split == {"2026-03": 1, "2026-04": 1}


@pytest.mark.parametrize(
    "date_text",
    [
        *("2026-03-04", "2026/3/4", " 2026-03-04T23:30:00-08:00", "2026-03-04 09:30", "2026年3月4日"),
        *("4 March 2026", "March 4th, 2026", "04-MAR-26", "Wed, 04 Mar 2026 09:30:00 GMT", "4.3.2026"),
        *("20260304", 20260304, 46085, 46085.75, 1772616600, "1772616600000", "２０２６－０３－０４"),
    ],
)
def test_date_formats_are_parsed(date_text):
    assert count_by_period([date_text]) == {"2026-03-04": 1}


@pytest.mark.parametrize(
    "date_text", ["soon", "09:30", "March 2026", "4 March", "2026-02-30", "0001-01-01", 7]
)
def test_incomplete_date_counts_as_unreadable(date_text):
    assert count_by_period(["2026-03-04", date_text, ""]) == {"2026-03-04": 1, "(unreadable)": 1, "(none)": 1}
    with pytest.raises(InputError, match="Expected dates"):
        count_by_period([date_text])


def test_day_first_is_inferred_from_later_date():
    assert count_by_period(["03/04/2026", "25/04/26 9:30"], "month") == {"2026-04": 2}
    assert count_by_period(["03/04/2026", "3/25/2026 9:30 PM"], "month") == {"2026-03": 2}
    assert count_by_period(["03/04/2026"], day_first=False) == {"2026-03-04": 1}
    for dates in (["03/04/2026"], ["25/04/2026", "04/25/2026"]):
        with pytest.raises(InputError, match="--day-first"):
            count_by_period(dates)


def test_weeks_start_on_monday_and_include_empty_ones():
    assert count_by_period(["2026-01-12", "2026-01-04", "2025-12-29"], "Week") == {
        "2025-12-29": 2,
        "2026-01-05": 0,
        "2026-01-12": 1,
    }


@pytest.mark.parametrize(
    ("dialogue", "options", "message"),
    [
        (Dialogue([Turn("hello")]), {}, "Tag them first"),
        (create_dialogue("pay", queue="A"), {"by": "team"}, "'team'. Their fields are: queue"),
        (create_dialogue("pay", opened="2026-03-04"), {"by": "week"}, "opened.*--date"),
        (create_dialogue("pay", queue="A"), {"by": "queue", "date": "opened"}, "split by date"),
    ],
)
def test_invalid_input_raises_error_with_cause(dialogue, options, message):
    with pytest.raises(InputError, match=message):
        summarise([dialogue], **options)


def test_memory_is_constant_in_conversation_count():
    def measure_peak_memory(count):
        tracemalloc.start()
        summarise(
            (create_dialogue("pay", date=f"2026-03-04T09:30:00.{index:06}") for index in range(count)), "day"
        )
        return (tracemalloc.get_traced_memory()[1], tracemalloc.stop())[0]

    assert measure_peak_memory(4000) < 300_000


def test_labels_are_escaped_in_csv_and_chart(tmp_path):
    summary = summarise(
        [create_dialogue("=1+1", queue="<script>\x00"), create_dialogue("pay", queue="<script>\x00")], "queue"
    )
    for name in ("out.CSV", "out.svg", "out.html"):
        write_summary(summary, tmp_path / name)
    rows = list(csv.reader(io.StringIO((tmp_path / "out.CSV").read_text("utf-8-sig"))))
    assert rows[0] == ["queue", "kind", "name", "status", "conversations", "out_of", "share"]
    assert rows[1][1:] == ["intent", "'=1+1", "", "1", "2", "0.5"]
    texts = set(ElementTree.parse(tmp_path / "out.svg").getroot().itertext())
    assert {"=1+1", "<script>\ufffd", "1 · 50.0%"} <= texts
    assert "<script" not in (tmp_path / "out.html").read_text("utf-8")


def test_concepts_are_compared_case_insensitively_and_dialogue_findings_take_precedence():
    turns = [Turn("…", findings=[Finding("fever", "absent")])]
    dialogues = [
        Dialogue([Turn("…", findings=[Finding(name, "present")]) for name in ("Fever", "fever")]),
        Dialogue(turns, findings=[Finding("FEVER", "present")]),
    ]
    assert get_totals(summarise(dialogues)) == {"Fever (present)": 2}


def test_labels_count_once_per_conversation_and_can_be_the_split():
    turns = [Turn("No!", "caller", start, start + 2, labels={"mood": "angry"}) for start in (0, 3)]
    dialogues = [
        Dialogue(turns, labels={"reason": "Pay bill", "resolved": False}),
        Dialogue([Turn("Hi")], labels={"reason": "pay  bill", "resolved": True}),
        Dialogue([Turn("Hi")], labels={"reason": None, "resolved": True}),
    ]
    summary = summarise(dialogues, "resolved")
    assert summary.counts[Label("dialogue_labels.reason", "Pay bill")].split == {"true": 1, "false": 1}
    assert summary.counts[Label("dialogue_labels.reason", "(none of the known values)")].total == 1
    assert summary.counts[Label("labels.mood", "angry")].total == 1
    assert [title for title, _ in summary.iterate_sections()] == ["reason", "resolved", "mood (in any turn)"]
    assert (summary.metrics["duration"], summary.metrics["silence"]) == (5, 1)


def test_each_value_of_the_split_has_its_own_metrics():
    dialogues = [
        Dialogue([Turn("Hi", "caller", 0, end, intent="pay")], meta={"queue": queue})
        for queue, end in [("sales", 2), ("sales", 4), ("billing", 9)]
    ]
    summary = summarise(dialogues, "queue")
    durations = {queue: means["duration"] for queue, means in summary.split_metrics.items()}
    assert (durations, summary.metrics["duration"]) == ({"sales": 3, "billing": 9}, 5)


def test_split_by_a_redacted_field_is_refused():
    dialogues = [create_dialogue("pay", agent="[NAME_1]"), create_dialogue("pay")]
    with pytest.raises(InputError, match="'agent' is a placeholder"):
        summarise(dialogues, "agent")
