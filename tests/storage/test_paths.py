import os
from pathlib import Path

import pytest

from turnsense.errors import InputError
from turnsense.storage.paths import protect_inputs

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links")


@pytest.fixture(autouse=True)
def create_linked_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("data", "archive", "parts"):
        Path(name).mkdir()
    for name in ("data/a.csv", "external.csv", "parts/b.csv"):
        Path(name).touch()
    Path("data/linked.csv").symlink_to(tmp_path / "external.csv")
    Path("data/part.csv").symlink_to(tmp_path / "parts/b.csv")
    Path("data/archive").symlink_to(tmp_path / "archive")
    Path("data/cycle").symlink_to(tmp_path / "data")
    Path("symlink").symlink_to(tmp_path / "data/a.csv")
    Path("hardlink").hardlink_to("data/a.csv")


@pytest.mark.parametrize(
    ("output", "input_path"),
    [
        ("data/a.csv", "data/a.csv"),
        ("data/../data/a.csv", "data/a.csv"),
        ("symlink", "data/a.csv"),
        ("hardlink", "data/a.csv"),
        ("hardlink", "data"),
        ("data/new/out.jsonl", "data"),
        ("data", "data/a.csv"),
        ("external.csv", "data"),
        ("archive/out.jsonl", "data"),
        ("parts", "data"),
    ],
)
def test_output_that_overlaps_input_is_refused(output, input_path):
    protect_inputs("data-out.jsonl", [input_path, "-", None])
    with pytest.raises(InputError, match="never written over"):
        protect_inputs(output, [input_path])


@pytest.mark.parametrize("output", ["data/a.csv", "hardlink"])
def test_output_that_is_redirected_to_stdin_is_refused(monkeypatch, output):
    with Path("data/a.csv").open() as file:
        monkeypatch.setattr("sys.stdin", file)
        protect_inputs("external.csv", ["-"])
        with pytest.raises(InputError, match="file on standard input"):
            protect_inputs(output, ["-"])


@pytest.mark.parametrize("output", ["-", None])
@pytest.mark.parametrize("input_path", ["data/a.csv", "symlink", "-"])
def test_stdout_that_is_redirected_to_input_is_refused(monkeypatch, output, input_path):
    with Path("data/a.csv").open("a") as stdout, Path("data/a.csv").open() as stdin:
        monkeypatch.setattr("sys.stdout", stdout)
        monkeypatch.setattr("sys.stdin", stdin)
        protect_inputs(output, ["external.csv"])
        with pytest.raises(InputError, match="Standard output is the"):
            protect_inputs(output, [input_path])


def test_device_may_be_both_input_and_output():
    assert protect_inputs(os.devnull, [os.devnull]) is None
