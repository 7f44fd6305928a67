import pytest
import yaml

from turnsense.dialogue import Dialogue, Lexicon, ModelSettings, Slot, Turn
from turnsense.errors import InputError
from turnsense.formats import read, write

STORIES = """
stories:
- story: move it
  steps:
  - user: |
      move it to [Friday](day)
    intent: move
  - action: utter_confirm
  - user: fine
    intent: affirm
  - slot_was_set:
    - moved: true
  - bot: Done.
- story: no words
  steps:
  - intent: greet
"""


def test_all_entity_syntaxes_and_lexicon_tables_are_read(samples):
    *examples, last = read(samples / "nlu.yml")
    turns = [turn for example in examples for turn in example.turns]
    assert {turn.speaker for turn in turns} == {"user"}
    assert [(turn.intent, turn.text, turn.slots) for turn in turns] == [
        ("travel", "to Oslo, please", [Slot("city", 3, 7)]),
        ("travel", "fly to NYC", [Slot("city", 7, 10, value="New York")]),
        ("travel", "two for the café", [Slot("seats", 0, 3, role="adults", group="1", value=2)]),
        ("travel", "via Paris", [Slot("city", 4, 9), Slot("stop", 4, 9, role="via")]),
        ("faq/hours", "when do you open? [laughs] (pause)", []),
        ("yes", '"sure"', []),
    ]
    assert turns[4].extra == {"metadata": {"intent": {"owner": "desk"}, "example": {"weight": 2}}}
    assert last.turns == []
    assert last.lexicon == Lexicon(
        {"New York": ["NYC", "the big apple"]}, {"city": ["Lyon"]}, {"order_id": [r"ZX-\d{4}"]}
    )


def test_training_data_round_trips(samples, tmp_path, caplog):
    write(read(samples / "nlu.yml"), tmp_path / "nlu.yml")
    assert list(read(tmp_path / "nlu.yml")) == list(read(samples / "nlu.yml"))
    assert not caplog.text


def test_unrepresentable_fields_are_counted(tmp_path, caplog):
    turns = [Turn("Hi", "agent"), Turn("[laughs][noise]", intent="a"), Turn("ok", intent="a", state={"x": 1})]
    write([Dialogue(turns)], tmp_path / "nlu.yml")
    assert [dialogue.turns[0].text for dialogue in read(tmp_path / "nlu.yml")] == ["ok"]
    for lost in ("order of turns", "no intent (1)", "cannot express (1)", "turn state (1)"):
        assert lost in caplog.text


@pytest.mark.parametrize(
    ("kind", "line", "message"),
    [
        ("intent", "no hyphen", "starts with a hyphen"),
        ("intent", '- [a]{"role": "to"}', "required field `entity`"),
        ("intent", "- [a]{entity: b}", "not valid JSON"),
        ("regex", "- (open", "not a valid regular expression"),
    ],
)
def test_invalid_example_is_reported_by_line(load_dialogues, kind, line, message):
    with pytest.raises(InputError, match=f"line 5: .*{message}"):
        load_dialogues("a.yml", f"nlu:\n- {kind}: a\n  examples: |\n    - fine\n    {line}\n")


def test_repeated_key_is_rejected(load_dialogues):
    with pytest.raises(InputError, match="'nlu' is repeated at line 2"):
        load_dialogues("a.yml", "nlu: []\nnlu: []\n")


def test_project_stories_use_domain_responses_and_exclude_tests(save_file, tmp_path, caplog):
    save_file("domain.yml", "responses:\n  utter_confirm:\n  - text: Shall I?\n  - text: Sure?\n")
    save_file("config.yml", "pipeline: [name: DIETClassifier]")
    save_file("requirements.txt", "rasa")
    save_file("data/stories.yml", STORIES)
    save_file("tests/test_stories.yml", STORIES)
    (story,) = read(tmp_path)
    assert [(turn.speaker, turn.text) for turn in story.turns] == [
        ("user", "move it to Friday"),
        ("bot", "Shall I?"),
        ("user", "fine"),
        ("bot", "Done."),
    ]
    assert (story.id, story.turns[0].slots, story.turns[2].intent) == (
        "move it",
        [Slot("day", 11, 17)],
        "affirm",
    )
    assert "no `user:` text were skipped: 1" in caplog.text
    assert list(read(tmp_path / "tests")) == [story]


def test_rules_file_is_skipped_without_error(save_file, caplog):
    assert not list(read(save_file("rules.yml", "rules:\n- rule: greet\n  steps: [intent: greet]\n")))
    assert "rules stay with Rasa" in caplog.text


