"""Tag labelled dialogues with a model, or with the models of a cross-validation, and score the result."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, tee
from pathlib import Path
from random import Random
from typing import Protocol

from msgspec.structs import replace

from turnsense.dialogue import LLM_MODEL_KEY, Dialogue, reject_predictions, require_dialogues, to_dict
from turnsense.errors import InputError
from turnsense.evaluation.comparison import ComparisonCounter
from turnsense.evaluation.disagreements import (
    DISAGREEMENT_KEY,
    PREDICTED_KEY,
    describe_disagreement,
    remove_disagreements,
)
from turnsense.evaluation.scoring import Evaluation, Scorer, remove_labels
from turnsense.registry import get_tasks
from turnsense.storage.training_digests import compute_dialogue_digest, read_digests
from turnsense.tasks.columns import get_columns

ErrorHandler = Callable[[Dialogue], object]


class Tagger(Protocol):
    def tag(
        self, dialogues: Iterable[Dialogue], *, speakers: Mapping[str, str] | None = None
    ) -> Iterable[Dialogue]: ...


def evaluate(
    model: Tagger,
    dialogues: Iterable[Dialogue],
    *,
    speakers: Mapping[str, str] | None = None,
    trust_predictions: bool = False,
    compare: Tagger | None = None,
    on_error: ErrorHandler | None = None,
) -> Evaluation:
    """Tag `dialogues` and compare the result with their labels, which `model` never sees.

    Labels that a model predicted are refused, unless `trust_predictions` is true. `compare` is a second
    model. `on_error` receives each dialogue that has an error, with `predicted` on its wrong turns.
    """
    taggers = [model, compare] if compare else [model]
    checked = require_dialogues(dialogues) if trust_predictions else reject_predictions(dialogues)
    expected, *copies = tee(checked, 1 + len(taggers))
    predictions = [
        tagger.tag(map(remove_labels, copy), speakers=speakers)
        for tagger, copy in zip(taggers, copies, strict=True)
    ]
    path: Path | None = getattr(model, "path", None)
    return _score_rows(
        zip(expected, *predictions, strict=True), read_digests(path) if path else None, on_error
    )


def cross_validate(
    train_model: Callable[[list[Dialogue]], Tagger],
    dialogues: Sequence[Dialogue],
    fold_count: int,
    *,
    speakers: Mapping[str, str] | None = None,
    on_error: ErrorHandler | None = None,
) -> Evaluation:
    """Score each of `fold_count` folds with a model that `train_model` trains on the others."""
    folds = _assign_folds(dialogues, fold_count)

    def tag_fold(fold: int) -> Iterator[tuple[Dialogue, ...]]:
        held_out = [dialogue for dialogue, index in zip(dialogues, folds, strict=True) if index == fold]
        model = train_model(
            [dialogue for dialogue, index in zip(dialogues, folds, strict=True) if index != fold]
        )
        return zip(held_out, model.tag(map(remove_labels, held_out), speakers=speakers), strict=True)

    return _score_rows(chain.from_iterable(map(tag_fold, range(fold_count))), None, on_error)


def _assign_folds(dialogues: Sequence[Dialogue], fold_count: int) -> list[int | None]:
    """Stratify by labels, and keep duplicates in one fold. A dialogue without turns is in no fold."""
    duplicates = defaultdict(list)
    for index, dialogue in enumerate(dialogues):
        if dialogue.turns:
            duplicates[compute_dialogue_digest(dialogue)].append(index)
    if not 2 <= fold_count <= len(duplicates):
        raise InputError(
            f"Expected from 2 to {len(duplicates):,} folds (the distinct dialogues), not {fold_count}."
        )
    groups = Random(0).sample(list(duplicates.values()), len(duplicates))
    groups.sort(
        key=lambda group: [sorted(task.get_dialogue_labels(dialogues[group[0]])) for task in get_tasks()]
    )
    folds = {index: rank % fold_count for rank, group in enumerate(groups) for index in group}
    return [folds.get(index) for index in range(len(dialogues))]


def _score_rows(
    rows: Iterable[tuple[Dialogue, ...]], training_digests: set[bytes] | None, on_error: ErrorHandler | None
) -> Evaluation:
    """Each of `rows` is the expected dialogue, the prediction and, optionally, a second model's."""
    scorer, other_scorer, comparison, overlap_count = Scorer(), Scorer(), None, 0
    llm_counts: Counter[str] = Counter()
    for expected, predicted, *others in rows:
        if llm_name := expected.extra.get(LLM_MODEL_KEY):
            llm_counts[str(llm_name)] += 1
        error_indices = scorer.update_counts(expected, predicted)
        if training_digests and expected.turns:
            overlap_count += compute_dialogue_digest(expected) in training_digests
        if error_indices and on_error:
            on_error(_attach_predictions(expected, predicted, error_indices))
        for other in others:
            comparison = comparison or ComparisonCounter()
            other_indices = other_scorer.update_counts(expected, other)
            comparison.update_counts(
                expected, error_indices, other_indices, scorer.get_counts(), other_scorer.get_counts()
            )
    evaluation = scorer.compute_evaluation()
    return replace(
        evaluation,
        llm_labelled_dialogues=dict(llm_counts),
        training_overlap=None if training_digests is None else overlap_count,
        comparison=comparison.compute_comparison(list(evaluation.scores)) if comparison else None,
    )


def _attach_predictions(expected: Dialogue, predicted: Dialogue, error_indices: set[int]) -> Dialogue:
    """Return `expected`, whose labels can be trained on, with the model's under the key `predicted`."""
    keys = {"confidence", *(column.key for column in get_columns())}
    expected = remove_disagreements(expected)  # of an earlier evaluation
    turns = list(expected.turns)
    for index in error_indices.intersection(range(len(turns))):
        labels = {key: value for key, value in to_dict(predicted.turns[index]).items() if key in keys}
        description = (
            describe_disagreement(turns[index], predicted.turns[index])
            or describe_disagreement(expected, predicted)
            or "The model predicts other labels"
        )
        fields = {PREDICTED_KEY: labels, DISAGREEMENT_KEY: description}
        turns[index] = replace(turns[index], extra=turns[index].extra | fields)
    extra = expected.extra | ({PREDICTED_KEY: {"labels": predicted.labels}} if predicted.labels else {})
    return replace(expected, turns=turns, extra=extra)
