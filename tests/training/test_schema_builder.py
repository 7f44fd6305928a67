from turnsense import Dialogue, Finding, Slot, Turn
from turnsense.dialogue import ModelSettings
from turnsense.training.schema_builder import build_schema
from turnsense.training.split import select_validation_indices


def test_labelled_value_becomes_a_synonym_except_for_a_date():
    slots = [Slot("city", 0, 3, value="New York"), Slot("date", 4, 12, value="2026-03-12")]
    schema = build_schema([Dialogue([Turn("NYC tomorrow", slots=slots)])], [])
    assert schema.lexicon.synonyms == {"New York": ["NYC"]}


def test_settings_are_merged_by_field():
    settings = [ModelSettings(out_of_scope_threshold=0.4), ModelSettings(out_of_scope_intent="other")]
    dialogues = [
        Dialogue([Turn("hi", intent="greet")]),
        *(Dialogue([], settings=value) for value in settings),
    ]
    assert build_schema(dialogues, []).settings == ModelSettings(
        out_of_scope_threshold=0.4, out_of_scope_intent="other"
    )


def test_validation_split_keeps_the_only_example_of_a_concept_or_a_state_slot():
    rare = [Dialogue([Turn("x", findings=[Finding(f"concept {index}", "present")])]) for index in range(20)]
    rare += [Dialogue([Turn("x", state={f"slot {index}": "x"})]) for index in range(20)]
    indices = select_validation_indices([*rare, *[Dialogue([Turn("x", intent="common")])] * 100], seed=0)
    assert indices and min(indices) >= len(rare)
