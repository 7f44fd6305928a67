"""The data model that passes between all parts, and its plain JSON form.

A label that is absent is unlabelled: `UNSET` for an intent, because `None` means out of scope,
and `None` for the others, because an empty list means labelled as none.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, TypeAlias, TypeVar

import msgspec
from msgspec import UNSET, Struct, UnsetType

from turnsense.errors import InputError

Status: TypeAlias = Literal["present", "absent", "uncertain"]
STATUSES: tuple[Status, ...] = ("present", "absent", "uncertain")
Scalar: TypeAlias = str | bool | int | float
HistoryCategory: TypeAlias = Literal["medication", "allergy", "condition", "family", "social"]
OUT_OF_SCOPE = "(out of scope)"  # the display name of the intent `None`
LLM_MODEL_KEY = "labelled_by_llm"  # in a dialogue's `extra`: the name of the LLM that assigned its labels


class Record(Struct, omit_defaults=True, repr_omit_defaults=True, kw_only=True):
    """Keeps the keys that turnsense does not know in `extra`, so that they pass through."""

    extra: dict[str, Any] = {}


class Slot(Record):
    """A span of a turn's text. Offsets are code points, end exclusive."""

    name: str
    start: int
    end: int
    text: str | None = None
    role: str | None = None
    group: str | int | None = None
    value: Any = None
    confidence: float | None = None


class Evidence(Record):
    """A turn, counted from 0, that shows a finding. The one that names it also has the span."""

    turn: int
    start: int | None = None
    end: int | None = None
    text: str | None = None


class Attribute(Record):
    """A span that qualifies a finding. `type` is onset, duration, severity, site, side or condition."""

    type: str
    turn: int
    start: int
    end: int
    text: str | None = None


class Finding(Record):
    """A concept and its status. `conflict` marks a dialogue's finding whose evidence disagrees."""

    concept: str
    status: Status
    confidence: float | None = None
    evidence: list[Evidence] | None = None
    attributes: list[Attribute] | None = None
    conflict: bool | None = None


class HistoryEntry(Record):
    """A fact of a patient's history, as opposed to a current symptom."""

    category: HistoryCategory
    text: str
    status: Status
    confidence: float | None = None
    evidence: list[Evidence] | None = None


class Entity(Record):
    """A span with a built-in type. An ambiguous one has the `value` None, and its `candidates`."""

    type: str
    start: int
    end: int
    text: str
    value: Any
    currency: str | None = None
    candidates: list[Any] | None = None


class LabelDetail(Record):
    """The confidence of one field of `labels`, and the indices of the turns that support it."""

    confidence: float
    turns: list[int] | None = None


class RunnerUp(Record):
    intent: str | None
    confidence: float


class StateDetail(Record):
    """The turn, counted from 0, that a state value came from, and its normalised form."""

    turn: int
    value: Any = None


class Turn(Record):
    """What one speaker said. `start` and `end` are seconds.

    `speaker_role` is the model's speaker that `speaker` stands for, where the two names differ.
    """

    text: str
    speaker: str | None = None
    start: float | None = None
    end: float | None = None
    speaker_role: str | None = None
    intent: str | UnsetType | None = UNSET
    confidence: float | None = None
    intent_changed: bool | None = None
    runners_up: list[RunnerUp] | None = None
    slots: list[Slot] | None = None
    state: dict[str, Scalar | list[Scalar] | None] | None = None
    state_details: dict[str, StateDetail] | None = None
    findings: list[Finding] | None = None
    intents: list[str] | None = None
    intent_confidences: dict[str, float] | None = None
    rejected_slots: list[Slot] | None = None
    entities: list[Entity] | None = None
    labels: dict[str, Scalar | None] | None = None
    label_details: dict[str, LabelDetail] | None = None

    def unlabelled(self) -> "Turn":
        """Return a copy without intents, slots, state or findings.

        `entities` and `labels` stay, because a model replaces only those that it predicts.
        """
        return Turn(
            self.text,
            self.speaker,
            self.start,
            self.end,
            entities=self.entities,
            labels=self.labels,
            label_details=self.label_details,
            extra=dict(self.extra),
        )

    @property
    def has_confidences(self) -> bool:
        """Whether any label has a confidence, which marks it as a model's prediction."""
        labels = self, *(self.slots or ()), *(self.findings or ())
        return any(label.confidence is not None for label in labels)

    @property
    def is_prediction(self) -> bool:
        """Whether `tag` wrote any of its labels. A recogniser's `confidence` alone does not count."""
        spans = *(self.slots or ()), *(self.findings or ())
        return (
            (self.intent is not UNSET and self.confidence is not None)
            or any(span.confidence is not None for span in spans)
            or bool(self.intent_confidences or self.label_details or (self.state and self.state_details))
        )


