"""The vocabulary and calibration of a multi-label intent head."""

from msgspec import Struct


class MultiIntentSchema(Struct, frozen=True):
    """An intent's probability is the sigmoid of `logit / temperature + shift`."""

    intents: list[str]
    temperature: float = 1.0
    shift: float = 0.0