def format_nlu(*intents):
    return "nlu:\n" + "".join(f"- intent: {intent}\n  examples: |\n    - hello\n" for intent in intents)


@pytest.fixture
def load_project(save_file, tmp_path):
    def load_project(pipeline, *intents):
        save_file("bot/domain.yml", "intents: []")
        save_file("bot/config.yml", f"language: en\npipeline: {pipeline}")
        save_file("bot/data/nlu.yml", format_nlu(*intents))
        return list(read(tmp_path / "bot"))

    return load_project


@pytest.mark.parametrize(("intent", "action"), [("faq/hours", "utter_faq"), ("faq", "utter_faq/hours")])
def test_retrieval_intent_selects_response_from_data_directory(save_file, intent, action):
    save_file("domain.yml", "intents: [faq]")
    save_file(
        "data/answers.yml", "responses:\n  utter_faq/fees: [text: Free.]\n  utter_faq/hours: [text: Nine.]"
    )
    steps = f"[{{user: when, intent: {intent}}}, action: {action}, {{user: cost, intent: faq}}, user: /greet]"
    (story,) = read(save_file("tests/stories.yml", f"stories:\n- story: a\n  steps: {steps}"))
    assert story.turns == [
        Turn("when", "user", intent="faq/hours", slots=[]),
        Turn("Nine.", "bot", extra={"action": "utter_faq/hours"}),
        Turn("cost", "user", slots=[], extra={"source_intent": "faq"}),
    ]


def test_split_intents_and_out_of_scope_name_round_trip(load_project, tmp_path, caplog):
    names = ["pay&thank", "check_balance", "out_of_scope"]
    tokenizer = "[{name: WhitespaceTokenizer, intent_tokenization_flag: True, intent_split_symbol: '&'}]"
    multiple, single, out_of_scope, last = dialogues = load_project(tokenizer, *names)
    assert multiple.turns == [Turn("hello", "user", slots=[], intents=["pay", "thank"])]
    assert (single.turns[0].intent, out_of_scope.turns[0].intent) == ("check_balance", None)
    assert last.settings == ModelSettings(
        out_of_scope_intent="out_of_scope", intent_separator="&", combined_intents=["pay&thank"]
    )
    write(dialogues, tmp_path / "out.yml")
    assert [item["intent"] for item in yaml.safe_load((tmp_path / "out.yml").read_text())["nlu"]] == names
    assert not caplog.text


@pytest.mark.parametrize("options", ["intent_split_symbol: +", "intent_tokenization_flag: true"])
def test_intents_are_not_split_without_flag_and_symbol(load_project, options):
    (dialogue,) = load_project(f"[{{name: WhitespaceTokenizer, {options}}}]", "pay_bill+thank")
    assert dialogue.turns[0].intent == "pay_bill+thank"


@pytest.mark.parametrize(
    ("pipeline", "expected"),
    [
        ("null", ModelSettings(out_of_scope_threshold=0.3)),
        ("[name: FallbackClassifier]", ModelSettings(out_of_scope_threshold=0.3)),
        ("[{name: FallbackClassifier, threshold: .7}]", ModelSettings(out_of_scope_threshold=0.7)),
        (
            "[{name: DucklingEntityExtractor, dimensions: [amount-of-money, time]}]",
            ModelSettings(["money", "date", "time", "datetime", "range"]),
        ),
    ],
)
def test_pipeline_components_become_settings(load_project, pipeline, expected):
    assert load_project(pipeline, "greet")[-1].settings == expected


def test_unsupported_components_are_reported_once(load_project, save_file, caplog):
    save_file("bot/data/more.yml", format_nlu("thank"))
    load_project(
        "[name: SpacyNLP, name: DIETClassifier, name: SpacyEntityExtractor, name: custom.MyFeaturizer,"
        " {name: DucklingEntityExtractor, dimensions: [distance, email]}]",
        "greet",
    )
    (warning,) = caplog.messages
    assert warning.endswith(
        "SpacyEntityExtractor, custom.MyFeaturizer, DucklingEntityExtractor (dimension distance)."
    )


def test_config_is_found_in_project_without_domain(save_file):
    save_file("config.yml", "pipeline: [{name: FallbackClassifier, threshold: 0.5}]")
    *_, last = read(save_file("data/nlu/a.yml", format_nlu("greet")))
    assert last.settings.out_of_scope_threshold == 0.5


def test_invalid_threshold_is_reported_with_config_path(load_project):
    with pytest.raises(InputError, match=r"config\.yml: .*from 0 to 1, not 70"):
        load_project("[{name: FallbackClassifier, threshold: 70}]", "greet")
