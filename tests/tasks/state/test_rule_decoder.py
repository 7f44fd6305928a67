import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from turnsense.tasks.state.memory import MAX_LIST_LENGTH

TWO_SIDES = "[fries](side) and [salad](side)"


def get_values(turn):
    return {name: detail.value for name, detail in turn.state_details.items()}


@pytest.mark.parametrize(
    ("line", "expected", "rejected"),
    [
        ("[ninety](amount) sorry [nineteen](amount)", {"amount": 19}, ["ninety"]),
        ("$[5](amount) to [Ana](payee), I mean $[8](amount)", {"amount": 8, "payee": "Ana"}, ["5"]),
        ("[Ana](payee) no [Bo](payee)", {"payee": "Bo"}, ["Ana"]),
        ("no [Bo](payee)", {"payee": "Bo"}, []),
        ("[Thursday](day), not [Friday](day)", {"day": "2025-03-13"}, ["Friday"]),
        ("any day except [Monday](day) or [Tuesday](day)", {}, ["Monday", "Tuesday"]),
        ("[Monday](day) doesn't work, how about [Tuesday](day)", {"day": "2025-03-18"}, ["Monday"]),
        ("I won't be able to come on [Monday](day)", {}, ["Monday"]),
        ("move it from [Monday](day) to [Friday](day)", {"day": "2025-03-14"}, ["Monday"]),
        (
            "[rice](side), no [beans](side), [corn](side) or [peas](side)",
            {"side": "rice"},
            ["beans", "corn", "peas"],
        ),
        ("I don't want any [beans](side), just [rice](side)", {"side": "rice"}, ["beans"]),
        (
            "[Monday](day)'s out, [Ana](payee)'d prefer [Friday](day)",
            {"payee": "Ana", "day": "2025-03-14"},
            ["Monday"],
        ),
        ("hold the [beans](side)", {}, ["beans"]),
    ],
)
def test_rejected_value_moves_to_rejected_slots(decode_lines, line, expected, rejected):
    turn = decode_lines(line)
    assert get_values(turn) == expected
    assert [slot.text for slot in turn.rejected_slots or ()] == rejected
    assert not {slot.text for slot in turn.slots} & set(rejected)


@pytest.mark.parametrize(
    "line",
    [
        "I never received the $[50](amount)",
        "I can't log in since [Monday](day)",
        "why not [Friday](day)",
        "not before [Friday](day)",
        "take [50](amount) out",
        "remove [Ana](payee) from my list",
        "I don't want to miss [Friday](day)",
        "the money is not with [Ana](payee)",
    ],
)
def test_negation_of_something_else_keeps_the_value(decode_lines, line):
    turn = decode_lines(line)
    assert (len(turn.slots), len(turn.state), turn.rejected_slots) == (1, 1, None)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["add [rice](side)"], ["fries", "salad", "rice"]),
        (["[rice](side) as well"], ["fries", "salad", "rice"]),
        (["> What else?", "[rice](side)"], ["fries", "salad", "rice"]),
        (["> Would you like [rice](side)?", "sure"], ["fries", "salad", "rice"]),
        (["add [fries](side)"], ["fries", "salad"]),
        (["leave the [salad](side) out"], "fries"),
        (["get rid of the salad"], "fries"),
        (["swap the [fries](side) for [rice](side)"], ["salad", "rice"]),
        (["[rice](side) instead of [salad](side)"], ["fries", "rice"]),
        (["just [rice](side)"], "rice"),
        (["remove the [fries](side) and the [salad](side)"], None),
        (["is the salad fresh?"], ["fries", "salad"]),
    ],
)
def test_list_edit_changes_only_the_named_items(decode_lines, lines, expected):
    assert get_values(decode_lines(TWO_SIDES, *lines)).get("side") == expected


def test_format_1_schema_infers_lists(decode_lines):
    turn = decode_lines(TWO_SIDES, "no [salad](side)", list_slots=None, offered_slots=None)
    assert turn.state == {"side": "fries"}


def test_single_valued_slot_is_replaced_despite_too(decode_lines):
    assert decode_lines("pay [Ana](payee)", "pay [Bo](payee) too").state == {"payee": "Bo"}


def test_argument_of_a_removal_intent_is_not_rejected(decode_lines):
    turn = decode_lines("[Ana](payee)", "delete [Ana](payee)", intent="delete_payee")
    assert [slot.text for slot in turn.slots] == ["Ana"]


def test_list_length_is_bounded(decode_lines):
    turn = decode_lines(*(f"add [dish{index}](side)." for index in range(MAX_LIST_LENGTH + 2)))
    assert len(get_values(turn)["side"]) == MAX_LIST_LENGTH


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["> How about [Friday](day)?", "yes please"], {"day": "Friday"}),
        (["> How about [Friday](day)?", "Is that good?", "> It is.", "That works."], {"day": "Friday"}),
        (["> [Friday](day) at [3 pm](time)?", "ok, but at [4 pm](time)"], {"day": "Friday", "time": "4 pm"}),
        (["> How about [Friday](day)?", "no, that's not good", "> Sorry.", "ok"], {}),
        (["> How about [Friday](day)?", "good morning"], {}),
        (["> [Monday](day) or [Friday](day)?", "yes"], {}),
        (["> Your balance is $[500](amount). Is that all?", "yes"], {}),
    ],
)
def test_affirmation_takes_a_single_offered_value(decode_lines, lines, expected):
    assert decode_lines(*lines).state == expected


FRAGMENTS = st.sampled_from(
    ["[rice](side)", "[5](amount)", "[Friday](day)", "[Ana](payee)", "§", "'s", "🙂"]
) | (
    st.sampled_from(
        [",", "five", "hundred", "not", "no", "and", "add", "remove", "don't order", "yes", "rice"]
    )
)
LINES = st.tuples(st.sampled_from(["", "> "]), st.lists(FRAGMENTS, min_size=1, max_size=6).map(" ".join)).map(
    "".join
)


@settings(derandomize=True, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck))
@given(st.lists(LINES, min_size=1, max_size=4))
def test_slots_and_rejected_slots_are_disjoint_valid_spans(decode_lines, lines):
    turn, previous_end = decode_lines(*lines), 0
    for slot in sorted((turn.slots or []) + (turn.rejected_slots or []), key=lambda slot: slot.start):
        assert previous_end <= slot.start < slot.end
        assert slot.text == turn.text[slot.start : slot.end]
        previous_end = slot.end
