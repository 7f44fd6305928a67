"""Write Label Studio tasks, and the labelling configuration for them."""

from collections.abc import Iterable, Iterator
from xml.etree import ElementTree

from turnsense.dialogue import OUT_OF_SCOPE, STATUSES, Dialogue, Turn, to_dict
from turnsense.formats.extra_fields import get_unused_fields
from turnsense.formats.intent_names import get_intent_names
from turnsense.formats.json_records import Json
from turnsense.formats.label_studio import DETAILS_KEY, MODEL_VERSION
from turnsense.formats.target import Target

_PARAGRAPHS_KEY = "dialogue"


def write(dialogues: Iterable[Dialogue], target: Target) -> None:
    target.write_json_list(map(_build_task, dialogues))


def _build_task(dialogue: Dialogue) -> Json:
    details = to_dict(dialogue)
    paragraphs = []
    for turn in details.pop("turns"):
        paragraph = {"author": turn.get("speaker", ""), "text": turn.pop("text")}
        paragraph |= {key: turn.pop(key) for key in ("start", "end") if key in turn}
        paragraphs.append(paragraph | get_unused_fields({DETAILS_KEY: turn}, ()))
    task: Json = {"data": {_PARAGRAPHS_KEY: paragraphs, DETAILS_KEY: details}}
    result = [
        _build_region(f"{index}-{region_index}", index, turn.text, *label)
        for index, turn in enumerate(dialogue.turns)
        for region_index, label in enumerate(_list_regions(turn))
    ]
    # A model's labels need review, so they must not be imported as annotations.
    if any(turn.has_confidences for turn in dialogue.turns):
        task["predictions"] = [{"model_version": MODEL_VERSION, "result": result}]
    elif result:
        task["annotations"] = [{"result": result}]
    return task


def _list_regions(turn: Turn) -> Iterator[tuple[str, str, int, int]]:
    """Yield the control, label, start and end of each region of `turn`."""
    for label in get_intent_names(turn):
        yield "intent", label, 0, len(turn.text)
    for slot in turn.slots or ():
        yield "slots", slot.name, slot.start, slot.end
    for finding in turn.findings or ():
        yield "findings", f"{finding.concept}: {finding.status}", 0, len(turn.text)


def _build_region(id: str, index: int, text: str, control: str, label: str, start: int, end: int) -> Json:
    value = {
        "start": str(index),
        "end": str(index),
        "startOffset": len(text[:start].encode("utf-16-le")) // 2,
        "endOffset": len(text[:end].encode("utf-16-le")) // 2,
        "paragraphlabels": [label],
    }
    return {
        "id": id,
        "from_name": control,
        "to_name": _PARAGRAPHS_KEY,
        "type": "paragraphlabels",
        "value": value,
    }


def write_config(dialogues: Iterable[Dialogue], target: Target) -> None:
    controls: dict[str, set[str]] = {"intent": set(), "slots": set(), "findings": set()}
    for turn in (turn for dialogue in dialogues for turn in dialogue.turns):
        for control, label, _, _ in _list_regions(turn):
            controls[control].add(label)
        controls["findings"] |= {
            f"{finding.concept}: {status}" for finding in turn.findings or () for status in STATUSES
        }
    if controls["intent"]:
        controls["intent"].add(OUT_OF_SCOPE)
    view = ElementTree.Element("View")
    for control, labels in controls.items():
        if labels:
            element = ElementTree.SubElement(view, "ParagraphLabels", name=control, toName=_PARAGRAPHS_KEY)
            element.extend(ElementTree.Element("Label", value=label) for label in sorted(labels))
    ElementTree.SubElement(
        view, "Paragraphs", name=_PARAGRAPHS_KEY, value=f"${_PARAGRAPHS_KEY}", layout="dialogue"
    )
    ElementTree.indent(view)
    target.file.write(ElementTree.tostring(view, encoding="unicode").encode() + b"\n")
