import json
from html.parser import HTMLParser
from itertools import combinations, product
from math import dist
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

import turnsense
from turnsense import Dialogue, InputError, Turn
from turnsense.cli import app
from turnsense.explore.discovery import Group, discover, pipeline, write_map
from turnsense.explore.discovery.clustering import NO_GROUP, cluster_texts
from turnsense.explore.discovery.key_phrases import create_group_name, extract_key_phrases
from turnsense.explore.discovery.layout import MAP_SIZE, compute_layout
from turnsense.explore.index import Index
from turnsense.formats.label_specification import read_label_specification

PREFIXES = ["I want to", "I need to", "Can I", "Help me", "I'd like to", "How do I", "Let me", "Please"]
SUBJECTS = {
    "pizza": (["order a pizza", "get a pizza delivered"], "Which toppings on the pizza?", "Ham and olives"),
    "password": (["reset my password", "change my password"], "What is your login?", "It is my email"),
    "train": (["book a train ticket", "buy a train ticket"], "Which station?", "The one in Leeds"),
}
MARKUP = "I want to order a pizza <img src=x onerror=alert(1)> [red]\x1b[2J"


def create_call(request, question, answer, *extra_texts):
    greeting = "Thanks for calling Northwind Services, this is Sam. How may I help?"
    texts = [
        greeting,
        "Hello there!",
        "Go on.",
        request,
        question,
        answer,
        *extra_texts,
        "Done.",
        "Great, thanks a lot",
    ]
    return Dialogue([Turn(text, "AB"[turn_index % 2]) for turn_index, text in enumerate(texts)])


def create_index(directory, dialogues):
    index = Index(directory, create=True)
    index.add(dialogues)
    return index


def get_subjects(discovery):
    """Return, for each dialogue, the key of `SUBJECTS` that is in the name of its group."""
    return [
        next((word for word in SUBJECTS if word in (item.group or "")), None)
        for item in discovery.assignments
    ]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    calls = [
        create_call(f"{prefix} {request}", question, answer)
        for requests, question, answer in SUBJECTS.values()
        for prefix, request in product(PREFIXES, requests)
    ]
    change = "Anything else?", "Also, I must reset my password", *SUBJECTS["password"][1:]
    calls += [create_call(MARKUP, *SUBJECTS["pizza"][1:], *change)]
    return create_index(tmp_path_factory.mktemp("calls") / "index", calls)


@pytest.fixture(scope="module")
def discovery(index):
    return discover(index)


def test_requests_are_grouped_and_named_and_other_turns_are_counted(discovery):
    sizes = {
        next(word for word in SUBJECTS if word in group.name): group.size for group in discovery.requests
    }
    assert (len(discovery.requests), sizes) == (3, {"pizza": 17, "password": 17, "train": 16})
    assert {group.examples[0] for group in discovery.follow_ups} == {
        answer for *_, answer in SUBJECTS.values()
    }
    assert (discovery.small_talk, discovery.other_speakers) == (2 * 49, 4 * 49 + 2)
    assert sum(discovery.get_turn_counts().values()) == discovery.turns == discovery.sampled


def test_starter_label_applies_until_next_request(discovery):
    (changed_dialogue,) = [dialogue for dialogue in discovery.starter if dialogue.turns[3].text == MARKUP]
    labels = {
        turn_index: turn.intent
        for turn_index, turn in enumerate(changed_dialogue.turns)
        if isinstance(turn.intent, str)
    }
    assert list(labels) == [3, 5, 7, 9, 11]
    assert ["pizza" in label for label in labels.values()] == [True, True, False, False, False]
    names = {turn.intent for dialogue in discovery.starter for turn in dialogue.turns if turn.intent}
    assert names == {group.name for group in discovery.requests}


