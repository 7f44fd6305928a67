"""The training and held-out sets of a round. Training is stubbed with a copy of a model."""

import shutil
from functools import partial

import pytest
from filelock import FileLock
from msgspec.structs import replace

import turnsense
from turnsense import Concept, Dialogue, InputError, Turn, TurnsenseError
from turnsense.labelling import rounds
from turnsense.labelling.changes import Change
from turnsense.labelling.progress import INITIAL_MODEL_NUMBER, Progress, Round, Scores
from turnsense.labelling.renames import Rename
from turnsense.storage.model_directory import WEIGHTS_FILE


@pytest.fixture
def retrain(monkeypatch, tiny_model):
    """Run a round in this process, and return the arguments of `train`."""
    train_arguments = {}

    def copy_model(data, output_directory, **options):
        train_arguments.update(options, ids=[dialogue.id for dialogue in data])
        shutil.copytree(tiny_model.path, output_directory)
        (output_directory / WEIGHTS_FILE).touch()

    def run_in_process(project):
        monkeypatch.setattr(project.retraining, "start", rounds.run_round)
        project.start_retraining()
        return train_arguments

    monkeypatch.setattr(rounds, "train", copy_model)
    return run_in_process


def get_accuracies(project):
    return {row.number: row.scores.get("intent_accuracy") for row in project.get_overview().models}


def test_all_models_are_scored_on_the_same_held_out_set(open_project, calls, set_intent, retrain, tiny_model):
    project = open_project(model=tiny_model)
    for call in calls[:4]:
        set_intent(project, call)
    assert retrain(project)["ids"] == ["call-10", "call-11", "call-13"]
    assert get_accuracies(project) == {INITIAL_MODEL_NUMBER: 100, 1: 100}

    project = open_project(model=tiny_model)
    for call in calls[4:]:
        set_intent(project, call, "lend_money")

    assert {call.id for call in calls}.difference(retrain(project)["ids"]) == {"call-12", "call-17"}
    assert get_accuracies(project) == {INITIAL_MODEL_NUMBER: 50, 1: 50, 2: 50}
    assert project.get_overview().scored_turns == 2


def test_earlier_data_is_added_without_held_out_duplicates(open_project, calls, set_intent, retrain):
    project = open_project()
    for call in calls[:3]:
        set_intent(project, call)
    earlier = [
        Dialogue([Turn("hello", intent="greet")], "old"),
        replace(calls[0], id="relabelled"),
        Dialogue([Turn(turn.text.upper(), intent="pay") for turn in calls[2].turns], "shouted"),
    ]
    assert retrain(open_project(earlier=earlier))["ids"] == ["call-10", "call-11", "old"]


def test_earlier_data_is_not_held_out(open_project, calls, set_intent, retrain):
    project = open_project(earlier=calls[2:3])
    for call in calls[:4]:
        set_intent(project, call)
    assert retrain(project)["ids"] == ["call-10", "call-11", "call-12"]


@pytest.mark.parametrize(("with_model", "held_out"), [(False, 4), (True, 0)])
def test_input_labels_are_held_out_only_without_initial_model(
    open_project, retrain, sample, tiny_model, with_model, held_out
):
    project = open_project(sample[:20], model=tiny_model if with_model else None)
    assert len(retrain(project)["ids"]) == 20 - held_out
    assert project.get_overview().scored_dialogues == held_out


def test_model_passed_after_hold_out_is_not_scored(open_project, calls, set_intent, retrain, tiny_model):
    project = open_project()
    for call in calls[:3]:
        set_intent(project, call)
    project = open_project(model=tiny_model)
    retrain(project)
    assert get_accuracies(project) == {INITIAL_MODEL_NUMBER: None, 1: 100}


def test_retraining_keeps_concepts_after_restart(
    open_project, calls, set_intent, retrain, tiny_findings_model
):
    extra_concept = Concept("hiccups", ("hiccoughs",))
    set_intent(open_project(model=tiny_findings_model, concepts=[extra_concept]), calls[0])
    assert retrain(open_project())["concepts"] == [*tiny_findings_model.card.concepts, extra_concept]


def test_model_selection_propagates_to_other_projects(open_project, calls, set_intent, retrain, tiny_model):
    project, other_project, activated_models = (
        open_project(model=tiny_model),
        open_project(model=tiny_model),
        [],
    )
    other_project.models.on_change = activated_models.append
    set_intent(project, calls[0])
    retrain(project)
    assert other_project.get_active_model() is tiny_model

    project.activate_model(1)

    assert (
        activated_models == []
        and other_project.get_active_model().path.name == "model-1"
        and activated_models == [other_project.get_active_model()]
    )
    with pytest.raises(InputError, match="no model of round 7"):
        project.activate_model(7)


