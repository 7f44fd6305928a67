"""A label store of release 0.1.0, opened by `turnsense label`."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

import turnsense
from turnsense.dialogue import to_dict


@contextmanager
def start_label_server(*arguments):
    """Yield a function that returns the JSON at a path of the server."""
    command = [sys.executable, "-m", "turnsense", "label", *arguments, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            messages = ""
            while not (url := re.search(r"http://127\.0\.0\.1:\d+", messages)):
                line = process.stderr.readline()
                assert line, f"The server exited before printing its URL: {messages}"
                messages += line
            opener = build_opener(ProxyHandler({}))

            def get_json(path):
                with opener.open(url[0] + path, timeout=60) as response:
                    return json.load(response)

            yield get_json
        finally:
            process.kill()


def test_label_store_keeps_labels_and_progress(copy_fixture, read_fixture, assert_preserved):
    store_directory, model_directory = copy_fixture("label-store"), copy_fixture("models/rule-state")
    input_path, labels_path = store_directory / "input.jsonl", store_directory / "labels.jsonl"
    expected = read_fixture("label-store/expected.json")
    concepts_path = store_directory / "concepts.csv"
    concepts_path.write_text("name,synonyms,system,code\nheadache,sore head,neurological,R51\n", "utf-8")
    options = ["--out", labels_path, "--model", model_directory, "--concepts", concepts_path]

    with start_label_server(input_path, *options) as get_json:
        assert_preserved(get_json("/label"), expected["overview"])
        for list_name, entries in expected["lists"].items():
            assert_preserved(get_json(f"/label/dialogues?list={list_name}"), entries)
        for dialogue in expected["dialogues"]:
            assert_preserved(get_json(f"/label/dialogues/{dialogue['key']}"), dialogue)

    labelled_dialogues = [to_dict(dialogue) for dialogue in turnsense.read(labels_path)]
    assert_preserved(labelled_dialogues, read_fixture("label-store/labels.jsonl"))
    progress_path = "label-store/labels.labelling/progress.json"
    expected_progress = read_fixture(progress_path)
    del expected_progress["format"]  # a migration may raise it
    assert_preserved(json.loads((store_directory.parent / progress_path).read_bytes()), expected_progress)


def test_label_store_keeps_concepts_and_retrained_model(copy_fixture, read_fixture, assert_preserved):
    store_directory = copy_fixture("label-store")
    input_path, labels_path = store_directory / "input.jsonl", store_directory / "labels.jsonl"

    with start_label_server(input_path, "--out", labels_path) as get_json:
        card = get_json("/info")["card"]

    stored_card = read_fixture("label-store/labels.labelling/model-1/card.json")
    assert card["fingerprint"] == stored_card["fingerprint"]
    progress = json.loads((store_directory / "labels.labelling" / "progress.json").read_bytes())
    stored_progress = read_fixture("label-store/labels.labelling/progress.json")
    assert_preserved(progress["concepts"], stored_progress["concepts"])
