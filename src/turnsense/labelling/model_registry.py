"""The models of an annotation project: the read-only initial model, and those of the retraining rounds."""

from collections.abc import Callable, Sequence
from functools import reduce

from turnsense.concepts import Concept
from turnsense.errors import InputError
from turnsense.labelling.progress import INITIAL_MODEL_NUMBER
from turnsense.labelling.renames import rename_concepts
from turnsense.labelling.store import LabelStore
from turnsense.labelling.views import ModelRow
from turnsense.runtime.model import Model


class ModelRegistry:
    """Call the constructor and all methods inside `with store.lock()`."""

    def __init__(self, store: LabelStore, initial_model: Model | None, concepts: Sequence[Concept]) -> None:
        self.initial_model = initial_model
        self.active_number = INITIAL_MODEL_NUMBER  # as of the last call of `get_active_model`
        self.on_change: Callable[[Model], object] | None = None
        self._store = store
        self._active_model = initial_model
        progress = store.progress
        if initial_model or concepts:
            all_concepts = [*(initial_model.card.concepts if initial_model else ()), *concepts]
            unique_concepts = list({concept.name.casefold(): concept for concept in all_concepts}.values())
            progress.concepts = reduce(rename_concepts, progress.renames, unique_concepts)
        if initial_model and initial_model.card.fingerprint != progress.initial_fingerprint:
            progress.initial_fingerprint = initial_model.card.fingerprint
            progress.active_model_number = INITIAL_MODEL_NUMBER
            progress.initial_rename_count = len(progress.renames)
            progress.scores.models.pop(INITIAL_MODEL_NUMBER, None)
            if not progress.held_out_keys:
                progress.scorable_fingerprint = progress.initial_fingerprint

    def get_active_model(self) -> Model | None:
        """Return the active model, loading it if another process has trained or selected it."""
        numbers, number = self._list_model_numbers(), self._store.progress.active_model_number
        if number not in numbers:
            number = max(numbers, default=INITIAL_MODEL_NUMBER)
        if number != self.active_number:
            is_initial = number == INITIAL_MODEL_NUMBER
            model = self.initial_model if is_initial else Model(self._store.get_model_directory(number))
            self.active_number, self._active_model = number, model
            if model and self.on_change:
                self.on_change(model)
        return self._active_model

    def activate_model(self, number: int) -> None:
        if number not in self._list_model_numbers():
            raise InputError(f"There is no model of round {number}.")
        self._store.progress.active_model_number = number
        self._store.save_progress()
        self.get_active_model()

    def get_loaded_models(self) -> dict[int, Model]:
        active_model = self.get_active_model()
        models = {INITIAL_MODEL_NUMBER: self.initial_model, self.active_number: active_model}
        return {number: model for number, model in models.items() if model}

    def get_initial_encoder(self) -> str | None:
        """Return the initial model's encoder if it is a hub name. A card omits a local encoder's path."""
        card = self.initial_model and self.initial_model.card
        return card.encoder if card and not card.recipe and "/" in card.encoder else None

    def list_rows(self) -> list[ModelRow]:
        self.get_active_model()
        progress = self._store.progress
        turn_counts = {round.number: round.turn_count for round in progress.rounds}
        paths = {INITIAL_MODEL_NUMBER: self.initial_model.path} if self.initial_model else {}
        return [
            ModelRow(
                number,
                str(paths.get(number) or self._store.get_model_directory(number)),
                turn_counts.get(number),
                progress.scores.models.get(number, {}),
                number == self.active_number,
            )
            for number in self._list_model_numbers()
        ]

    def _list_model_numbers(self) -> list[int]:
        numbers = [round.number for round in self._store.progress.rounds]
        numbers = [number for number in numbers if self._store.get_model_directory(number).is_dir()]
        return [INITIAL_MODEL_NUMBER, *numbers] if self.initial_model else numbers