def test_sampled_discovery_estimates_sizes_and_assigns_every_dialogue(index, discovery, monkeypatch):
    monkeypatch.setattr(pipeline, "SAMPLE_TURN_COUNT", len(index) // 2)
    sampled = discover(index)
    assert sampled.sampled < 0.6 * sampled.turns
    assert sampled.get_turn_counts()["requests"] == pytest.approx(50, abs=3)
    assert get_subjects(sampled) == get_subjects(discovery)


def test_speakers_max_groups_and_all_turns_options(index):
    assert len(discover(index, max_groups=2).requests) == 2
    assert discover(index, all_turns=True).follow_ups == []
    assert "Which station?" in {
        item.examples[0] for item in discover(index, speakers="a", all_turns=True).requests
    }
    with pytest.raises(InputError, match=r"No turn is by Zoe. The speakers are \['A', 'B'\]"):
        discover(index, speakers=["Zoe"])


def test_map_escapes_text_and_loads_no_resources(discovery, tmp_path):
    write_map(discovery, tmp_path / "map.html")
    tags, attributes, texts = set(), set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, pairs: (tags.add(tag), attributes.update(pairs))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "map.html").read_text("utf-8"))
    assert MARKUP.replace("\x1b", "\ufffd") in texts
    assert tags.isdisjoint({"img", "script", "link"})
    assert {value for name, value in attributes if name in ("href", "src")} == {"#g0", "#g1", "#g2"}


def test_command_writes_outputs_and_never_overwrites_labels(index, discovery, tmp_path):
    labels = tmp_path / "starter.csv"
    command = ["discover", str(index.path), "--labels", str(labels), "--map", str(tmp_path / "map.html")]
    command += ["--assignments", str(tmp_path / "groups.jsonl"), "--schema", str(tmp_path / "schema.yml")]
    table = CliRunner().invoke(app, command, catch_exceptions=False).stdout
    assert discovery.requests[0].name in table
    assert list(turnsense.read(labels)) == discovery.starter
    rows = list(map(json.loads, (tmp_path / "groups.jsonl").read_text("utf-8").splitlines()))
    assert rows == [{"id": item.id, "group": item.group} for item in discovery.assignments]
    assert len(rows) == 49
    intents = read_label_specification(tmp_path / "schema.yml").intents
    assert [intent.name for intent in intents] == [group.name for group in discovery.requests]
    second_result = CliRunner().invoke(app, command)
    assert (second_result.exit_code, "may hold labels" in second_result.stderr) == (1, True)
    output = json.loads(CliRunner().invoke(app, [*command[:2], "--json"]).stdout)
    assert output["requests"][0]["examples"] == discovery.requests[0].examples


def test_discover_reports_insufficient_dialogue_count(tmp_path):
    index = create_index(tmp_path / "index", [Dialogue([Turn("hello"), Turn("where is my parcel?")])])
    assert "Index more conversations" in CliRunner().invoke(app, ["discover", str(index.path)]).stderr


def test_reason_is_found_after_noise_introductions_and_identity_checks(tmp_path):
    random, calls, expected = Random(0), [], []
    for (subject, (requests, question, answer)), prefix in product(SUBJECTS.items(), 2 * PREFIXES):
        name = random.choice(["amara okafor", "wei zhang", "ivan petrov"])
        texts = ["you have reached northwind", "[noise]", "who am i speaking to", f"my name is {name}"]
        texts += ["and your date of birth", f"the third of {random.choice(['may', 'june'])} nineteen ninety"]
        texts += ["what do you need", f"{prefix} {random.choice(requests)}", question, answer]
        texts += [f"i have dealt with the {subject} for you"]
        calls.append(Dialogue([Turn(text, ("agent", "caller")[row % 2]) for row, text in enumerate(texts)]))
        expected.append(subject)
    discovery = discover(create_index(tmp_path / "index", calls))
    assert get_subjects(discovery) == expected
    assert {member.turn for group in discovery.requests for member in group.members} == {7}


def create_stub_model(tag_dialogue, labels=None, intents=()):
    card = SimpleNamespace(labels=labels or {}, intents=intents)
    return SimpleNamespace(card=card, tag=lambda dialogues: map(tag_dialogue, dialogues))


