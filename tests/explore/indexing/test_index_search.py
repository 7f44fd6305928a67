import subprocess
import sys
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnsense import Dialogue, Finding, InputError, Turn
from turnsense.backend.embedding import embed_items
from turnsense.explore.hits import Filters
from turnsense.explore.index import Index
from turnsense.explore.store import table_snapshot, vectors

SQL_LIKE_TEXT = "x') OR true --"
LONG_TEXT = (
    "We moved house, and Zoë Okoye told me that the sofa, order AB48213, was lost, so Cancel my account."
)


@pytest.fixture(scope="module", params=["array", "table", "partitioned"])
def populated_index(request, tmp_path_factory, create_dialogue):
    index = Index(tmp_path_factory.mktemp("calls"), create=True)
    denial = Turn("No.", "patient", findings=[Finding("fever", "absent")])
    dialogues = [
        create_dialogue(
            "bill",
            "Hello.",
            "How can I help?",
            "You billed me two times",
            "Sorry about that.",
            queue="Billing",
        ),
        create_dialogue(
            "odd",
            "There is a double charge",
            queue=SQL_LIKE_TEXT,
            date="2026-03-14T09:30",
            agent={"tags": [7.0, "new"]},
        ),
        Dialogue([Turn("Any fever?", "doctor"), denial], "fever"),
        Dialogue([Turn("Do you have a dog?", "doctor"), Turn("No.", "patient")], "dog"),
        Dialogue([Turn("Have you had a temperature?", "doctor"), Turn("Nope", "patient")], "temperature"),
        Dialogue([Turn("I lost my card", "SPEAKER_1", speaker_role="user", intent="lost_card")], "card"),
        Dialogue(
            [Turn(LONG_TEXT, intents=["complain", "cancel"], labels={"tone": "angry"})],
            "long",
            labels={"reason": "Move", "resolved": False, "team": None},
        ),
        create_dialogue(
            "similar",
            "Order AB-48214",
            "My account, cancel it",
            "Okay",
            "请取消我的订单",
            "Then cancel my account",
        ),
        *(
            create_dialogue(number, ("Thank you.", "thank  you!")[number % 2], day=number % 3)
            for number in range(300)
        ),
    ]
    with pytest.MonkeyPatch.context() as patch:
        if request.param != "array":
            patch.setattr(vectors, "_MAX_ARRAY_ROW_COUNT", 0)
        if request.param == "partitioned":
            patch.setattr(table_snapshot, "_MAX_EXHAUSTIVE_TEXT_COUNT", 1)
            patch.setattr(vectors, "_MAX_UNINDEXED_ROW_COUNT", 100)
            patch.setattr(vectors, "_ROWS_PER_PARTITION", 50)
            patch.setattr(table_snapshot, "_MIN_PROBE_COUNT", 3)
        index.add(dialogues)
        yield index


def test_hit_is_found_by_meaning_with_neighbouring_turns(populated_index):
    hit = populated_index.search("I was billed twice", around=2)[0]
    assert (hit.dialogue, hit.position, hit.meta) == ("bill", 2, {"queue": "Billing"})
    assert [[turn.text for turn in turns] for turns in (hit.before, hit.after)] == [
        ["Hello.", "How can I help?"],
        ["Sorry about that."],
    ]


def test_repeated_texts_are_merged_into_one_hit(populated_index):
    hits = populated_index.search("thank you", limit=5)
    assert [hit.count > 2 for hit in hits] == [True, False, False, False, False]
    assert hits[0].count == 300
    assert populated_index.search("thank you", filters=Filters(meta={"day": ["1"]}))[0].count == 100