def reject_predictions(dialogues: Iterable["Dialogue"]) -> Iterator["Dialogue"]:
    """Yield `dialogues`, raising `InputError` at the first that has a model's predictions as labels."""
    for index, dialogue in enumerate(require_dialogues(dialogues)):
        if dialogue.label_details or any(turn.is_prediction for turn in dialogue.turns):
            raise InputError(
                f"Dialogue {index if dialogue.id is None else dialogue.id!r} has labels with confidences, "
                "so they are a model's predictions. If a person has checked them, add --trust-predictions "
                "(trust_predictions=True in Python). Otherwise give the file as --unlabelled."
            )
        yield dialogue


class Lexicon(Record):
    """What a user knows about slot values beyond the labelled spans."""

    synonyms: dict[str, list[str]] = {}  # value -> other ways to say it
    lookups: dict[str, list[str]] = {}  # slot name -> its listed values
    patterns: dict[str, list[str]] = {}  # slot name -> regular expressions


class ModelSettings(Record, forbid_unknown_fields=True):
    """Tagging defaults that a model stores, such as those of a Rasa project's configuration."""

    entity_types: list[str] | None = None
    out_of_scope_threshold: float | None = None  # an intent with a lower confidence becomes out of scope
    out_of_scope_intent: str | None = None  # the name that the project uses for out of scope
    intent_separator: str | None = None  # joins several intents into one name, as in `a+b`
    combined_intents: list[str] | None = None  # the names that the project has for several intents
    session_expiration_minutes: float | None = None  # of the Rasa API; 0 means never

    def merge(self, overrides: "ModelSettings | None") -> "ModelSettings":
        """Return a copy with the fields of `overrides` that are not None."""
        fields = msgspec.structs.asdict(overrides) if overrides else {}
        if self.combined_intents and fields.get("combined_intents"):  # each file of a project lists its own
            fields["combined_intents"] = list(
                dict.fromkeys(self.combined_intents + fields["combined_intents"])
            )
        return msgspec.structs.replace(
            self, **{key: value for key, value in fields.items() if value is not None}
        )


class Dialogue(Record):
    """A conversation. `lexicon` and `settings` apply to all the training data, and need no turns."""

    turns: list[Turn]
    id: str | int | None = None
    meta: dict[str, Any] | None = None
    lexicon: Lexicon | None = None
    findings: list[Finding] | None = None
    history: list[HistoryEntry] | None = None
    labels: dict[str, Scalar | None] | None = None
    label_details: dict[str, LabelDetail] | None = None
    settings: ModelSettings | None = None

    def unlabelled(self) -> "Dialogue":
        """Return a copy with `Turn.unlabelled` applied to each turn, and without findings or history."""
        turns = [turn.unlabelled() for turn in self.turns]
        return msgspec.structs.replace(self, turns=turns, findings=None, history=None, extra=dict(self.extra))


def require_dialogues(items: Iterable[object]) -> Iterator[Dialogue]:
    """Yield `items`, raising `InputError` at one that is not a `Dialogue`, such as a dict."""
    for item in items:
        if not isinstance(item, Dialogue):
            raise InputError(f"Expected Dialogue objects, as read() gives, not {type(item).__name__}.")
        yield item


def get_value_key(value: object) -> str:
    """Return the key by which state values are compared."""
    return str(value).strip().casefold()


