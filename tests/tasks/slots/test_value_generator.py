from random import Random

import pytest

from turnsense.entities.normaliser import match_value
from turnsense.tasks.slots.value_generator import ValueGenerator


def sample_values(texts, value_type):
    generator, random = ValueGenerator(texts, [], value_type), Random(0)
    return {generator.sample_value(random) for _ in range(300)}


@pytest.mark.parametrize(
    ("value_type", "texts"),
    [
        ("date", ["Monday", "May 4"]),
        ("time", ["noon", "7 pm"]),
        ("number", ["4 people", "$25", "60 euros", "eighty"]),
    ],
)
def test_generated_values_have_the_value_type(value_type, texts):
    values = sample_values(texts, value_type)
    assert len(values) > 50
    assert [value for value in values if not match_value(value_type, value)] == []


@pytest.mark.parametrize(
    ("value_type", "texts"), [("date", ["Monday", "Friday"]), (None, ["Small", "Large"] * 5)]
)
def test_slot_with_one_form_or_a_closed_set_keeps_its_values(value_type, texts):
    assert sample_values(texts, value_type) == set(texts)


def test_open_vocabulary_gets_new_names():
    values = sample_values(["Dr. Okafor", "Dr. Lindgren", "Dr. Moreau"], None)
    assert len(values) > 20
    assert all(value.startswith("Dr. ") for value in values)
