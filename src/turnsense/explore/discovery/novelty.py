"""Select the dialogues whose reason a trained model does not know."""

from collections.abc import Sequence

from turnsense.errors import InputError
from turnsense.explore.discovery.reasons import AnalysedDialogue
from turnsense.runtime.model import Model
from turnsense.tasks.classification.fields import get_card_fields


class NoveltyFilter:
    """A dialogue is unknown if `model` gives None for its label `field`.

    `field` defaults to the dialogue-level field with the most values. If the model has none, a dialogue is
    unknown if its opening request is out of scope.
    """

    def __init__(self, model: Model, field: str | None) -> None:
        self._model = model
        fields = get_card_fields(model.card, "dialogue")
        if field is not None and field not in fields:
            raise InputError(
                f"The model has no dialogue label {field!r}. It has: {', '.join(fields) or 'none'}."
            )
        if not (fields or model.card.intents):
            raise InputError(
                "The model has neither dialogue labels nor intents, so it calls nothing unknown."
            )
        self._field = field or max(fields, key=lambda name: len(fields[name]), default=None)

    def select_unknown(self, analysed: Sequence[AnalysedDialogue]) -> list[AnalysedDialogue]:
        tagged = self._model.tag(item.dialogue for item in analysed)
        return [
            item
            for item, dialogue in zip(analysed, tagged, strict=True)
            if (
                (dialogue.labels or {}).get(self._field) is None
                if self._field
                else item.reason and dialogue.turns[item.reason.request_index].intent is None
            )
        ]