def test_short_reply_is_found_by_its_question(populated_index):
    patient = Filters(speaker=["patient"])
    hits = populated_index.search("no fever", filters=patient, around=0)
    assert [hit.dialogue for hit in hits[:2]] == ["fever", "temperature"]
    assert hits[0].before[0].text == "Any fever?"
    assert ("fever", 1) in [
        (hit.dialogue, hit.position) for hit in populated_index.search("no fever", limit=3)
    ]
    assert [hit.score > 0.7 for hit in populated_index.search("Do you have a dog?", limit=2)] == [True, False]
    assert populated_index.search(like=("fever", 1), filters=patient)[0].dialogue == "temperature"
    assert populated_index.search(like=("fever", 1), context=False)[0].dialogue == "dog"


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (Filters(speaker=["speaker_1"]), {"card"}),
        (Filters(speaker=["User"], intent=["lost_card", "other"]), {"card"}),
        (Filters(speaker=["agent"], intent=["lost_card"]), set()),
        (Filters(intent=["cancel"]), {"long"}),
        (
            Filters(
                labels={"Reason": ["move"], "tone": ["angry", "sad"], "resolved": ["False"], "team": ["null"]}
            ),
            {"long"},
        ),
        (Filters(labels={"resolved": ["true"]}), set()),
        (Filters(finding=["Fever"]), {"fever"}),
        (Filters(finding=["fever=absent"]), {"fever"}),
        (Filters(finding=["fever=present"]), set()),
        (Filters(meta={"queue": ["billing", SQL_LIKE_TEXT]}), {"bill", "odd"}),
        (Filters(meta={"queue": [SQL_LIKE_TEXT]}), {"odd"}),
        (Filters(meta={"date": ["2026-03"], "agent.tags": ["7"]}), {"odd"}),
    ],
)
def test_filters_return_turns_that_are_far_from_query(populated_index, filters, expected):
    assert {hit.dialogue for hit in populated_index.search("thank you", filters=filters)} == expected


def search_by_date(index, *values, key="date"):
    hits = index.search("hello", filters=Filters(meta={key: list(values)}), limit=50)
    return {hit.dialogue for hit in hits}


@pytest.mark.parametrize(
    "date_format", ["%Y-%m-%d", "%Y/%m/%d %H:%M", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %B %Y", "%b %d, %Y"]
)
def test_period_filter_matches_dates_in_any_format(index, create_dialogue, date_format):
    days = {"a": date(2026, 3, 4), "b": date(2026, 4, 3), "c": date(2026, 3, 14), "d": date(2025, 3, 3)}
    for name, day in days.items():  # the date that shows the order comes in a later run
        index.add([create_dialogue(name, f"Hello {name}", called=format(day, date_format))])
    expected = {"2026": "abc", "2026-03": "ac", "2026-04-03": "b", "4 March 2026": "a", "2025-03": "d"}
    assert {period: search_by_date(index, period, key="called") for period in expected} == {
        period: set(names) for period, names in expected.items()
    }


@pytest.mark.parametrize("other_dates", [[], ["14/03/2026", "03/15/2026"]])
def test_period_filter_is_refused_for_ambiguous_date_order(index, create_dialogue, other_dates):
    index.add([create_dialogue(day, f"Hello {day}", date=day) for day in ["03/04/2026", *other_dates]])
    with pytest.raises(InputError, match="day or the month first"):
        search_by_date(index, "2026-03")
    assert search_by_date(index, "2026") == {"03/04/2026", *other_dates}
    assert search_by_date(index, "03/04/2026") == {"03/04/2026"}
    assert search_by_date(index, "2026-05") == set()


def test_number_is_date_only_in_date_field(index, create_dialogue):
    index.add([create_dialogue("a", "Hello", candidate=46095, Date=46095, closedAt=1773446400)])
    hits_by_key = {
        key: search_by_date(index, "2026-03-14", key=key) for key in ("candidate", "date", "closedAt")
    }
    assert hits_by_key == {"candidate": set(), "date": {"a"}, "closedAt": {"a"}}


def test_additional_table_column_is_filtered_as_meta(index, tmp_path):
    rows = ["conversation,text,Queue", "a,Hello,Billing", "a,I was charged twice,", "b,My card is lost,Cards"]
    (tmp_path / "calls.csv").write_text("\n".join(rows))
    index.add(tmp_path / "calls.csv")
    hits = index.search("card", filters=Filters(meta={"queue": ["billing"]}))
    assert {(hit.dialogue, hit.position) for hit in hits} == {("a", 0), ("a", 1)}


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.text())
def test_filter_and_query_text_is_never_interpreted(populated_index, text):
    assert populated_index.search("hello", filters=Filters(intent=[f"{text}'"], meta={text: [text]})) == []
    assert populated_index.search(f'"absent phrase" NEAR(* {text}') == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"text": " "}, "Give either"),
        ({"text": "a", "like": ("dog", 0)}, "Give either"),
        ({"like": ("dog", 2)}, "no turn 2"),
        ({"like": ("cat", 0)}, "no dialogue 'cat'"),
        ({"text": "a", "limit": 0}, "`limit` from 1 to"),
        ({"text": "a", "filters": Filters(finding=["fever=gone"])}, "present, absent, uncertain"),
    ],
)
def test_invalid_search_arguments_are_refused(populated_index, arguments, message):
    with pytest.raises(InputError, match=message):
        populated_index.search(**arguments)


