"""Reconcile a written table's details with the user's edits: changed cells, and inserted or deleted rows."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from turnsense.formats.json_records import Json
from turnsense.formats.tables.cells import (
    NONE_CELL,
    SPAN_NAME_KEYS,
    create_span,
    find_occurrences,
    format_cell,
    format_field,
    is_missing_label,
)
from turnsense.formats.tables.columns import VALUES_COLUMN
from turnsense.formats.tables.details import Details, is_current_value, is_verbatim
from turnsense.formats.tables.references import Cells


def matches_text(span: Json, text: str) -> bool:
    """Return whether `span` still lies in `text`. A `text` key of None marks a span that was edited."""
    span_text = text[span["start"] : span["end"]]
    return bool(span["end"] <= len(text) and span.get("text", span_text) == span_text)


def drop_stale_values(spans: list[Json], text: str, row: Cells) -> list[Json]:
    """Return `spans` without the normalised values of span texts that were edited."""
    for span in spans:
        for key in ("value", "candidates"):
            if row.get(VALUES_COLUMN) and not is_current_value(
                span.get(key), text[span["start"] : span["end"]], row
            ):
                span[key] = None
        if "type" in span and "name" not in span:
            span.setdefault("value", None)  # an entity requires the key
    return spans


def restore_id(exact_dialogue: Json, id: str | None) -> Any:
    """Return the id as written if `id` is its unedited cell, which may have a number appended."""
    pattern = rf"{re.escape(format_cell(exact_dialogue.get('id')).strip())}(\s*#\w+)*"
    is_unedited = "id" in exact_dialogue and re.fullmatch(pattern, (id or "").strip())
    return exact_dialogue["id"] if is_unedited else id


def relocate_spans(
    field: str, old_spans: Sequence[Json], pairs: Sequence[tuple[str, str]], text: str, row: Cells
) -> list[Json] | None:
    """Return the spans for a cell's (name, value) `pairs`, each at the occurrence nearest to its old span.

    An old span whose value is no longer in `text` is omitted. Returns None if a pair is new and has no
    unique occurrence.
    """
    unused_spans = list(old_spans)
    spans: list[Json] = []
    for name, value in pairs:
        old_span = next((span for span in unused_spans if span[SPAN_NAME_KEYS[field]] == name), None)
        used_starts = {span["start"] for span in spans}
        occurrences = [span for span in find_occurrences(value, text) if span[0] not in used_starts]
        if old_span is None:
            if len(occurrences) != 1:
                return None
            spans.append(create_span(field, name, occurrences[0], text))
            continue
        unused_spans.remove(old_span)
        is_same_value = old_span.get("text", value) == value
        if not occurrences:
            if not (is_same_value or old_span["end"] - old_span["start"] == len(value)):
                return None
            continue
        distances = {occurrence: abs(occurrence[0] - old_span["start"]) for occurrence in occurrences}
        kept_keys = ["role", "group"]
        if old_span.get("text") == value or is_current_value(old_span.get("value"), value, row):
            kept_keys += ["value", "currency"]
        span = create_span(field, name, min(distances, key=distances.__getitem__), text)
        spans.append(span | {key: old_span[key] for key in kept_keys if key in old_span})
    return spans


def merge_mapping(
    exact: Mapping[str, Any] | None, cells: Mapping[str, Any], is_labels: bool = False
) -> Json | None:
    """Return `exact` with each key replaced by its cell if that was edited, and removed if it was cleared."""
    merged = dict(exact or {})
    for key, cell in cells.items():
        if key not in merged or format_mapping_cell(merged, key, is_labels) != format_cell(cell).strip():
            merged.pop(key, None)
            if cell not in (None, "", [], {}) and not (is_labels and is_missing_label(format_cell(cell))):
                merged[key] = None if is_labels and cell == NONE_CELL else cell
    return merged if merged or exact == {} else None


def format_mapping_cell(mapping: Mapping[str, Any], key: str, is_labels: bool = False) -> str:
    return NONE_CELL if is_labels and mapping.get(key, "") is None else format_cell(mapping.get(key)).strip()


def reconcile_dialogue(
    dialogue: Json,
    rows: Sequence[Cells],
    original_indices: Sequence[int | None],
    all_details: Sequence[Details],
) -> None:
    """Update the derived fields of `dialogue` in place, after its turns were read from `rows`.

    `original_indices` and `all_details` are each turn's index and details as written.
    """
    turns = dialogue["turns"]
    exact_turns = [details.turn for details in all_details]
    removed_texts = {
        span["text"]
        for turn, exact in zip(turns, exact_turns, strict=True)
        for span in exact.get("slots") or ()
        if span.get("text") and span["text"].casefold() not in turn["text"].casefold()
    }
    if any(
        format_field("findings", exact) != format_field("findings", turn)
        for turn, exact in zip(turns, exact_turns, strict=True)
        if exact.get("findings")
    ):
        dialogue.pop("findings", None)
    if list(original_indices) != list(range(len(turns))):
        _remap_turn_indices(dialogue, {old: new for new, old in enumerate(original_indices)})
    for record in (dialogue, *turns):
        _drop_stale_evidence(record, turns)
    for turn, row, details in zip(turns, rows, all_details, strict=True):
        if details.turn.get("intents", turn.get("intents")) != turn.get("intents"):
            turn.pop("intent_confidences", None)
        if removed_texts and turn.get("state"):
            turn["state"] = {
                name: value
                for name, value in turn["state"].items()
                if format_cell(value) not in removed_texts
            }
        _drop_stale_state_details(turn, row, turns)
        if details.cells is None:
            _drop_stale_words(turn)


def _list_records(record: Json, field: str) -> list[Json]:
    items = record.get(field)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _remap_turn_indices(dialogue: Json, new_indices: Mapping[int | None, int]) -> None:
    def remap_item(item: Json) -> Json:
        return item | {"turn": new_indices[item["turn"]]}

    def is_present(item: Json) -> bool:
        return isinstance(item.get("turn"), int) and item["turn"] in new_indices

    for record in (dialogue, *dialogue["turns"]):
        for finding in (*_list_records(record, "findings"), *_list_records(record, "history")):
            for key in ("evidence", "attributes"):
                if (items := _list_records(finding, key)) and all("turn" in item for item in items):
                    finding[key] = [remap_item(item) for item in items if is_present(item)]
        if details := record.get("state_details"):
            record["state_details"] = {
                name: remap_item(item) for name, item in details.items() if is_present(item)
            }
        for detail in (
            record["label_details"].values() if isinstance(record.get("label_details"), dict) else ()
        ):
            if isinstance(detail, dict) and detail.get("turns"):
                detail["turns"] = [new_indices[index] for index in detail["turns"] if index in new_indices]


def _drop_stale_evidence(record: Json, turns: Sequence[Json]) -> None:
    def is_stale(item: Json) -> bool:
        has_span = all(isinstance(item.get(key), int) for key in ("turn", "start", "end"))
        return (
            has_span
            and item["turn"] in range(len(turns))
            and not matches_text(item, turns[item["turn"]]["text"])
        )

    if entries := _list_records(record, "history"):
        record["history"] = [entry for entry in entries if entry.get("text", "") is not None]
    for finding in (*_list_records(record, "findings"), *entries):
        if evidence := _list_records(finding, "evidence"):
            finding["evidence"] = [{"turn": item["turn"]} if is_stale(item) else item for item in evidence]
        if any(map(is_stale, attributes := _list_records(finding, "attributes"))):
            finding["attributes"] = [item for item in attributes if not is_stale(item)]


def _drop_stale_state_details(turn: Json, row: Cells, turns: Sequence[Json]) -> None:
    """Remove the entries of `state_details` whose state value was edited."""

    def is_current(name: str, detail: Json) -> bool:
        value, text = detail.get("value"), format_cell((turn.get("state") or {}).get(name))
        if VALUES_COLUMN in row or is_verbatim(value, text):
            return is_current_value(value, text, row)
        # Release 0.1.0 wrote no `normalised_values`. Its values came from a slot, or from a number or a date.
        source: Json = turns[detail["turn"]] if detail["turn"] in range(len(turns)) else {"text": ""}
        is_slot_value = any(
            slot.get("value") in (value, *(value if isinstance(value, list) else ()))
            for slot in source.get("slots") or ()
        )
        is_name = isinstance(value, str) and not re.search(r"\d", value)
        return bool(text) and (
            is_slot_value or (not is_name and text.casefold() in source["text"].casefold())
        )

    if details := turn.get("state_details"):
        turn["state_details"] = {name: detail for name, detail in details.items() if is_current(name, detail)}
        if not turn["state_details"]:
            del turn["state_details"]


def _drop_stale_words(turn: Json) -> None:
    """Remove a recogniser's words or segments if the text lacks one. Release 0.1.0 stored them verbatim."""
    for field in ("words", "fragments"):
        if parts := _list_records(turn, field):
            text = _remove_punctuation(turn["text"])
            if not all(
                _remove_punctuation(format_cell(part.get("text") or part.get("word"))) in text
                for part in parts
            ):
                del turn[field]


def _remove_punctuation(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()