def split_name_words(name: str) -> list[str]:
    """Return the words of a label such as `Flights.SearchOneway`, `check_in_date`, `orderId`."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


_RecordType = TypeVar("_RecordType", bound=Record)
_CHILDREN: dict[type[Record], dict[str, type[Record]]] = {
    Dialogue: {"turns": Turn, "findings": Finding, "history": HistoryEntry},
    Turn: {"slots": Slot, "findings": Finding, "rejected_slots": Slot, "entities": Entity},
    Finding: {"evidence": Evidence, "attributes": Attribute},
    HistoryEntry: {"evidence": Evidence},
    Slot: {},
    Evidence: {},
    Attribute: {},
    Entity: {},
}
# Other tools use these keys for values of other types, which pass through in `extra` like unknown keys.
SHARED_KEYS: dict[type[Record], tuple[str, ...]] = {
    Dialogue: ("findings", "history", "labels", "label_details", "settings"),
    Turn: ("intents", "intent_confidences", "rejected_slots", "entities", "labels", "label_details"),
    Finding: ("attributes", "conflict"),
}
_SHARED_FIELD_TYPES = {
    (record_type, field.name): field.type
    for record_type, keys in SHARED_KEYS.items()
    for field in msgspec.structs.fields(record_type)
    if field.name in keys
}
_RESERVED_KEYS = {
    record_type: frozenset(record_type.__struct_fields__) - {"extra", *SHARED_KEYS.get(record_type, ())}
    for record_type in _CHILDREN
}


def from_dict(data: Mapping[str, Any]) -> Dialogue:
    """Read one dialogue in the native format's JSON form."""
    return _convert_record(
        data, Dialogue, 'A dialogue looks like {"turns": [{"speaker": "user", "text": "Hello"}]}.'
    )


def turn_from_dict(data: Mapping[str, Any]) -> Turn:
    return _convert_record(data, Turn, 'A slot looks like {"name": "city", "start": 3, "end": 7}.')


def to_dict(record: Record) -> dict[str, Any]:
    """Return the native format's JSON form of a dialogue, or of any part of one."""
    data: dict[str, Any] = msgspec.to_builtins(record)
    _flatten_extra(data, type(record))
    return data


def _convert_record(data: Mapping[str, Any], record_type: type[_RecordType], example: str) -> _RecordType:
    try:
        # Not strict, because data frames export the offset 3 as 3.0.
        nested = _nest_extra(dict(data) if isinstance(data, Mapping) else data, record_type)
        return msgspec.convert(nested, record_type, strict=False)
    except msgspec.ValidationError as error:
        remedy = f"A status is one of: {', '.join(STATUSES)}." if str(error).endswith(".status`") else example
        raise InputError(f"{error}. {remedy}") from None


def _nest_extra(data: Any, record_type: type[Record]) -> Any:
    """Move unknown keys under `extra`. Most records have none, and are not copied."""
    if not isinstance(data, dict):
        return data
    reserved_keys = _RESERVED_KEYS[record_type]
    if not reserved_keys.issuperset(data):
        extra = {
            key: value
            for key, value in data.items()
            if key not in reserved_keys and not _matches_shared_field(record_type, key, value)
        }
        data = {key: value for key, value in data.items() if key not in extra} | {"extra": extra}
    for key, child_type in _CHILDREN[record_type].items():
        if (items := data.get(key)) and isinstance(items, list):
            data = data | {key: [_nest_extra(item, child_type) for item in items]}
    return data


def _matches_shared_field(record_type: type[Record], key: str, value: Any) -> bool:
    if value is None or (record_type, key) not in _SHARED_FIELD_TYPES:
        return False
    try:
        msgspec.convert(value, _SHARED_FIELD_TYPES[record_type, key])
    except msgspec.ValidationError:
        return False
    return True


def _flatten_extra(data: dict[str, Any], record_type: type[Record]) -> None:
    for key, child_type in _CHILDREN.get(record_type, {}).items():
        for item in data.get(key, ()):
            _flatten_extra(item, child_type)
    if "extra" in data:
        for key, value in data.pop("extra").items():
            data.setdefault(key, value)