@pytest.mark.parametrize(
    ("query", "expected_texts"),
    [
        ("48213", ["48213"]),
        ("where is my order ab-48213?", ["AB48213"]),
        ("okoye", ["Okoye"]),
        ("a thank you from Zoe Okoye", ["Zoë", "Okoye"]),
        ("“was lost” cancel", ["was lost"]),
    ],
)
def test_exact_match_ranks_first_with_its_spans_and_cosine(populated_index, query, expected_texts):
    hit = populated_index.search(query)[0]
    assert [hit.turn.text[start:end] for start, end in hit.matches] == expected_texts
    query_vector, turn_vector = embed_items(
        populated_index.encoder, [query.strip("“").replace("”", ""), LONG_TEXT]
    )
    assert (hit.dialogue, hit.score) == ("long", pytest.approx(query_vector @ turn_vector, abs=1e-3))


def test_quoted_phrase_is_required_and_unquoted_phrase_is_preferred(populated_index):
    hits = populated_index.search('"cancel my account"')
    assert [(hit.dialogue, hit.position) for hit in hits] == [("similar", 4), ("long", 0)]
    unquoted_hits = populated_index.search("cancel my account", limit=3)
    assert unquoted_hits[:2] == hits
    assert (unquoted_hits[2].turn.text, unquoted_hits[2].matches) == ("My account, cancel it", [])
    assert len(populated_index.search('"cancel my account"', filters=Filters(intent=["cancel"]))) == 1
    assert [hit.count for hit in populated_index.search('"thank you"')] == [300]
    assert [hit.matches for hit in populated_index.search('"订单"')] == [[(5, 7)]]
    assert populated_index.search('"4821"') == []


def test_filter_values_are_listed_until_their_dialogue_is_deleted(index, create_dialogue):
    turn = Turn("No", "Ana", speaker_role="user", intent=None, findings=[Finding("fever", "absent")])
    index.add([Dialogue([turn], "a", {"agent": {"team": ["south", "north"]}}, labels={"resolved": True})])
    assert index.list_filter_values() == Filters(
        speaker=["Ana", "user"],
        intent=["(out of scope)"],
        finding=["fever", "fever=absent"],
        meta={"agent.team": ["north", "south"]},
        labels={"resolved": ["true"]},
    )
    assert [hit.dialogue for hit in index.search("no", filters=index.list_filter_values())] == ["a"]
    index.delete("a")
    assert index.list_filter_values() == Filters(speaker=["user"])


def test_search_of_small_index_does_not_import_lancedb(index):
    code = (
        "import sys; from turnsense.explore.index import Index; assert Index(sys.argv[1]).search('museum');"
        "assert not {'lancedb', 'pyarrow'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", code, index.path]).returncode == 0
