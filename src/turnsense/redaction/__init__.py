"""Replace the personal data of dialogues with typed placeholders, such as `[NAME_1]`."""

from turnsense.redaction.placeholders import PLACEHOLDER_TYPES
from turnsense.redaction.redactor import redact, redact_dialogue

__all__ = ["PLACEHOLDER_TYPES", "redact", "redact_dialogue"]
