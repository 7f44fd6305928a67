"""Label Studio tasks with paragraphs or a single text.

Fields that regions cannot hold are stored under the `turnsense` key of each paragraph and task.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import UNSET, Struct

from turnsense.dialogue import (
    OUT_OF_SCOPE,
    STATUSES,
    Dialogue,
    Finding,
    Slot,
    Turn,
    from_dict,
    turn_from_dict,
)
from turnsense.errors import InputError
from turnsense.formats.extra_fields import build_turn_extra, get_unused_fields
from turnsense.formats.intent_names import get_intent_names
from turnsense.formats.json_paths import get_value
from turnsense.formats.json_records import Json, Records, convert_json
from turnsense.formats.label_studio_results import LabelledSpan, expand_minimal_task, parse_results
from turnsense.formats.source import Source
from turnsense.formats.speakers import SpeakerNormaliser
from turnsense.formats.tables.columns import map_fields

DETAILS_KEY = "turnsense"
MODEL_VERSION = "turnsense"


class _Paragraph(Struct):
    text: str
    author: str | None = None
    speaker: str | None = None
    start: float | None = None
    end: float | None = None
    duration: float | None = None
    turnsense: Json = {}


class _Annotation(Struct):
    result: list[Json] = []
    was_cancelled: bool = False
    ground_truth: bool = False
    model_version: str | None = None


class _Task(Struct):
    data: Json
    id: str | int | None = None
    annotations: list[_Annotation] = []
    predictions: list[_Annotation | int] = []  # An export may list only their ids.


def matches(record: Json, source: Source) -> bool:
    record = expand_minimal_task(record)
    data = record.get("data")
    if not isinstance(data, dict):
        return False
    has_results = bool(record.keys() & {"annotations", "predictions"})
    return _find_paragraphs_key(data) is not None or (
        (has_results or record.keys() <= {"id", "data"}) and _find_text_key(record, source) is not None
    )


def read(records: Records, source: Source) -> Iterator[Dialogue]:
    tasks: list[tuple[Dialogue, bool]] = []
    annotated_kinds: set[str] = set()
    normalise_speaker = SpeakerNormaliser()
    for location, raw in records:
        with source.locate_errors(location):
            record = expand_minimal_task(raw)
            task = convert_json(record, _Task)
            dialogue = _convert_task(task, _find_text_key(record, source), normalise_speaker)
            annotation = _select_annotation(task, source)
            is_annotated = annotation in task.annotations
            if annotation is not None:
                labels = parse_results(
                    annotation.result, [turn.text for turn in dialogue.turns], source.notes
                )
                if labels.dialogue_labels:
                    dialogue.labels = (dialogue.labels or {}) | labels.dialogue_labels
                for turn, spans in zip(dialogue.turns, labels.turn_spans, strict=True):
                    annotated_kinds |= _apply_spans(spans, turn)
                    if is_annotated:
                        _remove_confidences(turn)
            tasks.append((source.validate_dialogue(dialogue), is_annotated))
    for dialogue, is_annotated in tasks:
        # In a project that labels slots or findings, a paragraph without such a region has none.
        for turn in dialogue.turns if is_annotated else ():
            for kind in annotated_kinds:
                setattr(turn, kind, getattr(turn, kind) or [])
        yield dialogue


def _find_paragraphs_key(data: Json) -> str | None:
    keys = (key for key, value in data.items() if isinstance(value, list) and get_value(value, "0.text"))
    return "dialogue" if isinstance(data.get("dialogue"), list) else next(keys, None)


def _find_text_key(record: Json, source: Source) -> str | None:
    """Return the key of a single-text task's text: a usual column name, or else its only string."""
    keys = [key for key, value in record["data"].items() if isinstance(value, str)]
    only_key = (
        keys[0] if len(keys) == 1 and "annotations" in record and keys[0] not in ("audio", "image") else None
    )
    return map_fields(keys, source.options.columns).get("text", only_key)


