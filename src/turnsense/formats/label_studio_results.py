"""Convert the results of a Label Studio annotation to labelled spans of a task's turns.

The control's name selects the kind of label: `intent`, `findings` or, for any other name, `slots`.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from turnsense.errors import InputError
from turnsense.formats.json_paths import get_value
from turnsense.formats.json_records import Json, convert_json

# In a task with one turn, a `Choices` control with one of these names gives the intent.
_INTENT_CONTROLS = frozenset({"label", "labels", "category", "choice", "choices", "class"})


class LabelledSpan(NamedTuple):
    kind: str
    label: str
    start: int
    end: int


class TaskLabels(NamedTuple):
    turn_spans: list[list[LabelledSpan]]
    dialogue_labels: dict[str, str]


class _Value(Struct, rename="camel"):
    """In a paragraph region, `start` and `end` are paragraph indices. In a text region they are offsets."""

    start: int | None = None
    end: int | None = None
    start_offset: int | None = None
    end_offset: int | None = None
    text: str | None = None
    paragraphlabels: list[str] = []
    labels: list[str] = []
    choices: list[str] = []


def expand_minimal_task(record: Json) -> Json:
    """Return a `record` of the JSON-MIN export, which has one key for each control, as a full task."""
    if not {"annotator", "annotation_id"} <= record.keys():
        return record
    data, results = {}, []
    for key, value in record.items():
        is_choice = isinstance(value, str) and ("intent" in key.lower() or key.lower() in _INTENT_CONTROLS)
        if get_value(value, "0.labels|0.paragraphlabels"):
            results += [{"from_name": key, "value": region} for region in value]
        elif is_choice or get_value(value, "choices"):
            results.append({"from_name": key, "value": {"choices": [value]} if is_choice else value})
        elif key != "id":
            data[key] = value
    return {"id": record.get("id"), "data": data, "annotations": [{"result": results}]}


def parse_results(results: Sequence[Json], texts: Sequence[str], notes: Counter[str]) -> TaskLabels:
    """Return the labels that `results` give to the turns with `texts`. `notes` counts the other results."""
    labels = TaskLabels([[] for _ in texts], {})
    for result in results:
        fields = convert_json(result.get("value", {}), Json)
        control = str(result.get("from_name"))
        # `Labels` also marks audio regions, whose `start` and `end` are seconds.
        is_text_region = "labels" in fields and len(texts) == 1 and "original_length" not in result
        if not (fields.keys() & {"paragraphlabels", "choices"} or is_text_region):
            notes["Results that are not text labels or choices were skipped: {count}."] += 1
            continue
        value = convert_json(fields, _Value)
        kind = next((kind for kind in ("intent", "findings") if kind[:6] in control.lower()), "slots")
        if value.start is None and value.choices:
            if len(texts) == 1 and (kind != "slots" or control.lower() in _INTENT_CONTROLS):
                kind = "intent" if kind == "slots" else kind
                labels.turn_spans[0] += [LabelledSpan(kind, name, 0, len(texts[0])) for name in value.choices]
            else:
                labels.dialogue_labels[control] = "; ".join(value.choices)
        elif value.choices and kind == "slots":
            notes["Choices on a region, other than intents and findings, were skipped: {count}."] += 1
        elif names := value.paragraphlabels or value.labels or value.choices:
            for index, start, end in _locate_region(value, texts):
                labels.turn_spans[index] += [LabelledSpan(kind, name, start, end) for name in names]
    return labels


def _locate_region(value: _Value, texts: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """Yield the turn index, and the start and end in code points, of each non-empty part of a region."""
    if value.start is None or value.end is None:
        raise InputError("A region has no `start` or no `end`. Export the tasks again.")
    if value.start_offset is None or value.end_offset is None:
        if len(texts) != 1:
            raise InputError("A paragraph region has no `startOffset` or no `endOffset`.")
        yield 0, *_resolve_offsets(texts[0], value.start, value.end, value.text, is_utf16=False)
        return
    if not 0 <= value.start <= value.end < len(texts):
        raise InputError(f"A region covers paragraphs {value.start} to {value.end} of {len(texts)}.")
    for index in range(value.start, value.end + 1):
        text = texts[index]
        if value.start == value.end:
            start, end = _resolve_offsets(
                text, value.start_offset, value.end_offset, value.text, is_utf16=True
            )
        else:
            start = _convert_offset(text, value.start_offset, True, False) if index == value.start else 0
            end = _convert_offset(text, value.end_offset, True, False) if index == value.end else len(text)
        if start != end:
            yield index, start, end


def _resolve_offsets(text: str, start: int, end: int, quote: str | None, is_utf16: bool) -> tuple[int, int]:
    """Return the span of `text` in code points, counting in the way that makes it equal the region's `quote`.

    Label Studio counts UTF-16 units or code points, and the browser counts CRLF as one character.
    """
    spans = [
        (_convert_offset(text, start, utf16, merges_crlf), _convert_offset(text, end, utf16, merges_crlf))
        for merges_crlf in (False, True)
        for utf16 in (is_utf16, not is_utf16)
    ]
    if not (quote and quote.strip()):
        return spans[0]
    # An export writes a line break in `quote` as a backslash and an n.
    pattern = re.compile(r"(?:\s|\\n)+".join(map(re.escape, quote.replace("\\n", " ").split())))
    spans += sorted((match.span() for match in pattern.finditer(text)), key=lambda span: abs(span[0] - start))
    exact_spans = (span for span in spans[:4] if text[slice(*span)] == quote)
    if span := next(exact_spans, spans[4] if len(spans) > 4 else None):
        return span
    raise InputError(
        f"The `text` of the region from {start} to {end} is not in its paragraph. Label it again."
    )


def _convert_offset(text: str, offset: int, is_utf16: bool, merges_crlf: bool) -> int:
    """Return `offset` in code points. An offset outside `text` remains outside it."""
    if offset < 0 or (text.isascii() and not merges_crlf):
        return offset
    unit_count = 0
    for index, character in enumerate(text):
        if merges_crlf and index and text.startswith("\r\n", index - 1):
            continue
        if unit_count >= offset:
            return index
        unit_count += 2 if is_utf16 and character > "\uffff" else 1
    return len(text) + max(offset - unit_count, 0)
