from pathlib import Path

import pytest

import turnsense
from turnsense import InputError


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.parquet"])
def test_file_in_bucket_round_trips(get_s3_uri, dialogues, name):
    turnsense.write(dialogues, get_s3_uri(name))
    assert list(turnsense.read(get_s3_uri(name))) == list(turnsense.read(Path(get_s3_uri("")))) == dialogues


def test_failed_write_keeps_previous_file(get_s3_uri, dialogues):
    def yield_then_fail():
        yield dialogues[0]
        raise InputError("bad line")

    turnsense.write(dialogues, get_s3_uri("a.jsonl"))
    with pytest.raises(InputError, match="bad line"):
        turnsense.write(yield_then_fail(), get_s3_uri("a.jsonl"))
    assert list(turnsense.read(get_s3_uri(""))) == dialogues


def test_error_names_file_without_credentials(get_s3_uri):
    with pytest.raises(InputError, match=r"^s3://calls/\w+/absent.jsonl: There is no"):
        turnsense.read(get_s3_uri("absent.jsonl").replace("//", "//dummy:secret@"))


@pytest.mark.parametrize("out", ["in/a.jsonl", "in/tagged/", ""])
def test_output_that_overlaps_input_in_bucket_is_refused(run_tag, get_s3_uri, dialogues, out):
    turnsense.write(dialogues, get_s3_uri("in/a.jsonl"))
    assert "never written over" in run_tag(get_s3_uri("in"), "--out", get_s3_uri(out), exit_code=1).stderr


def test_file_uri_of_input_is_refused_as_output(run_tag):
    assert (
        "never written over"
        in run_tag("calls.jsonl", "--out", Path("calls.jsonl").resolve().as_uri(), exit_code=1).stderr
    )