def _convert_task(task: _Task, text_key: str | None, normalise_speaker: SpeakerNormaliser) -> Dialogue:
    """Return the dialogue in `task.data`, without the labels of the task's results."""
    paragraphs_key = _find_paragraphs_key(task.data)
    key = paragraphs_key or text_key
    if key is None:
        raise InputError("Expected a task's `data` to have a `text`, or a `dialogue` of `author` and `text`.")
    details = convert_json(task.data.get(DETAILS_KEY, {"id": task.id}), Json)
    meta = get_unused_fields(task.data, {key, DETAILS_KEY}) or None
    dialogue = from_dict({"meta": meta, **details, "turns": []})
    raw_paragraphs = task.data[key] if paragraphs_key else [{"text": task.data[key]}]
    for paragraph, raw in zip(convert_json(raw_paragraphs, list[_Paragraph]), raw_paragraphs, strict=True):
        end = paragraph.end
        if end is None and paragraph.start is not None and paragraph.duration is not None:
            end = round(paragraph.start + paragraph.duration, 6)
        speaker = normalise_speaker(paragraph.author or paragraph.speaker)
        fields = {"text": paragraph.text, "speaker": speaker, "start": paragraph.start, "end": end}
        extra = build_turn_extra(raw, _Paragraph.__struct_fields__)
        dialogue.turns.append(turn_from_dict(fields | extra | paragraph.turnsense))
    return dialogue


def _select_annotation(task: _Task, source: Source) -> _Annotation | None:
    """Return the ground-truth or last annotation or, without one, the prediction that turnsense wrote."""
    submitted = [annotation for annotation in task.annotations if not annotation.was_cancelled]
    if len(submitted) > 1:
        source.notes["Tasks with several annotations gave their ground truth or last one: {count}."] += 1
    if submitted:
        return max(reversed(submitted), key=lambda annotation: annotation.ground_truth)
    predictions = [prediction for prediction in task.predictions if isinstance(prediction, _Annotation)]
    for prediction in reversed(predictions):
        if prediction.model_version == MODEL_VERSION:
            return prediction
    if predictions:
        source.notes["Tasks with only another model's predictions were read without labels: {count}."] += 1
    return None


def _apply_spans(spans: list[LabelledSpan], turn: Turn) -> set[str]:
    """Replace the labels of `turn` with `spans`, and return the kinds that gained a label."""
    if not turn.text:  # An empty paragraph cannot have a region.
        return set()
    _apply_intents(list(dict.fromkeys(span.label for span in spans if span.kind == "intent")), turn)
    labels_by_kind: dict[str, list[Any]] = {
        "slots": [Slot(span.label, span.start, span.end) for span in spans if span.kind == "slots"],
        "findings": [_parse_finding(span.label) for span in spans if span.kind == "findings"],
    }
    extended_kinds = set()
    for kind, labels in labels_by_kind.items():
        # An unchanged label keeps the details that a region cannot hold.
        stored_labels = list(getattr(turn, kind) or ())
        for index, label in enumerate(labels):
            stored = next((stored for stored in stored_labels if _strip_details(stored) == label), None)
            if stored is None:
                extended_kinds.add(kind)
            else:
                labels[index] = stored_labels.pop(stored_labels.index(stored))
        if labels or getattr(turn, kind) is not None:
            setattr(turn, kind, labels)
    return extended_kinds


def _apply_intents(labels: list[str], turn: Turn) -> None:
    if set(labels) == set(get_intent_names(turn)):
        return
    names = [label for label in labels if label != OUT_OF_SCOPE]
    if names and len(names) < len(labels):
        raise InputError(f"A paragraph is labelled both {OUT_OF_SCOPE} and {names[0]!r}. Keep one.")
    _remove_intent_confidences(turn)
    turn.intents = names if len(names) > 1 or (labels and turn.intents is not None) else None
    turn.intent = UNSET if len(labels) != 1 else names[0] if names else None


def _remove_intent_confidences(turn: Turn) -> None:
    turn.confidence = turn.intent_confidences = turn.runners_up = turn.intent_changed = None


def _remove_confidences(turn: Turn) -> None:
    """Remove what marks the labels of `turn` as predictions, because an annotator has accepted them."""
    if turn.has_confidences:
        _remove_intent_confidences(turn)
        for label in (*(turn.slots or ()), *(turn.findings or ())):
            label.confidence = None


def _strip_details(label: Slot | Finding) -> Slot | Finding:
    if isinstance(label, Slot):
        return Slot(label.name, label.start, label.end)
    return Finding(label.concept, label.status)


def _parse_finding(label: str) -> Finding:
    """Parse `fever: absent`. A `label` without a status is present."""
    concept, _, suffix = label.rpartition(":")
    status = next((status for status in STATUSES if status == suffix.strip().lower()), None)
    return Finding(concept, status) if status and concept else Finding(label, "present")
