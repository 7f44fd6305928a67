"""Distinguish a model's predictions from a person's labels, and measure a prediction's uncertainty."""

from collections.abc import Collection

from msgspec import UNSET

from turnsense.dialogue import Dialogue, Turn

# A model labels an unseen class as None, possibly with high confidence, and such turns need labels.
_MIN_UNKNOWN_UNCERTAINTY = 0.5


def is_labelled_by_person(dialogue: Dialogue, label_fields: Collection[str] = ()) -> bool:
    """Return whether `dialogue` has a label without a confidence.

    Of `labels`, only `label_fields` count, because other fields may be unrelated to the model.
    """
    return any(
        (turn.intent is not UNSET and turn.confidence is None)
        or (turn.intents is not None and turn.intent_confidences is None and turn.confidence is None)
        or (turn.state and turn.state_details is None)
        or any(slot.confidence is None for slot in turn.slots or ())
        or any(finding.confidence is None for finding in turn.findings or ())
        for turn in dialogue.turns
    ) or any(
        field in (record.labels or ()) and field not in (record.label_details or ())
        for field in label_fields
        for record in _list_records(dialogue)
    )


def remove_predictions(dialogue: Dialogue) -> Dialogue:
    """Return `dialogue.unlabelled()`, also without the fields of `labels` that have a confidence."""
    copy = dialogue.unlabelled()
    for record in _list_records(copy):
        if details := record.label_details:
            labels = {field: value for field, value in (record.labels or {}).items() if field not in details}
            record.labels, record.label_details = labels or None, None
    return copy


def compute_uncertainty(turn: Turn) -> float:
    """Return, from 0 to 1, how near the least confident label of a tagged `turn` is to changing."""
    confidences = [slot.confidence for slot in turn.slots or ()]
    confidences += [finding.confidence for finding in turn.findings or ()]
    uncertainties = [_to_uncertainty(confidence) for confidence in confidences if confidence is not None]
    if turn.confidence is not None:
        uncertainties.append(1 - turn.confidence + (turn.runners_up[0].confidence if turn.runners_up else 0))
    if turn.intent is None:
        uncertainties.append(_MIN_UNKNOWN_UNCERTAINTY)
    return max([compute_label_uncertainty(turn), *uncertainties])


def compute_label_uncertainty(record: Dialogue | Turn) -> float:
    """Return the highest uncertainty, from 0 to 1, of the predicted fields in `record.labels`."""
    labels = record.labels or {}
    return max(
        (
            max(_to_uncertainty(detail.confidence), _MIN_UNKNOWN_UNCERTAINTY * (labels.get(field) is None))
            for field, detail in (record.label_details or {}).items()
        ),
        default=0.0,
    )


def _to_uncertainty(confidence: float) -> float:
    return min(2 * (1 - confidence), 1.0)


def _list_records(dialogue: Dialogue) -> list[Dialogue | Turn]:
    return [dialogue, *dialogue.turns]
