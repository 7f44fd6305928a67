from msgspec import UNSET

from turnsense import Concept, Dialogue, Finding, Lexicon, Slot, Turn
from turnsense.labelling.labels import compute_dialogue_key
from turnsense.labelling.renames import Rename, apply_renames, rename_concepts


def test_intent_is_renamed_merged_and_deleted():
    dialogue = Dialogue([Turn("a", intent="Pay"), Turn("b", intent="Pay", intents=["Pay", "pay", "ask"])])
    merged = apply_renames(dialogue, [Rename("intent", "Pay", "pay")])
    assert [(turn.intent, turn.intents) for turn in merged.turns] == [("pay", None), ("pay", ["pay", "ask"])]
    deleted = apply_renames(merged, [Rename("intent", "pay", None)])
    assert [(turn.intent, turn.intents) for turn in deleted.turns] == [(UNSET, None), ("ask", ["ask"])]
    assert dialogue.turns[0].intent == "Pay"


def test_slot_is_renamed_in_spans_state_and_lexicon():
    turn = Turn("to Oslo", slots=[Slot("town", 3, 7, role="to")], state={"town.to": "Oslo", "day": "Friday"})
    dialogue = Dialogue([turn], lexicon=Lexicon(lookups={"town": ["Oslo"], "city": ["Rome"]}))
    renamed = apply_renames(dialogue, [Rename("slot", "town", "city")])
    assert renamed.turns[0].slots == [Slot("city", 3, 7, role="to")]
    assert renamed.turns[0].state == {"city.to": "Oslo", "day": "Friday"}
    assert renamed.lexicon.lookups == {"city": ["Oslo", "Rome"]}
    deleted = apply_renames(dialogue, [Rename("slot", "town", None)]).turns[0]
    assert (deleted.slots, deleted.state) == ([], {"day": "Friday"})


def test_concept_merge_keeps_one_finding_and_both_synonym_lists():
    rename = Rename("concept", "pyrexia", "fever")
    turn = Turn("yes", findings=[Finding("Pyrexia", "present"), Finding("fever", "present")])
    assert apply_renames(Dialogue([turn]), [rename]).turns[0].findings == [Finding("fever", "present")]
    concepts = [Concept("fever", ("hot",), code="1"), Concept("pyrexia", ("febrile",))]
    assert rename_concepts(concepts, rename) == [Concept("fever", ("hot", "pyrexia", "febrile"), code="1")]
    assert rename_concepts(concepts[:1], Rename("concept", "fever", "Fever"))[0].name == "Fever"


def test_label_value_is_renamed_only_in_its_field():
    dialogue = Dialogue([], labels={"resolved": "y", "escalated": "y"})
    renamed = apply_renames(dialogue, [Rename("label", "y", "yes", "resolved")])
    assert renamed.labels == {"resolved": "yes", "escalated": "y"}


def test_rename_reaches_the_file_the_vocabulary_and_suggestions_after_a_restart(
    open_project, calls, set_intent, read_labels, tiny_model
):
    earlier = [Dialogue([Turn("hello", intent="greet")])]
    project = open_project(model=tiny_model, earlier=earlier)
    set_intent(project, calls[0], "send_money")
    for intent in [*tiny_model.card.intents, "greet"]:
        project.rename_label(Rename("intent", intent, "Other"))

    project = open_project(model=tiny_model, earlier=earlier)

    assert read_labels()[0].turns[0].intent == "Other"
    names = project.get_overview().names
    assert (names.intents, [(row.name, row.count) for row in names.counts]) == (["Other"], [("Other", 1)])
    assert project.get_dialogue_view(compute_dialogue_key(calls[1])).turns[0].suggested["intent"] == "Other"
