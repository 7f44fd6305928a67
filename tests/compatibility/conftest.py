"""Access to the files that each release wrote. README.md describes them."""

import json
import runpy
import shutil
import signal
import sys
from pathlib import Path

import pytest

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures"
SNAPSHOT_DIRECTORY = Path(__file__).parent / "snapshots" / "v1"
SCORE_TOLERANCE = 0.05  # int8 kernels differ between processors


@pytest.fixture
def version():
    """The directory in `fixtures/`. A test selects another by parametrising `version`."""
    return "v1"


@pytest.fixture
def copy_fixture(version, tmp_path):
    """Return a function that copies a file or directory to `tmp_path`, since opening it may write to it."""

    def copy_path(relative_path):
        source, destination = FIXTURE_DIRECTORY / version / relative_path, tmp_path / relative_path
        destination.parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, destination)
        return destination

    return copy_path


@pytest.fixture
def read_fixture(version):
    """Return a function that decodes a JSON file, or a JSON Lines file into a list."""

    def read_json(relative_path):
        text = (FIXTURE_DIRECTORY / version / relative_path).read_text("utf-8")
        if relative_path.endswith(".jsonl"):
            return [json.loads(line) for line in text.splitlines()]
        return json.loads(text)

    return read_json


@pytest.fixture
def read_snapshot():
    return lambda name: json.loads((SNAPSHOT_DIRECTORY / f"{name}.json").read_text("utf-8"))


@pytest.fixture
def run_command(monkeypatch, capsys):
    """Return a function that runs `python -m turnsense` in this process and returns its standard output."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run_module(*arguments):
        monkeypatch.setattr(sys, "argv", ["turnsense", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            runpy.run_module("turnsense", run_name="__main__")
        output = capsys.readouterr()
        assert not exit_info.value.code, output.err
        return output.out

    return run_module


@pytest.fixture
def assert_preserved():
    """Return a function that checks stored data: `actual` may have more keys, and no other difference."""
    return lambda actual, expected: _assert_subset(actual, expected, "$", tolerance=0)


@pytest.fixture
def assert_predicted():
    """Like `assert_preserved`, but confidences and scores may differ by `SCORE_TOLERANCE`."""
    return lambda actual, expected: _assert_subset(actual, expected, "$", SCORE_TOLERANCE)


def _assert_subset(actual, expected, path, tolerance):
    key = path.rpartition(".")[2]
    if tolerance and key in ("confidence", "intent_confidences", "score"):
        assert actual == pytest.approx(expected, abs=tolerance), path
    elif tolerance and key == "runners_up":
        # Intents with nearly equal confidences may change order.
        assert len(actual) == len(expected), path
        confidences = {item["intent"]: item["confidence"] for item in actual}
        for item in expected:
            _assert_subset(
                confidences.get(item["intent"], 0), item["confidence"], f"{path}.confidence", tolerance
            )
    elif isinstance(expected, dict) and key != "state":  # an additional state slot is a different label
        assert isinstance(actual, dict), path
        for name, value in expected.items():
            assert name in actual, f"{path}.{name} is missing"
            _assert_subset(actual[name], value, f"{path}.{name}", tolerance)
    elif isinstance(expected, list):
        assert isinstance(actual, list | tuple), path
        assert len(actual) == len(expected), path
        for index, value in enumerate(expected):
            _assert_subset(actual[index], value, f"{path}[{index}]", tolerance)
    else:
        assert actual == expected, path
