"""The order of the unlabelled dialogues. Ranking takes seconds, so it runs on a background thread."""

import threading
from collections.abc import Mapping, Sequence

from turnsense.dialogue import Dialogue
from turnsense.errors import TurnsenseError
from turnsense.explore.suggest import suggest
from turnsense.explore.uncertainty import remove_predictions
from turnsense.labelling.labels import compute_dialogue_key
from turnsense.runtime.model import Model

_RANKED_DIALOGUE_COUNT = 50
_SAMPLE_TURN_COUNT = 10_000


class AnnotationQueue:
    def __init__(self) -> None:
        self.keys: list[str] | None = None  # None until the first ranking is complete
        self.warning: str | None = None
        self._model: Model | None = None
        self._pending_count = 0
        self._is_ranking = False

    def refresh(
        self, model: Model | None, pending: Mapping[str, Dialogue], labelled: Sequence[Dialogue]
    ) -> None:
        """Rank `pending` again if `model` has changed, or half of the ranked dialogues have been used."""
        used_count = self._pending_count - len(pending)
        is_stale = self.keys is None or model is not self._model or used_count > _RANKED_DIALOGUE_COUNT // 2
        if is_stale and not self._is_ranking:
            self._model, self._pending_count, self._is_ranking = model, len(pending), True
            threading.Thread(
                target=self._rank_dialogues, args=(model, pending, labelled), daemon=True
            ).start()

    def _rank_dialogues(
        self, model: Model | None, pending: Mapping[str, Dialogue], labelled: Sequence[Dialogue]
    ) -> None:
        ranked, warning = [], None
        try:
            pool = map(remove_predictions, pending.values())
            ranked = suggest(
                model, pool, _RANKED_DIALOGUE_COUNT, labelled=labelled, sample=_SAMPLE_TURN_COUNT
            )
        except TurnsenseError as error:
            warning = f"The order is random. {error}"
        finally:
            self.keys, self.warning = list(map(compute_dialogue_key, ranked)), warning
            self._is_ranking = False
