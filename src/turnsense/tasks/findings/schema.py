"""The concept vocabulary and its thresholds."""

from typing import NamedTuple

from msgspec import Struct, field

from turnsense.concepts import Concept


class CrossEncoderSettings(Struct, frozen=True):
    threshold: float  # the probability of any status above which a concept is a finding
    # The encoder rereads a window if the gate is less certain of any concept. A student has None.
    min_gate_certainty: float | None
    temperature: float = 1.0  # divides the log odds, before `FindingsSchema.odds_scale` applies


class FindingsSchema(Struct, frozen=True):
    concepts: list[Concept]
    odds_scale: float = field(name="finding_odds", default=1.0)  # a factor on the odds of every finding
    # A window with no listed surface form and no concept match above this is skipped.
    match_threshold: float | None = field(name="finding_floor", default=None)
    cross_encoder: CrossEncoderSettings | None = None  # if set, the cross-encoder replaces the head


class FindingsTarget(NamedTuple):
    statuses: dict[int, int]  # concept index -> index in `STATUSES`
    recent_concepts: list[int]  # of the latest findings that were present
