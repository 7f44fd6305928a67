"""The examples are model-written."""

import pytest

from turnsense.checks import check, label_errors
from turnsense.dialogue import Dialogue, Finding, Slot, Turn

TEMPLATES = {
    "book": "please book a table for {}",
    "weather": "what is the weather like on {}",
    "alarm": "set my alarm early on {}",
}
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


def create_example(text, intent="book", id=None, **labels):
    return Dialogue([Turn(text, "user", intent=intent, **labels)], id)


def create_clean_data():
    return [
        create_example(template.format(day), intent) for intent, template in TEMPLATES.items() for day in DAYS
    ]


def find_problems(data, test=None):
    return {problem.kind: problem.examples for problem in check(data, test).problems}


def test_clean_data_has_counts_and_no_problems():
    report = check(create_clean_data())
    assert report.counts == {"speakers": {"user": 21}, "intents": {"book": 7, "weather": 7, "alarm": 7}}
    assert (report.dialogues, report.turns, report.problems) == (21, 21, [])


def test_unlabelled_data_is_an_error():
    assert check([Dialogue([Turn("Hello")])]).has_errors


def test_rare_unnamed_and_variant_labels_are_reported():
    problems = find_problems(
        [
            *create_clean_data(),
            create_example("x", "Book "),
            create_example("y", None),
            create_example("z", slots=[Slot("", 0, 1)]),
        ]
    )
    assert [example.detail for example in problems["look_alike_labels"]] == [
        "intents: 'book' (8) and 'Book ' (1)"
    ]
    assert len(problems["rare_labels"]) == 2
    assert len(problems["unnamed_labels"]) == 1


@pytest.mark.parametrize(
    ("text", "spans", "kind"),
    [
        ("to Oslo", [(3, 9)], "bad_offsets"),
        ("to New York", [(3, 11), (3, 6)], "overlapping_slots"),
        ("to Oslo now", [(4, 8)], "ragged_slots"),
        ("我想明天去成都", [(2, 4), (5, 7)], None),
        ("at 5pm, Leeds?", [(3, 4), (4, 6), (8, 13)], None),
    ],
)
def test_only_invalid_spans_are_reported(text, spans, kind):
    problems = find_problems([create_example(text, slots=[Slot("x", *span) for span in spans])])
    assert problems.keys() - {"rare_labels"} == ({kind} if kind else set())


def test_duplicates_with_different_labels_conflict():
    data = [
        create_example("Cancel it!", "cancel", "a"),
        create_example("cancel it", "stop", "b"),
        create_example("no fever", findings=[Finding("fever", "absent")]),
        create_example("no fever", findings=[]),
        create_example("👍", "yes"),
        create_example("👎", "no"),
    ]
    intents, findings = find_problems(data)["conflicting_duplicates"]
    assert (intents.dialogue, intents.detail) == ("a", "cancel here, but stop in b, turn 0")
    assert findings.dialogue == "#3"


@pytest.mark.parametrize("reply", ["yes", "yes that would be really great, thank you"])
def test_context_dependent_reply_is_not_reported(reply):
    def create_dialogue(first_intent, day, last_intent):
        first_turn = Turn(TEMPLATES[first_intent].format(day), "user", intent=first_intent)
        question = Turn(f"Shall I do the {last_intent} one?", "agent")
        return Dialogue([first_turn, question, Turn(f"{reply} {day}", "user", intent=last_intent)])

    data = [create_dialogue("book", day, "book") for day in DAYS]
    assert (
        find_problems(
            [
                *create_clean_data(),
                *data,
                create_dialogue("alarm", "Monday", "alarm"),
                create_dialogue("book", "Friday", "weather"),
            ]
        )
        == {}
    )


@pytest.mark.parametrize("max_candidate_count", [5000, 3])
def test_duplicated_mislabelled_turn_is_reported(monkeypatch, max_candidate_count):
    monkeypatch.setattr(label_errors, "_MAX_CANDIDATE_COUNT", max_candidate_count)
    monkeypatch.setattr(label_errors, "_BATCH_SIZE", 2)
    mislabelled = create_example("what is the weather like today", "alarm", "wrong")
    (example,) = find_problems([*create_clean_data(), mislabelled, mislabelled])["likely_label_errors"]
    assert example.dialogue == "wrong"
    assert example.detail.startswith("labelled alarm, but like weather")


def test_training_overlap_is_reported_except_shared_greetings():
    unseen = Dialogue([Turn("Hello"), Turn("move my dentist visit", intent="move")], "unseen")
    problems = find_problems(
        [*create_clean_data(), create_example("hello")],
        [create_example("Please book a table for Monday.", id="leak"), unseen],
    )
    assert [example.dialogue for example in problems["test_in_training"]] == ["leak"]
    assert [example.detail for example in problems["labels_only_in_test"]] == ["intents: move (1)"]


def test_turn_with_discriminative_word_is_not_reported():
    flights = [create_example(f"show me flights from Oslo to Rome on {day}", "flight") for day in DAYS]
    fares = [create_example(text, "fare") for text in ("any cheap fares?", "child fares", "do fares go up")]
    assert "likely_label_errors" not in find_problems(
        [*flights, *fares, create_example("show me fares from Oslo to Rome", "fare")]
    )


def test_retrieval_intent_without_response_key_raises_no_warning():
    data = [create_example(f"are you open on {day}", "faq/hours") for day in DAYS]
    data += [*create_clean_data(), create_example("are you open on Monday", "faq")]
    assert find_problems(data) == {}
    test = [create_example("when do you close", "faq"), create_example("where are you", "faq/address")]
    assert [example.detail for example in find_problems(data[:-1], test)["labels_only_in_test"]] == [
        "intents: faq/address (1)"
    ]


def test_multiple_intents_are_counted_separately_and_compared_as_sets():
    data = [
        Dialogue([Turn("block it and send a new one", intents=intents)])
        for intents in (["block", "order"], ["order", "block"], ["block"])
    ]
    assert check([*data, Dialogue([Turn("eggs", intents=[])])]).counts["intents"] == {
        "block": 3,
        "order": 2,
        "(out of scope)": 1,
    }
    assert "conflicting_duplicates" not in find_problems(data[:2])
    (conflict,) = find_problems(data)["conflicting_duplicates"]
    assert conflict.detail == "block + order here, but block in #3, turn 0"


def test_dialogue_and_turn_labels_are_counted_and_compared():
    data = [
        Dialogue(
            [Turn("Hello"), Turn("Bye", labels={"tone": tone})], labels={"outcome": outcome, "csat": None}
        )
        for tone, outcome in ((1, "resolved"), (-1, "Resolved"))
    ]
    report = check(data)
    assert not report.has_errors
    assert report.counts["labels"] == {
        "tone=1": 1,
        "tone=-1": 1,
        "outcome=resolved": 1,
        "outcome=Resolved": 1,
    }
    problems = find_problems(data)
    assert [example.detail for example in problems["look_alike_labels"]] == [
        "labels: 'outcome=resolved' (1) and 'outcome=Resolved' (1)"
    ]
    assert len(problems["conflicting_duplicates"]) == 2
