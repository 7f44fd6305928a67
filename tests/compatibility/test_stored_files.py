"""Tagged files and directories of parts of each release."""

import pytest

import turnsense
from turnsense.dialogue import to_dict


@pytest.mark.parametrize(
    ("version", "name", "expected_name"),
    [
        ("v1", "tagged.jsonl", "tagged.jsonl"),
        ("v1", "tagged.csv", "tagged.csv.expected.jsonl"),
        ("v1", "tagged.parquet", "tagged.parquet.expected.jsonl"),
        ("v1", "parts-jsonl", "parts-jsonl.expected.jsonl"),
        ("v1", "parts-parquet", "parts-parquet.expected.jsonl"),
        *(("v2", f"tagged.{suffix}", "tagged.jsonl") for suffix in ("jsonl", "csv", "parquet")),
    ],
)
def test_read_returns_stored_dialogues(name, expected_name, copy_fixture, read_fixture, assert_preserved):
    dialogues = [to_dict(dialogue) for dialogue in turnsense.read(copy_fixture(f"files/{name}"))]

    assert_preserved(dialogues, read_fixture(f"files/{expected_name}"))


@pytest.mark.parametrize("part_format", ["jsonl", "parquet"])
def test_tag_reruns_into_stored_parts_directory(part_format, copy_fixture, read_fixture, run_command):
    model_directory, input_path = copy_fixture("models/rule-state"), copy_fixture("files/input.jsonl")
    parts_directory = copy_fixture(f"files/parts-{part_format}")
    options = ["--out", parts_directory, "--to", part_format, "--shard-turns", 6, "--workers", 1]

    run_command("tag", model_directory, input_path, *options)

    expected_ids = [data["id"] for data in read_fixture(f"files/parts-{part_format}.expected.jsonl")]
    assert [dialogue.id for dialogue in turnsense.read(parts_directory)] == expected_ids
