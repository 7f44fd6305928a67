import operator
import os
import shutil
import signal
from multiprocessing import active_children
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import turnsense
from turnsense import Dialogue, InputError, Turn, TurnsenseError
from turnsense.batch import Job, Workers, run, shards, tagging
from turnsense.dialogue import to_dict
from turnsense.logs import logger

# Workers cannot import a test module, so these jobs are built from the standard library's functions.
CONCATENATION_JOB = Job(Path("directory"), str, operator.add)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 9), max_size=20), st.integers(1, 12))
def test_shards_hold_whole_dialogues_in_order(lengths, turns):
    dialogues = [Dialogue([Turn("hello")] * length, index) for index, length in enumerate(lengths)]
    shard_list = list(shards(dialogues, turns))
    assert [dialogue for shard in shard_list for dialogue in shard] == dialogues
    assert all(sum(len(dialogue.turns) for dialogue in shard[:-1]) < turns for shard in shard_list)


def test_small_input_starts_no_process():
    unpicklable_job = Job(Path(), lambda directory: None, lambda _, shard: (shard, os.getpid()))
    assert list(run(unpicklable_job, "ab", Workers(8))) == [("a", os.getpid()), ("b", os.getpid())]


def test_results_are_ordered_with_bounded_read_ahead_and_workers_exit_on_close():
    indices = iter(range(1000))
    results = run(CONCATENATION_JOB, map(str, indices), Workers(2))
    assert [next(results) for _ in range(30)] == [f"directory{index}" for index in range(30)]
    assert len(active_children()) == 2
    results.close()
    assert next(indices) < 40
    assert not active_children()


def test_warning_from_several_workers_is_logged_once(caplog):
    job = Job(Path("Unclear: %s"), str, logger.warning)
    assert list(run(job, "aabaa", Workers(2))) == [None] * 5
    assert caplog.messages == ["Unclear: a", "Unclear: b"]


def test_workers_receive_model_settings_and_only_tagging_files(tiny_model, dialogues, tmp_path, monkeypatch):
    model_directory = shutil.copytree(tiny_model.path, tmp_path / "model")
    (model_directory / "notes.txt").write_text("private")
    model = turnsense.load(model_directory, threshold=1)
    assert tagging.create_model_job(model, max).read_files().keys() == {
        path.name for path in tiny_model.path.iterdir()
    }
    monkeypatch.setattr(tagging, "shards", lambda dialogues: shards(dialogues, 1))
    assert (
        list(tagging.tag(model, dialogues, Workers(2)))
        == list(model.tag(dialogues))
        != list(tiny_model.tag(dialogues))
    )


def test_killed_worker_raises_error_with_remedy():
    results = run(CONCATENATION_JOB, map(str, range(1000)), Workers(2))
    next(results)
    os.kill(active_children()[0].pid, signal.SIGTERM)
    with pytest.raises(TurnsenseError, match="--workers"):
        list(results)
    assert not active_children()


def test_worker_processes_match_single_process_results_and_errors(
    tiny_model, dialogues, expected_output, monkeypatch
):
    monkeypatch.setattr(tagging, "shards", lambda dialogues: shards(dialogues, 1))
    tagged = tagging.tag(tiny_model, [*dialogues, Dialogue([Turn("a" * 400_000)])], Workers(2))
    assert [to_dict(next(tagged)) for _ in dialogues] == expected_output
    with pytest.raises(InputError, match="400,000 characters"):
        next(tagged)
