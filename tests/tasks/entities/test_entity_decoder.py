from datetime import datetime

import pytest

from turnsense import Turn
from turnsense.dialogue import ModelSettings
from turnsense.entities import extract_entities
from turnsense.schema import Schema
from turnsense.tasks.entities import EntitiesTask, format_entity

NOW = datetime(2025, 3, 12)


def create_decoder(entity_types):
    schema = Schema(roles=[], contextual=True, settings=ModelSettings(entity_types))
    return EntitiesTask().create_decoder(schema, None)


def test_task_is_off_without_entity_types():
    assert create_decoder(None) is None


@pytest.mark.parametrize(("speaker", "expected"), [("user", ("and five", 305)), ("agent", ("five", 5))])
def test_entity_continues_only_within_one_speaker(create_chunk, speaker, expected):
    turns = [Turn("tomorrow three hundred", "user"), Turn("and five", speaker)]
    decoder = create_decoder(["number"])
    decoder.annotate_turns(create_chunk(turns, [], now=NOW), decoder.memory_type())
    assert [(entity.text, entity.value) for turn in turns for entity in turn.entities] == [
        ("three hundred", 300),
        expected,
    ]


def test_format_entity_shows_value_currency_and_candidates():
    assert list(map(format_entity, extract_entities("5, ten euros at 7, after noon", NOW))) == [
        "number: 5",
        "money: ten euros (10 EUR)",
        "time: 7 (07:00 or 19:00)",
        "range: after noon (12:00..)",
    ]
