import pytest

from turnsense import Slot, Turn
from turnsense.dialogue import ModelSettings, RunnerUp
from turnsense.server.rasa_parse import convert_turn, parse_payload

MODEL_INTENTS = ["greet", "pay bill"]


@pytest.mark.parametrize(
    ("text", "intent", "confidence", "values"),
    [
        (" /greet ", "greet", 1, []),
        ("/button_only_intent", "button_only_intent", 1, []),
        ("/pay bill", "pay bill", 1, []),
        ('/order@0.5{"topping": ["ham", "egg"], "n": 2}', "order", 0.5, ["ham", "egg", 2]),
        ("/order{not json}", "order", 1, []),
        ('/order{"n": 2} thanks a lot', "order", 1, [2]),
        ("/order@0.8 please", "order", 0.8, []),
        ("/greet@1.2.3", "greet", 0, []),
        ("/greet@7", "greet", 1, []),
    ],
)
def test_payload_is_parsed_as_in_rasa(text, intent, confidence, values):
    parse = parse_payload(text, MODEL_INTENTS)
    assert (parse.intent.name, parse.intent.confidence) == (intent, confidence)
    assert [entity.value for entity in parse.entities] == values


@pytest.mark.parametrize("text", ["/", "/ or maybe not", "/greet me please", "/kim@example.org is my login"])
def test_text_with_leading_slash_is_not_a_payload(text):
    assert parse_payload(text, MODEL_INTENTS) is None


def test_retrieval_intent_selects_response():
    turn = Turn("?", intent="faq/hours", confidence=0.6, runners_up=[RunnerUp("faq/price", 0.3)])
    parse = convert_turn(turn, {}, ModelSettings())
    assert [(intent.name, intent.confidence) for intent in parse.intent_ranking] == [("faq", 0.9)]
    assert parse.response_selector["faq"]["response"]["utter_action"] == "utter_faq/hours"


def test_low_confidence_falls_back_and_synonym_is_the_value():
    turn = Turn("Advil", intent="buy", confidence=0.2, slots=[Slot("drug", 0, 5, "Advil", value="ibuprofen")])
    parse = convert_turn(turn, {"ibuprofen": ["advil"]}, ModelSettings())
    assert [intent.name for intent in parse.intent_ranking] == ["nlu_fallback", "buy"]
    assert parse.entities[0].value == "ibuprofen"


@pytest.mark.parametrize(
    ("intent", "confidence", "runners_up", "expected"),
    [
        (None, 0.8, [("pay", 0.15), ("ask", 0.05)], ["out_of_scope", "pay", "ask"]),
        (None, 0.5, [("pay", 0.3), ("ask", 0.2)], ["nlu_fallback", "out_of_scope", "pay", "ask"]),
        (
            None,
            0.6,
            [("pay", 0.4), ("ask", 0.3)],
            ["nlu_fallback", "pay", "ask"],
        ),  # pay is below the threshold
        ("pay", 0.75, [(None, 0.25)], ["pay", "out_of_scope"]),
    ],
)
def test_project_threshold_and_out_of_scope_intent_are_used(intent, confidence, runners_up, expected):
    turn = Turn(
        "?", intent=intent, confidence=confidence, runners_up=[RunnerUp(*pair) for pair in runners_up]
    )
    settings = ModelSettings(out_of_scope_threshold=0.7, out_of_scope_intent="out_of_scope")
    assert [intent.name for intent in convert_turn(turn, {}, settings).intent_ranking] == expected


@pytest.mark.parametrize(("intents", "expected"), [(["ask", "thank"], "thank+ask"), (["ask", "pay"], "ask")])
def test_several_intents_get_the_projects_combined_name_or_else_the_top_one(intents, expected):
    settings = ModelSettings(intent_separator="+", combined_intents=["thank+ask"])
    parse = convert_turn(Turn("?", intent="ask", confidence=0.9, intents=intents), {}, settings)
    assert (parse.intent.name, parse.intents) == (expected, intents)