@pytest.mark.parametrize(
    ("active_score", "new_score", "has_initial_model", "expected_number"),
    [
        (90, 60, True, INITIAL_MODEL_NUMBER),
        (60, 90, True, 1),
        (None, None, True, INITIAL_MODEL_NUMBER),
        (None, None, False, 1),
    ],
)
def test_new_model_is_activated_only_if_not_worse(
    active_score, new_score, has_initial_model, expected_number
):
    scores = {
        number: {"slot_f1": score}
        for number, score in ((INITIAL_MODEL_NUMBER, active_score), (1, new_score))
        if score
    }
    rounds.record_round(progress := Progress(), Round(1, 10), Scores(models=scores), has_initial_model)
    assert progress.active_model_number == expected_number


def test_old_models_are_deleted_except_the_active_one():
    progress = Progress(rounds=[Round(number, 10) for number in range(1, 6)], active_model_number=1)
    scores = Scores(models={1: {"slot_f1": 90}, 6: {"slot_f1": 80}})
    assert rounds.record_round(progress, Round(6, 10), scores, has_initial_model=False) == [2]
    assert [round.number for round in progress.rounds] == [1, 3, 4, 5, 6]


def test_retraining_requires_labels(open_project):
    with pytest.raises(InputError, match="Confirm some labels first"):
        open_project().start_retraining()


def test_concurrent_retraining_error_is_reported(open_project, calls, set_intent, label_path, wait_until):
    project = open_project()
    set_intent(project, calls[0])
    with FileLock(label_path.with_suffix(".labelling") / "training.lock"):
        project.start_retraining()
        with pytest.raises(TurnsenseError, match="already"):
            project.start_retraining()
        wait_until(lambda: not project.retraining.status.running)
    assert (
        project.get_overview().training.error == "Another process is retraining on these labels. Wait for it."
    )


def test_stopped_round_leaves_no_model_and_no_error(open_project, calls, set_intent):
    project = open_project()
    set_intent(project, calls[0])
    project.start_retraining()
    project.retraining.stop()
    overview = project.get_overview()
    assert (overview.training.running, overview.training.error, overview.models) == (False, None, [])


def test_training_continues_only_while_labels_are_added(
    open_project, calls, set_intent, edit_dialogue, retrain
):
    project = open_project()
    set_intent(project, calls[0])
    assert retrain(project)["base_model"] is None
    set_intent(project, calls[1])
    edit_dialogue(project, calls[0], Change(0, "slots", after=[]))
    assert retrain(project)["base_model"].name == "model-1"
    edit_dialogue(project, calls[0], Change(0, "intent", "send_money", "lend"))
    assert retrain(project)["base_model"] is None


@pytest.mark.parametrize(
    ("has_weights", "change", "is_continued"),
    [(True, None, True), (False, None, False), (True, "correction", False), (True, "rename", False)],
)
def test_initial_model_is_continued_if_it_has_weights_and_its_labels_are_unchanged(
    open_project,
    calls,
    set_intent,
    edit_dialogue,
    retrain,
    tiny_model,
    tmp_path,
    has_weights,
    change,
    is_continued,
):
    model_directory = shutil.copytree(tiny_model.path, tmp_path / "initial")
    if has_weights:
        (model_directory / WEIGHTS_FILE).touch()
    labelled = Dialogue([Turn("hello", intent="greet")])
    project = open_project([labelled, *calls], model=turnsense.load(model_directory))
    set_intent(project, calls[0])
    if change == "correction":
        edit_dialogue(project, labelled, Change(0, "intent", "greet", "ask"))
    elif change == "rename":
        project.rename_label(Rename("intent", "check_balance", "balance"))
    assert retrain(project)["base_model"] == (model_directory if is_continued else None)


def test_second_round_trains_a_real_model_further(
    open_project, calls, set_intent, tiny_encoder, short_config, monkeypatch
):
    monkeypatch.setattr(rounds, "train", partial(turnsense.train, config=short_config, progress=False))
    project = open_project(encoder=str(tiny_encoder))
    monkeypatch.setattr(project.retraining, "start", rounds.run_round)
    set_intent(project, calls[0])
    project.start_retraining()
    first_card = project.get_active_model().card
    set_intent(project, calls[1], "lend")
    project.start_retraining()
    card = project.get_active_model().card
    assert (card.base_model, sorted(card.intents)) == (first_card.fingerprint, ["lend", "send_money"])
