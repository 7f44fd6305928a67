"""The negation task: a rule that keeps "don't cancel it" from being the intent to cancel."""

from pathlib import Path
from typing import Any

from turnsense.schema import Schema
from turnsense.tasks.protocols import Decoder, Task


class NegationTask(Task):
    name = "negation"
    dependencies = ("intent", "slots")

    def create_decoder(self, schema: Schema, model_directory: Path) -> Decoder[Any] | None:
        if schema.tasks.keys().isdisjoint(("intent", "multi_intent")):
            return None
        from turnsense.tasks.negation.decoder import NegationDecoder

        return NegationDecoder()
