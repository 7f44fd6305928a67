"""Label counts, and the label names that the page offers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from turnsense.concepts import Concept
from turnsense.dialogue import Dialogue, Scalar, Slot, Turn
from turnsense.labelling.renames import LabelType
from turnsense.runtime.model import Model
from turnsense.tasks.classification.fields import format_value, get_card_fields
from turnsense.tasks.slots.schema import SlotsSchema

_EXPECTED_FIELDS = ("intent", "slots", "findings")  # that the page asks for on each turn of a speaker


class LabelKey(NamedTuple):
    """What `count_labels` counts. `qualifier` is a slot's role, a label's field, or a speaker's field."""

    type: LabelType | Literal["turn_label", "state", "speaker", "role"]
    name: Scalar
    qualifier: str | None = None


class LabelCount(Struct):
    type: LabelType
    name: Scalar
    field: str | None
    count: int


class LabelVocabulary(Struct, kw_only=True):
    intents: list[str]
    slots: list[tuple[str, str | None]]  # name and role
    concepts: list[Concept]
    speakers: dict[str, list[str]]  # lower-case role or name -> the fields that its turns have
    roles: list[str]
    state_slots: list[str]
    dialogue_labels: dict[str, list[Scalar]]  # field -> values
    turn_labels: dict[str, list[Scalar]]
    counts: list[LabelCount]  # of the label file


def count_labels(dialogues: Iterable[Dialogue]) -> Counter[LabelKey]:
    return Counter(key for dialogue in dialogues for key in _iterate_label_keys(dialogue))


def describe_model(model: Model) -> list[Dialogue]:
    """Return dialogues that have each label of `model`, to rename and count like any others."""
    schema = model.schema.find_task(SlotsSchema)
    slot_types = [slot_type for slot_type in schema.slot_types if not slot_type.hidden] if schema else []
    slots = [Slot(slot_type.name, 0, 0, role=slot_type.role) for slot_type in slot_types]
    state: dict[str, Scalar | list[Scalar] | None] = dict.fromkeys(model.card.state_slots)
    dialogues = [Dialogue([Turn("", intents=model.card.intents, slots=slots, state=state)])]
    for field, values in get_card_fields(model.card, "dialogue").items():
        dialogues += [Dialogue([], labels={field: value}) for value in values]
    for field, values in get_card_fields(model.card, "turn").items():
        dialogues += [Dialogue([Turn("", labels={field: value})]) for value in values]
    return dialogues


def build_vocabulary(
    saved_counts: Counter[LabelKey],
    other_keys: Iterable[LabelKey],
    models: Iterable[Model],
    concepts: Iterable[Concept],
) -> LabelVocabulary:
    """Merge the labels of the label file (`saved_counts`) with `other_keys`, `concepts` and the roles."""
    keys = {*saved_counts, *other_keys}
    for model in models:
        for role, tasks in model.card.speakers.items():
            keys.add(LabelKey("role", role))
            fields = [None, *{task.removeprefix("multi_") for task in tasks}.intersection(_EXPECTED_FIELDS)]
            keys.update(LabelKey("speaker", role.lower(), field) for field in fields)
    entries: defaultdict[str, list[tuple[Scalar, str | None]]] = defaultdict(list)
    for key in sorted(keys, key=lambda key: (str(key.name), key.qualifier or "")):
        entries[key.type].append((key.name, key.qualifier))

    def list_names(label_type: str) -> list[str]:
        return [str(name) for name, _ in entries[label_type] if name]

    def group_values(label_type: str) -> dict[str, list[Scalar]]:
        values: dict[str, dict[str, Scalar]] = {}  # a card lists a boolean or a number as text
        for value, field in sorted(entries[label_type], key=lambda entry: not isinstance(entry[0], str)):
            values.setdefault(str(field), {})[format_value(value)] = value
        return {field: list(values_by_text.values()) for field, values_by_text in values.items()}

    speakers: dict[str, list[str]] = {}
    for speaker, field in entries["speaker"]:
        speakers.setdefault(str(speaker), []).extend([field] if field else [])
    concepts_by_name = {name.casefold(): Concept(name) for name in list_names("concept")}
    concepts_by_name |= {concept.name.casefold(): concept for concept in concepts}
    return LabelVocabulary(
        intents=list_names("intent"),
        slots=[(str(name), role) for name, role in entries["slot"]],
        concepts=[concepts_by_name[name] for name in sorted(concepts_by_name)],
        speakers=speakers,
        roles=list_names("role"),
        state_slots=list_names("state"),
        dialogue_labels=group_values("label"),
        turn_labels=group_values("turn_label"),
        counts=_list_counts(saved_counts),
    )


def _list_counts(saved_counts: Counter[LabelKey]) -> list[LabelCount]:
    counts: Counter[tuple[LabelType, Scalar, str | None]] = Counter()
    for (label_type, name, qualifier), count in saved_counts.items():
        if label_type == "label" or label_type == "turn_label":
            counts["label", name, qualifier] += count
        elif label_type == "intent" or label_type == "slot" or label_type == "concept":
            counts[label_type, name, None] += count
    rows = [LabelCount(*key, count) for key, count in counts.items()]
    return sorted(rows, key=lambda row: (row.type, row.field or "", str(row.name).casefold()))


def _iterate_label_keys(dialogue: Dialogue) -> Iterator[LabelKey]:
    for field, value in (dialogue.labels or {}).items():
        if value is not None:
            yield LabelKey("label", value, field)
    for turn in dialogue.turns:
        intents = {*(turn.intents or ()), *([turn.intent] if isinstance(turn.intent, str) else ())}
        yield from (LabelKey("intent", intent) for intent in intents)
        yield from (LabelKey("slot", slot.name, slot.role) for slot in turn.slots or ())
        yield from (LabelKey("concept", finding.concept) for finding in turn.findings or ())
        yield from (LabelKey("state", name) for name in turn.state or ())
        for field, value in (turn.labels or {}).items():
            if value is not None:
                yield LabelKey("turn_label", value, field)
        if turn.speaker_role:
            yield LabelKey("role", turn.speaker_role)
        speaker = (turn.speaker_role or turn.speaker or "").strip().lower()
        yield LabelKey("speaker", speaker)
        for field, labels in zip(_EXPECTED_FIELDS, (intents, turn.slots, turn.findings), strict=True):
            if labels:
                yield LabelKey("speaker", speaker, field)
