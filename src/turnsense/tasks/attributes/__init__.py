"""The attributes task: each finding's onset, duration, severity, site, side and condition.

It also writes the reconciled `Dialogue.findings`, because an attribute can limit the scope of a denial.
"""

from pathlib import Path
from typing import Any

from turnsense.schema import Schema
from turnsense.tasks.findings.schema import FindingsSchema
from turnsense.tasks.protocols import Decoder, Task


class AttributesTask(Task):
    name = "attributes"
    dependencies = ("findings",)

    def create_decoder(self, schema: Schema, model_directory: Path) -> Decoder[Any] | None:
        if (findings_schema := schema.find_task(FindingsSchema)) is None:
            return None
        from turnsense.tasks.attributes.decoder import AttributeDecoder

        return AttributeDecoder(findings_schema.concepts)
