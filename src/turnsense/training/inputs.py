"""The data of a training run. This module imports no torch."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

from turnsense.concepts import Concept
from turnsense.dialogue import Dialogue

if TYPE_CHECKING:
    from turnsense.formats.label_specification import LabelSpecification

DialogueSource: TypeAlias = Callable[[], Iterable[Dialogue]]  # each call reads the data again


@dataclass(frozen=True)
class TrainingInputs:
    dialogues: list[Dialogue]
    dev: list[Dialogue] | None = None
    concepts: list[Concept] = field(default_factory=list)
    unlabelled: DialogueSource | None = None
    specification: "LabelSpecification | None" = None
    # These two have labels from `specification`, so neither is ever scored.
    derived_dialogues: list[Dialogue] = field(default_factory=list)
    calibration_dialogues: list[Dialogue] = field(default_factory=list)
