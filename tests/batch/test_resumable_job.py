import json
import os
import shutil
import stat
from pathlib import Path

import pytest

import turnsense
from turnsense import Dialogue, InputError, Turn
from turnsense.batch.resumable_job import ResumableTaggingJob
from turnsense.dialogue import to_dict
from turnsense.formats.reader import find_input_files
from turnsense.storage.manifest import MANIFEST_NAME, verify_parts_directory


def get_part_inodes(directory="tagged"):
    return {path.name: path.stat().st_ino for path in Path(directory).glob("part-*")}


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
def test_parts_equal_single_process_output(run_tag, read_dicts, expected_output, format):
    run_tag("calls.jsonl", "--out", "tagged/", "--to", format)
    assert len(get_part_inodes()) > 2
    assert {Path(name).suffix for name in get_part_inodes()} == {f".{format}"}
    assert read_dicts("tagged") == expected_output


def test_rerun_tags_only_missing_or_changed_shards(run_tag, read_dicts, expected_output, dialogues):
    run_tag("calls.jsonl", "--out", "tagged/")
    first_parts = get_part_inodes()
    Path("tagged", min(first_parts)).unlink()
    Path("tagged", f".{min(first_parts)[:40]}.0123.part").touch()
    turnsense.write([*dialogues[:-1], dialogues[0]], "calls.jsonl")
    assert f"kept {len(first_parts) - 2} from" in run_tag("calls.jsonl", "--out", "tagged").stderr
    assert read_dicts("tagged") == [*expected_output[:-1], expected_output[0]]
    assert all(get_part_inodes()[name] == first_parts[name] for name in sorted(first_parts)[1:-1])
    assert not list(Path("tagged").glob(".*"))
    turnsense.write(dialogues[:1], "calls.jsonl")
    run_tag("calls.jsonl", "--out", "tagged")
    assert read_dicts("tagged") == expected_output[:1]


def test_parts_of_other_model_or_options_are_replaced(run_tag, tiny_model):
    model = shutil.copytree(tiny_model.path, Path("model"))
    run_tag("calls.jsonl", "--out", "tagged/")
    first_parts = get_part_inodes()
    assert "Tagged 0 turns" in run_tag("calls.jsonl", "--out", "tagged", model=model).stderr
    with (model / "schema.json").open("a") as schema:
        schema.write("\n")
    run_tag("calls.jsonl", "--out", "tagged", model=model)
    second_parts = get_part_inodes()
    run_tag("calls.jsonl", "--out", "tagged", "--now", "2026-03-14", model=model)
    assert (
        len(first_parts)
        == len(second_parts)
        == len(get_part_inodes())
        == len(first_parts | second_parts | get_part_inodes()) / 3
    )


def test_model_settings_are_applied_and_invalidate_parts(run_tag, read_dicts):
    turnsense.write([Dialogue([Turn("Send 20 dollars to Omar", "user")])], "calls.jsonl")
    run_tag("calls.jsonl", "--out", "tagged/")
    run_tag("calls.jsonl", "--out", "tagged/", "--threshold", "1", "--entities", "money")
    ((turn,),) = (dialogue["turns"] for dialogue in read_dicts("tagged"))
    assert (turn["intent"], [entity["text"] for entity in turn["entities"]]) == (None, ["20 dollars"])


def test_unfinished_directory_is_unreadable_until_rerun_finishes(run_tag, read_dicts, expected_output):
    with Path("calls.jsonl").open("a") as file:
        file.write("{broken\n")
    assert "calls.jsonl, line 13" in run_tag("calls.jsonl", "--out", "tagged/", exit_code=1).stderr
    with pytest.raises(InputError, match="unfinished"):
        read_dicts("tagged")
    finished_count = len(get_part_inodes())
    assert f"kept {finished_count} from" in run_tag("calls.jsonl", "--out", "tagged", "--skip-bad").stderr
    assert read_dicts("tagged") == expected_output


