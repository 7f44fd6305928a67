"""One retraining round. It runs as a subprocess that reads a `RetrainingJob` from standard input."""

import os
import shutil
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import mean

import msgspec
from filelock import FileLock, Timeout

from turnsense.dialogue import Dialogue
from turnsense.errors import TurnsenseError
from turnsense.evaluation import evaluate
from turnsense.labelling.base_model import (
    can_continue_training,
    compute_label_digests,
    read_label_digests,
    write_label_digests,
)
from turnsense.labelling.labels import compute_dialogue_key, has_labels, is_labelled, remove_confidences
from turnsense.labelling.progress import INITIAL_MODEL_NUMBER, Progress, Round, Scores
from turnsense.labelling.renames import apply_renames
from turnsense.labelling.store import LabelStore
from turnsense.labelling.suggestions import infer_missing_roles
from turnsense.models import train
from turnsense.runtime.model import Model
from turnsense.runtime.sampling import compute_fingerprint
from turnsense.tasks.classification.fields import get_card_fields

SCORE_NAMES = ("intent_accuracy", "intents_f1", "out_of_scope_recall", "slot_f1", "finding_f1")
_RETAINED_ROUND_COUNT = 4


class RetrainingJob(msgspec.Struct):
    label_path: str
    initial_model_directory: str | None  # only read
    active_model_directory: str | None  # infers the roles that are not labelled
    earlier_dialogues: list[Dialogue]
    encoder: str | None
    initial_label_digests: set[str] | None  # None if the initial model must not be continued


def run_round(job: RetrainingJob) -> None:
    store = LabelStore(job.label_path)
    try:
        with FileLock(store.work_directory / "training.lock", blocking=False):
            _train_and_score(job, store)
    except Timeout:
        raise TurnsenseError("Another process is retraining on these labels. Wait for it.") from None


def _train_and_score(job: RetrainingJob, store: LabelStore) -> None:
    with store.lock():
        progress = store.progress
    earlier_dialogues = [apply_renames(dialogue, progress.renames) for dialogue in job.earlier_dialogues]
    training_set, held_out_set = split_dialogues(store.dialogues, progress.held_out_keys, earlier_dialogues)
    number = max((round.number for round in progress.rounds), default=INITIAL_MODEL_NUMBER) + 1
    new_round = Round(number, _count_labelled_turns(training_set), len(progress.renames))
    label_digests, output_directory = compute_label_digests(training_set), store.get_model_directory(number)
    base_model = _select_base_model(job, store, progress, label_digests)
    encoder = None if base_model else job.encoder
    if job.active_model_directory:
        active_model = Model(job.active_model_directory)
        training_set = [infer_missing_roles(active_model, dialogue) for dialogue in training_set]
    train(training_set, output_directory, concepts=progress.concepts, encoder=encoder, base_model=base_model)
    write_label_digests(output_directory, label_digests)
    progress.rounds.append(new_round)
    scores = _score_models(job, store, progress, held_out_set)
    with store.lock():
        obsolete_numbers = record_round(store.progress, new_round, scores, bool(job.initial_model_directory))
        store.save_progress()
    for obsolete_number in obsolete_numbers:
        shutil.rmtree(store.get_model_directory(obsolete_number), ignore_errors=True)


def _select_base_model(
    job: RetrainingJob, store: LabelStore, progress: Progress, label_digests: set[str]
) -> Path | None:
    """Return the active model, or else the initial one, if labels were only added since it was trained."""
    directory = store.get_model_directory(progress.active_model_number)
    if not progress.get_later_renames(progress.active_model_number) and can_continue_training(
        directory, read_label_digests(directory), label_digests
    ):
        return directory
    # An initial model that may have seen the held-out dialogues would pass that advantage on.
    is_scorable = progress.initial_fingerprint == progress.scorable_fingerprint
    if job.initial_model_directory and is_scorable and not progress.get_later_renames(INITIAL_MODEL_NUMBER):
        directory = Path(job.initial_model_directory)
        if can_continue_training(directory, job.initial_label_digests, label_digests):
            return directory
    return None


