"""The intent vocabulary, its transition counts and its calibration."""

from msgspec import Struct, field


class IntentSchema(Struct, frozen=True):
    intents: list[str]  # the index of out of scope follows the last
    transition_counts: list[tuple[int, int, int]] = field(name="intent_pairs", default_factory=list)
    temperature: float = 1.0
    out_of_scope_shift: float = 0.0  # added to the out-of-scope logit