def test_run_that_fails_before_first_part_changes_nothing(run_tag, read_dicts, expected_output):
    Path("bad.jsonl").write_text("{broken\n")
    run_tag("bad.jsonl", "--out", "tagged/", exit_code=1)
    assert not Path("tagged").exists()
    run_tag("calls.jsonl", "--out", "tagged/")
    run_tag("bad.jsonl", "--out", "tagged", "--now", "2026-03-14", exit_code=1)
    assert read_dicts("tagged") == expected_output


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [("notes.txt", "mine", "holds other files"), ("_turnsense.json", '{"format": 2}', "later release")],
)
def test_unrelated_or_later_format_directory_is_refused(run_tag, name, text, message):
    Path("tagged").mkdir()
    Path("tagged", name).write_text(text)
    assert message in run_tag("calls.jsonl", "--out", "tagged", exit_code=1).stderr
    assert [(path.name, path.read_text()) for path in Path("tagged").iterdir()] == [(name, text)]


def test_unsupported_part_format_is_refused(run_tag):
    assert "jsonl or parquet" in run_tag("calls.jsonl", "--out", "tagged/", "--to", "csv", exit_code=1).stderr


def read_files(directory="tagged"):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


def create_dialogues(topic, count=12):
    """The ids and the greeting are the same for every `topic`."""
    return [
        Dialogue([Turn("Hello"), *(Turn(f"{topic} {index} {position}") for position in range(4))], index)
        for index in range(count)
    ]


def downgrade_manifest():
    Path("tagged", MANIFEST_NAME).write_text(json.dumps({"format": 1}))


@pytest.mark.parametrize("is_legacy", [False, True])
@pytest.mark.parametrize("name", ["calls.jsonl", "other.jsonl", "-"])
@pytest.mark.parametrize("dialogue_count", [0, 12])
def test_other_or_empty_input_never_replaces_parts(run_tag, name, dialogue_count, is_legacy):
    turnsense.write(create_dialogues("refund"), "calls.jsonl")
    run_tag("calls.jsonl", "--out", "tagged/")
    if is_legacy:
        downgrade_manifest()
    previous_files = read_files()
    content = "".join(
        json.dumps(to_dict(item)) + "\n" for item in create_dialogues("booking", dialogue_count)
    )
    Path("calls.jsonl" if name == "-" else name).write_text(content)
    assert "would be lost" in run_tag(name, "--out", "tagged/", stdin=content, exit_code=1).stderr
    assert read_files() == previous_files


def test_input_files_may_be_added_or_moved_but_not_dropped(run_tag, read_dicts):
    turnsense.write(create_dialogues("refund"), "earlier.jsonl")
    turnsense.write(create_dialogues("booking", 1), "later.jsonl")
    run_tag("calls.jsonl", "--out", "tagged/")
    run_tag("earlier.jsonl", "calls.jsonl", "later.jsonl", "--out", "tagged/")
    run_tag("earlier.jsonl", "calls.jsonl", "--out", "tagged/", exit_code=1)
    Path("calls.jsonl").rename("moved.jsonl")
    assert (
        "Tagged 0 turns" in run_tag("earlier.jsonl", "moved.jsonl", "later.jsonl", "--out", "tagged/").stderr
    )
    assert len(read_dicts("tagged")) == 25


def test_piped_input_resumes(run_tag):
    content = Path("calls.jsonl").read_text()
    run_tag("-", "--out", "tagged/", stdin=content)
    assert "Tagged 0 turns" in run_tag("-", "--out", "tagged/", stdin=content).stderr


def test_second_writer_is_refused_and_first_finishes(run_tag, tiny_model, read_dicts, expected_output):
    errors = []

    def start_second_writer(progress):
        errors.append(run_tag("calls.jsonl", "--out", "tagged/", exit_code=1).stderr)

    job = ResumableTaggingJob(tiny_model, report_progress=start_second_writer)
    job.write_directory(find_input_files("calls.jsonl"), Path("tagged"))
    assert "Another run is writing" in errors[0]
    assert read_dicts("tagged") == expected_output


def truncate_part(path):
    path.write_bytes(b"")


