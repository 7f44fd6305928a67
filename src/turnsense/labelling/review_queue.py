"""Find the turns whose labels a person should review. The search runs on a background thread."""

import threading
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from turnsense.checks import check
from turnsense.dialogue import Dialogue
from turnsense.errors import TurnsenseError
from turnsense.evaluation.disagreements import DISAGREEMENT_KEY, PREDICTED_KEY, describe_disagreement
from turnsense.explore.uncertainty import compute_uncertainty

Predictor: TypeAlias = Callable[[Dialogue], Dialogue]
_CHECK_KINDS = frozenset(
    {"likely_label_errors", "conflicting_duplicates", "overlapping_slots", "ragged_slots"}
)
_MIN_UNCERTAINTY = 0.6
_MAX_TAGGED_TURN_COUNT = 20_000


class ReviewItem(NamedTuple):
    turn_index: int
    reason: str


class ReviewQueue:
    """`evaluation_errors` come from the input, by dialogue key, and precede the results of each search."""

    def __init__(self, evaluation_errors: Mapping[str, list[ReviewItem]]) -> None:
        self._evaluation_errors = evaluation_errors
        self.items = dict(evaluation_errors)  # by dialogue key, in review order
        self.is_searching = False
        self.warning: str | None = None

    def start_search(
        self, labelled: Mapping[str, Dialogue], pending: Mapping[str, Dialogue], predict: Predictor | None
    ) -> None:
        if not self.is_searching:
            self.is_searching = True
            threading.Thread(
                target=self._collect_items, args=(labelled, pending, predict), daemon=True
            ).start()

    def _collect_items(
        self, labelled: Mapping[str, Dialogue], pending: Mapping[str, Dialogue], predict: Predictor | None
    ) -> None:
        items = {key: list(errors) for key, errors in self._evaluation_errors.items()}
        self.warning = None
        try:
            for source in (
                _find_check_problems(labelled),
                _find_model_disagreements(labelled, predict) if predict else (),
                _find_uncertain_predictions(pending),
            ):
                for key, item in source:
                    if item not in items.setdefault(key, []):
                        items[key].append(item)
        except TurnsenseError as error:
            self.warning = f"The review list is incomplete. {error}"
        finally:
            self.items, self.is_searching = items, False


def _find_check_problems(labelled: Mapping[str, Dialogue]) -> Iterator[tuple[str, ReviewItem]]:
    report = check(replace(dialogue, id=key) for key, dialogue in labelled.items())
    for problem in report.problems:
        for example in problem.examples if problem.kind in _CHECK_KINDS else ():
            if example.dialogue in labelled and example.turn is not None:
                reason = f"{problem.kind.replace('_', ' ').capitalize()}: {example.detail}"
                yield str(example.dialogue), ReviewItem(example.turn, reason)


def _find_model_disagreements(
    labelled: Mapping[str, Dialogue], predict: Predictor
) -> Iterator[tuple[str, ReviewItem]]:
    turn_count = 0
    for key, dialogue in labelled.items():
        if (turn_count := turn_count + len(dialogue.turns)) > _MAX_TAGGED_TURN_COUNT:
            raise TurnsenseError(f"The model checked only the first {_MAX_TAGGED_TURN_COUNT:,} turns.")
        for index, (turn, predicted_turn) in enumerate(
            zip(dialogue.turns, predict(dialogue).turns, strict=True)
        ):
            if reason := describe_disagreement(turn, predicted_turn):
                yield key, ReviewItem(index, reason)


def list_evaluation_errors(dialogue: Dialogue) -> list[ReviewItem]:
    """Return the turns that `evaluate --errors` marked as wrong in `dialogue`."""
    return [
        ReviewItem(index, reason)
        for index, turn in enumerate(dialogue.turns)
        if PREDICTED_KEY in turn.extra and isinstance(reason := turn.extra.get(DISAGREEMENT_KEY), str)
    ]


def _find_uncertain_predictions(pending: Mapping[str, Dialogue]) -> Iterator[tuple[str, ReviewItem]]:
    """Yield the input's own low-confidence predictions, such as an LLM's, least confident first."""
    uncertainties = [
        (uncertainty, key, index)
        for key, dialogue in pending.items()
        for index, turn in enumerate(dialogue.turns)
        if (uncertainty := compute_uncertainty(turn)) >= _MIN_UNCERTAINTY
    ]
    for _, key, index in sorted(uncertainties, reverse=True):
        yield key, ReviewItem(index, "The input's prediction has a low confidence")
