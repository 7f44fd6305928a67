"""The attributes and history tasks in the pipeline. The assertions hold for any predicted findings."""

from turnsense.concepts import Concept
from turnsense.dialogue import Dialogue, Turn
from turnsense.tasks.history import has_english_symptoms

TURNS = [
    Turn("I have had a cough for two weeks.", "patient"),
    Turn("Do you take ramipril?", "doctor"),
    Turn("Yes. No fever at night.", "patient"),
]


def test_resumed_conversation_equals_batch_tagging(findings_model):
    conversation = findings_model.conversation()
    for turn in TURNS:
        conversation.add(turn.speaker, turn.text)
        conversation = findings_model.resume(conversation.save())
    live, tagged = conversation.get_result(), next(findings_model.tag(Dialogue(TURNS)))
    assert [(entry.text, entry.status) for entry in tagged.history] == [("ramipril", "present")]
    assert live.history == tagged.history
    assert [(item.concept, item.status, item.attributes) for item in live.findings] == [
        (item.concept, item.status, item.attributes) for item in tagged.findings
    ]


def test_history_needs_symptom_concepts():
    assert has_english_symptoms([Concept("Knee pain")])
    assert not has_english_symptoms([Concept("late delivery"), Concept("咳嗽")])