def change_byte(path):
    path.write_bytes(path.read_bytes().replace(b"e", b"a", 1))


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
@pytest.mark.parametrize(
    ("damage_part", "is_legacy"),
    [
        (truncate_part, False),
        (change_byte, False),
        (Path.unlink, False),
        (truncate_part, True),
        (Path.unlink, True),
    ],
)
def test_damaged_part_is_detected_and_tagged_again(
    run_tag, read_dicts, expected_output, damage_part, is_legacy, format
):
    arguments = "calls.jsonl", "--out", "tagged/", "--to", format
    run_tag(*arguments)
    if is_legacy:
        downgrade_manifest()
    verify_parts_directory(Path("tagged"))
    damage_part(Path("tagged", min(get_part_inodes())))
    with pytest.raises(InputError, match=r"missing|damaged"):
        verify_parts_directory(Path("tagged"))
    assert (" in 1 shard," in run_tag(*arguments).stderr) != is_legacy
    assert read_dicts("tagged") == expected_output


def test_part_copied_from_another_run_is_reported_and_kept(run_tag):
    turnsense.write(create_dialogues("refund", 1), "other.jsonl")
    run_tag("other.jsonl", "--out", "other/")
    run_tag("calls.jsonl", "--out", "tagged/")
    copied_path = Path(shutil.copy(next(Path("other").glob("part-*")), "tagged"))
    with pytest.raises(InputError, match="from another run"):
        verify_parts_directory(Path("tagged"))
    run_tag("calls.jsonl", "--out", "tagged/", exit_code=1)
    assert copied_path.exists()


@pytest.mark.skipif(os.name != "posix", reason="needs permission bits")
def test_temporary_parts_are_private_and_deleted(run_tag, tiny_model, read_dicts, expected_output):
    modes = []
    job = ResumableTaggingJob(
        tiny_model, report_progress=lambda _: modes.append(Path("out.jsonl.parts").stat().st_mode)
    )
    job.write_file(find_input_files("calls.jsonl"), Path("out.jsonl"))
    assert stat.S_IMODE(modes[0]) == 0o700
    assert not Path("out.jsonl.parts").exists()
    assert read_dicts("out.jsonl") == expected_output


def test_dialogue_rows_are_equal_in_stream_parts_and_merged_file(run_tag, tiny_model, dialogues):
    arguments = "calls.jsonl", "--per", "dialogue"
    expected_rows = run_tag(*arguments).stdout_bytes
    assert [json.loads(line)["id"] for line in expected_rows.splitlines()] == [item.id for item in dialogues]
    run_tag("calls.jsonl", "--out", "tagged/")
    run_tag(*arguments, "--out", "tagged/")
    assert b"".join(Path("tagged", name).read_bytes() for name in sorted(get_part_inodes())) == expected_rows
    run_tag(*arguments, "--out", "expected.csv")
    job = ResumableTaggingJob(tiny_model, shard_turn_count=20, per_dialogue=True)
    job.write_file(find_input_files("calls.jsonl"), Path("merged.csv"))
    assert Path("merged.csv").read_bytes() == Path("expected.csv").read_bytes()
    assert "name a file" in run_tag(*arguments, "--out", "other/", "--to", "parquet", exit_code=1).stderr
    assert "rows are written as" in run_tag(*arguments, "--to", "label-studio", exit_code=2).stderr


def test_redaction_replaces_unredacted_parts_and_resumes(run_tag):
    turnsense.write([Dialogue([Turn("Write to zebra@example.com"), Turn("Done")], 1)], "calls.jsonl")
    run_tag("calls.jsonl", "--out", "tagged/")
    run_tag("calls.jsonl", "--out", "tagged/", "--redact")
    assert "Tagged 0 turns" in run_tag("calls.jsonl", "--out", "tagged/", "--redact").stderr
    output = b"".join(read_files().values())
    assert b"Write to [" in output
    assert b"zebra" not in output
    assert run_tag("calls.jsonl", "--redact").stdout_bytes in output