def _score_models(
    job: RetrainingJob, store: LabelStore, progress: Progress, held_out_set: list[Dialogue]
) -> Scores:
    """Score the earlier models too, because the held-out set has grown since their rounds."""
    directories = {round.number: store.get_model_directory(round.number) for round in progress.rounds}
    models = {number: Model(directory) for number, directory in directories.items() if directory.is_dir()}
    if job.initial_model_directory:
        initial_model = Model(job.initial_model_directory)
        if initial_model.card.fingerprint == progress.scorable_fingerprint:
            models[INITIAL_MODEL_NUMBER] = initial_model
    scores = Scores(len(held_out_set), _count_labelled_turns(held_out_set))
    for number, model in models.items() if held_out_set else ():
        label_fields = [*get_card_fields(model.card, "dialogue"), *get_card_fields(model.card, "turn")]
        label_suffixes = tuple(f"{field}_accuracy" for field in label_fields)
        scores.models[number] = {
            name: score
            for name, score in evaluate(model, held_out_set).scores.items()
            if name in SCORE_NAMES or name.endswith(label_suffixes)
        }
    return scores


def split_dialogues(
    saved: Mapping[str, Dialogue], held_out_keys: Sequence[str], earlier_dialogues: Sequence[Dialogue]
) -> tuple[list[Dialogue], list[Dialogue]]:
    """Return the training set and the held-out set. The former has no duplicate of a held-out dialogue."""
    labelled = {key: remove_confidences(dialogue) for key, dialogue in saved.items() if is_labelled(dialogue)}
    held_out_set = [labelled[key] for key in held_out_keys if key in labelled]
    held_out_fingerprints = set(map(compute_fingerprint, held_out_set))
    candidates = [
        *labelled.values(),
        *(dialogue for dialogue in earlier_dialogues if compute_dialogue_key(dialogue) not in labelled),
    ]
    training_set = [
        dialogue for dialogue in candidates if compute_fingerprint(dialogue) not in held_out_fingerprints
    ]
    return training_set, held_out_set


def record_round(progress: Progress, new_round: Round, scores: Scores, has_initial_model: bool) -> list[int]:
    """Add `new_round` to `progress`, and return the numbers of the rounds whose models are now obsolete.

    Few labels can give a model far worse than the initial one, so the new model is activated only if its
    mean score is no lower than the active model's.
    """
    active_scores = scores.models.get(progress.active_model_number)
    if active_scores and (new_scores := scores.models.get(new_round.number)):
        should_activate = mean(new_scores.values()) >= mean(active_scores.values())
    else:
        should_activate = not (has_initial_model and progress.active_model_number == INITIAL_MODEL_NUMBER)
    if should_activate:
        progress.active_model_number = new_round.number
    rounds = [*progress.rounds, new_round]
    obsolete_numbers = [
        round.number
        for round in rounds[:-_RETAINED_ROUND_COUNT]
        if round.number != progress.active_model_number
    ]
    progress.rounds = [round for round in rounds if round.number not in obsolete_numbers]
    progress.scores = scores
    return obsolete_numbers


def _count_labelled_turns(dialogues: list[Dialogue]) -> int:
    return sum(has_labels(turn) for dialogue in dialogues for turn in dialogue.turns)


def _exit_when_closed(file_descriptor: int) -> None:
    os.read(file_descriptor, 1)
    os._exit(1)


if __name__ == "__main__":
    retraining_job = msgspec.json.decode(sys.stdin.buffer.readline(), type=RetrainingJob)
    # The pipe closes however the server exits, so this process is never orphaned.
    threading.Thread(target=_exit_when_closed, args=(os.dup(0),), daemon=True).start()
    # On Windows, loading a library while another thread reads standard input can deadlock.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    try:
        run_round(retraining_job)
    except (TurnsenseError, OSError) as error:
        sys.exit(" ".join(str(error).split()))
