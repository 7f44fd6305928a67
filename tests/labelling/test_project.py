import os

import pytest

from turnsense import Dialogue, InputError, ModelError, Turn
from turnsense.labelling import annotation_queue, pool
from turnsense.labelling.labels import compute_dialogue_key
from turnsense.labelling.project import AnnotationProject


def list_ids(project, name):
    return [entry.id for entry in project.list_entries(name, 100)]


def list_ranked_ids(project, wait_until):
    wait_until(lambda: not project.get_overview().choosing)
    return list_ids(project, "todo")


def test_restart_resumes_progress(open_project, calls, set_intent):
    project = open_project()
    set_intent(project, calls[0])
    project.close_dialogues([compute_dialogue_key(calls[0])])
    project.close_dialogues([compute_dialogue_key(calls[1])])
    set_intent(project, calls[7])

    project = open_project(calls[::-1])

    assert (list_ids(project, "labelled"), list_ids(project, "skipped")) == (["call-10"], ["call-11"])
    assert list_ids(project, "todo")[0] == "call-17"
    assert project.get_overview().counts == {"todo": 8, "labelled": 1, "skipped": 1, "review": 0}


def test_uncertain_dialogue_is_ranked_first(calls, label_path, sample_model, wait_until):
    unusual = Dialogue([Turn("my parrot has eaten the warranty for the dishwasher", "user")], "unusual")
    ranked_ids = list_ranked_ids(
        AnnotationProject([*calls, unusual], label_path, model=sample_model), wait_until
    )
    assert (ranked_ids[0], len(ranked_ids)) == ("unusual", 11)


def test_earlier_training_data_is_ranked_last(calls, label_path, sample_model, wait_until):
    ranked_ids = list_ranked_ids(
        AnnotationProject(calls, label_path, model=sample_model, earlier=calls[:8]), wait_until
    )
    assert (set(ranked_ids[:2]), len(ranked_ids)) == ({"call-18", "call-19"}, 10)


def test_ranking_failure_falls_back_to_random_order(open_project, monkeypatch, wait_until):
    def raise_model_error(*_, **__):
        raise ModelError("The encoder cannot be fetched.")

    monkeypatch.setattr(annotation_queue, "suggest", raise_model_error)
    project = open_project()
    assert len(list_ranked_ids(project, wait_until)) == 10
    assert project.get_overview().notes == ["The order is random. The encoder cannot be fetched."]


def test_large_input_is_sampled_and_restart_adds_more(open_project, monkeypatch):
    monkeypatch.setattr(pool, "MAX_POOL_TURN_COUNT", 8)
    project = open_project()
    first = project.list_entries("todo", 100)
    assert len(first) == 4
    assert "random sample" in project.get_overview().notes[0]
    for entry in first:
        project.close_dialogues([entry.key])

    second = list_ids(open_project(), "todo")

    assert len(second) == 4
    assert not {entry.id for entry in first}.intersection(second)


def test_foreign_label_file_is_rejected(open_project, label_path):
    label_path.write_text(content := '{"messages": [{"role": "user", "content": "hello"}]}\n')
    with pytest.raises(InputError, match="Pass it as an input"):
        open_project()
    assert [path.read_text() for path in label_path.parent.iterdir()] == [content]


def test_newer_format_is_rejected(open_project, label_path):
    open_project()
    (label_path.with_suffix(".labelling") / "progress.json").write_text('{"format": 2, "stages": []}')
    with pytest.raises(InputError, match="has format 2; this release reads 1"):
        open_project()


def test_label_file_must_be_json_lines(calls, tmp_path):
    with pytest.raises(InputError, match=r"a \.jsonl file"):
        AnnotationProject(calls, tmp_path / "labels.csv")


def test_empty_input_is_rejected(open_project):
    with pytest.raises(InputError, match="no conversations"):
        open_project([Dialogue([])])


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_label_file_and_work_directory_are_owner_only(open_project, calls, set_intent, label_path):
    set_intent(open_project(), calls[0])
    paths = [
        label_path,
        work_directory := label_path.with_suffix(".labelling"),
        work_directory / "progress.json",
    ]
    assert [path.stat().st_mode & 0o077 for path in paths] == [0, 0, 0]
