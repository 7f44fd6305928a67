"""The stored part of the two classification tasks."""

from msgspec import Struct

from turnsense.dialogue import Scalar


class DialogueField(Struct, frozen=True):
    name: str
    values: list[Scalar]  # the index of None follows the last
    classifier: bytes = b""  # a serialised `KeyTurnClassifier`


class DialogueLabelSchema(Struct, frozen=True):
    fields: list[DialogueField]


class TurnField(Struct, frozen=True):
    name: str
    values: list[Scalar]  # the index of None follows the last
    role_indices: list[int] = []  # the roles whose turns have this field
    has_null_examples: bool = False
    temperature: float = 1.0
    null_shift: float = 0.0  # added to the logit of None


class TurnLabelSchema(Struct, frozen=True):
    fields: list[TurnField]