def test_model_restricts_discovery_to_dialogues_with_null_label(index):
    def tag_dialogue(dialogue):
        reason = None if "ticket" in dialogue.turns[3].text else "known"
        return Dialogue(dialogue.turns, labels={"reason": reason, "resolved": "yes"})

    fields = {"dialogue_labels.resolved": ["yes", "no"], "dialogue_labels.reason": ["a", "b", "c"]}
    model = create_stub_model(tag_dialogue, fields)
    assert get_subjects(discover(index, model=model)) == [None] * 32 + ["train"] * 16 + [None]
    all_known = discover(index, model=model, field="resolved")
    assert (all_known.requests, all_known.known, get_subjects(all_known)) == ([], len(index), [None] * 49)
    with pytest.raises(InputError, match=r"no dialogue label 'queue'. It has: resolved, reason"):
        discover(index, model=model, field="queue")


def test_intent_model_restricts_discovery_to_out_of_scope_requests(index):
    def tag_dialogue(dialogue):
        return Dialogue(
            [Turn(turn.text, intent="order" if "pizza" in turn.text else None) for turn in dialogue.turns]
        )

    discovery = discover(index, model=create_stub_model(tag_dialogue, intents=["order"]))
    assert get_subjects(discovery) == [None] * 16 + ["password"] * 16 + ["train"] * 16 + [None]


def create_blobs(sizes, spread):
    random = np.random.default_rng(0)
    expected = np.repeat(np.arange(len(sizes)), sizes)
    vectors = random.normal(size=(len(sizes), 64))[expected] + spread * random.normal(
        size=(len(expected), 64)
    )
    return expected, (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def test_clusters_of_unequal_sizes_are_found_and_outlier_is_excluded():
    expected, vectors = create_blobs([300, 60, 15, 1], 0.5)
    groups = cluster_texts([str(row) for row in range(len(expected))], vectors)
    assert groups.tolist() == [*expected[:-1], NO_GROUP]


@pytest.mark.parametrize("sizes", [[400, 200, 90, 30], [7]])
def test_each_frequently_duplicated_text_is_one_group(sizes):
    expected, vectors = create_blobs(sizes, 0)
    assert cluster_texts([f"button {label}" for label in expected], vectors).tolist() == expected.tolist()


def score_by_position(texts):
    return -np.arange(len(texts))


def test_key_phrases_and_names_distinguish_groups_in_any_script():
    texts = [["I lost my card", "my card is lost", "lost the card"], ["top-up my card", "top up a card"]]
    texts += [["我想订机票", "帮我订机票", "订机票吧"]]
    phrases = extract_key_phrases(texts)
    used_names = set()
    assert [group_phrases[0] for group_phrases in phrases] == ["lost", "top up", "订机票"]
    assert [
        create_group_name(*pair, used_names, score_by_position) for pair in zip(phrases, texts, strict=True)
    ] == [
        "lost_card",
        "top_up",
        "订机票",
    ]
    assert create_group_name(phrases[0], texts[0], used_names, score_by_position) == "lost_card_4"


@pytest.mark.parametrize("count", [1, 2, 5, 40])
def test_circles_fit_viewport_without_overlap(count):
    _, centres = create_blobs([1] * count, 0)
    circles = compute_layout(
        [
            Group("", 3 + 900 // (turn_index + 1), [], [], [], item.tolist())
            for turn_index, item in enumerate(centres)
        ]
    )
    assert all(
        item.radius <= coordinate <= MAP_SIZE - item.radius for item in circles for coordinate in item[:2]
    )
    assert all(
        dist(item[:2], other[:2]) >= item.radius + other.radius for item, other in combinations(circles, 2)
    )


def test_key_phrases_omit_routine_words_and_markers():
    texts = [["[noise] amara here, lost card", "[noise] amara here, lost card"]]
    assert extract_key_phrases(texts, ["this is amara", "amara speaking"]) == [["lost card"]]
