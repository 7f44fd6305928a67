import re

import pytest

from turnsense.tasks.examples import Span
from turnsense.tasks.slots.entity_statistics import count_entities


def get_slots(turn):
    return [(slot.name, slot.text, slot.value) for slot in turn.slots]


@pytest.fixture
def fit_counts(create_slot_schema):
    """A function that counts the entities of training lines with `[text](slot)` markup."""
    names = [slot_type.name for slot_type in create_slot_schema().tasks["slots"].slot_types]

    def count_lines(*lines):
        turns = []
        for line in lines:
            spans = []
            while match := re.search(r"\[(.*?)\]\((\w+)\)", line):
                spans.append(Span(match.start(), match.start() + len(match[1]), names.index(match[2])))
                line = line[: match.start()] + match[1] + line[match.end() :]
            turns.append((line, spans))
        return count_entities(turns * 30, len(names), None)

    return count_lines


@pytest.fixture
def counts(fit_counts):
    return fit_counts(
        "pay [Ana](payee) $[5](amount) on the [3rd](day)",
        "[Monday](day) at [7 pm](time)",
        "[rice](side), [home](phone)",
    )


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("[2](amount),[750](amount) dollars", [("amount", "2,750", 2750)]),
        ("[a](amount) thousand and [nine](amount)", [("amount", "a thousand and nine", 1009)]),
        ("[5](amount) grand", [("amount", "5 grand", 5000)]),
        ("[2](amount) dollars and [50](amount) cents", [("amount", "2 dollars and 50 cents", 2.5)]),
        ("[Friday](day), [March 14](day)", [("day", "Friday, March 14", "2025-03-14")]),
    ],
)
@pytest.mark.parametrize("has_counts", [True, False])
def test_pieces_of_an_entity_are_one_value(decode_lines, counts, has_counts, line, expected):
    assert get_slots(decode_lines(line, entity_counts=counts if has_counts else None)) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("[9 am tomorrow](day)", [("time", "9 am", "09:00"), ("day", "tomorrow", "2025-03-13")]),
        ("on [the 20th](day)", [("day", "20th", "2025-03-20")]),
        ("by [Friday](amount)", [("day", "Friday", "2025-03-14")]),
        ("[whenever](time)", []),
        ("pay [Friday Foods](payee)", [("payee", "Friday Foods", "Friday Foods")]),
    ],
)
def test_entity_counts_correct_the_tagger(decode_lines, counts, line, expected):
    assert get_slots(decode_lines(line, entity_counts=counts)) == expected


@pytest.mark.parametrize(
    ("line", "expected"), [("on [the 9th](day)", "the 9th"), ("on the [9th](day)", "9th")]
)
def test_tagger_decides_where_the_labels_are_mixed(decode_lines, fit_counts, line, expected):
    counts = fit_counts("on [the 3rd](day)", *["on the [4th](day)"] * 5)
    assert [slot.text for slot in decode_lines(line, entity_counts=counts).slots] == [expected]


def test_labels_that_divide_entities_are_followed(decode_lines, fit_counts):
    counts = fit_counts("[June](payee) [5](amount)")
    assert [slot.text for slot in decode_lines("[July](payee) [9](amount)", entity_counts=counts).slots] == [
        "July",
        "9",
    ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('["Ana"!](payee)', "Ana"),
        ("[(Ana) 👍](payee)", "Ana"),
        ("[Ana (work)](payee)", "Ana (work)"),
        ("[Acme Inc.](payee)", "Acme Inc."),
        ("[@](payee)[ana](payee)", "@ana"),
        ("[Ana and](payee)", "Ana"),
        ("[also rice](side)", "rice"),
        ("[no doubt](payee)", "no doubt"),
    ],
)
def test_edges_are_trimmed(decode_lines, line, expected):
    assert [slot.text for slot in decode_lines(line).slots] == [expected]


def test_labelled_edge_punctuation_is_kept(decode_lines):
    assert decode_lines("[Yahoo!](payee)", edge_tokens={"payee": ["!"]}).slots[0].text == "Yahoo!"


@pytest.mark.parametrize(
    ("lines", "expected_text", "expected_value"),
    [
        (["[nine hundred](amount)", "and [five](amount)"], "nine hundred and five", 905),
        (["at [seven](time)", "thirty pm"], "seven thirty pm", "19:30"),
        (["[six five oh](phone)", "five five five", "oh one"], "six five oh five five five oh one", None),
        (["[sixty](amount)", "[seventy](amount)"], "seventy", 70),
        (["[twenty](amount)", "> How many?", "[five](amount)"], "five", 5),
    ],
)
def test_value_continues_over_consecutive_turns(decode_lines, lines, expected_text, expected_value):
    turn = decode_lines(*lines)
    [(text, detail)] = zip(turn.state.values(), turn.state_details.values(), strict=True)
    assert (text, detail.value) == (expected_text, expected_value or expected_text)
