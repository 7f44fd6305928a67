"""Indexes of each release."""

import json

import pytest

from turnsense.dialogue import from_dict, to_dict
from turnsense.explore.hits import Filters
from turnsense.explore.index import Index

parametrize_index_name = pytest.mark.parametrize(
    ("version", "name"), [("v1", "calls"), ("v1", "visits"), ("v1", "attributes"), ("v2", "calls")]
)


def get_dialogues(index):
    return [to_dict(dialogue) for dialogue, _ in index.dialogues()]


@parametrize_index_name
def test_index_returns_stored_dialogues(name, copy_fixture, read_fixture, assert_preserved):
    expected = read_fixture(f"index/{name}.expected.json")
    index = Index(copy_fixture(f"index/{name}"))

    assert len(index) == expected["turn_count"]
    assert_preserved(get_dialogues(index), expected["dialogues"])


@parametrize_index_name
def test_search_returns_stored_hits(name, copy_fixture, read_fixture, run_command, assert_predicted):
    index_directory = copy_fixture(f"index/{name}")

    for search in read_fixture(f"index/{name}.expected.json")["searches"]:
        query = search["query"]
        arguments = [query["text"]] if "text" in query else ["--like", "{}:{}".format(*query["like"])]
        for field, values in query.get("filters", {}).items():
            if field == "meta":
                values = [f"{key}={value}" for key, key_values in values.items() for value in key_values]
            arguments += [f"--{field}={value}" for value in values]
        output = run_command("search", index_directory, *arguments, "--limit", 2, "--json")
        # Release 0.1.0 ranked by score alone, and exact matches now come first.
        hits = sorted(map(json.loads, output.splitlines()), key=lambda hit: -hit["score"])
        assert_predicted(hits, search["hits"])


@parametrize_index_name
def test_index_recognises_stored_dialogues(name, copy_fixture, read_fixture):
    dialogues = [from_dict(data) for data in read_fixture(f"index/{name}.input.jsonl")]

    counts = Index(copy_fixture(f"index/{name}")).add(dialogues, source=f"{name}.jsonl", progress=False)

    assert (counts.new, counts.replaced, counts.unchanged) == (0, 0, len(dialogues))


def test_index_tags_new_dialogue_with_stored_model(copy_fixture):
    index = Index(copy_fixture("index/calls"))
    turn = {"speaker": "user", "text": "I want to send money to Omar"}

    index.add([from_dict({"id": "call-6", "turns": [turn]})], source="more.jsonl", progress=False)

    (hit,) = index.search(turn["text"], filters=Filters(intent=["send_money"]), limit=1)
    assert (hit.dialogue, hit.turn.state) == ("call-6", {"payee": "Omar"})


def test_index_deletes_only_named_dialogue(copy_fixture, read_fixture, assert_preserved):
    index = Index(copy_fixture("index/calls"))
    stored_dialogues = read_fixture("index/calls.expected.json")["dialogues"]

    index.delete(["call-2"])

    assert_preserved(get_dialogues(index), [data for data in stored_dialogues if data["id"] != "call-2"])
