"""The entities task: built-in entities by rule, for any model whose settings have `entity_types`."""

from pathlib import Path
from typing import Any

from turnsense.dialogue import Entity
from turnsense.schema import Schema
from turnsense.tasks.columns import Column
from turnsense.tasks.protocols import Decoder, Task


def format_entity(entity: Entity) -> str:
    """Return a line such as `money: 25 dollars (25 USD)`. Candidates are joined by "or"."""
    values = entity.candidates or ([] if entity.value is None else [entity.value])
    value = " or ".join(
        f"{item['from'] or ''}..{item['to'] or ''}" if isinstance(item, dict) else str(item)
        for item in values
    )
    value = f"{value} {entity.currency or ''}".strip()
    return f"{entity.type}: {entity.text}" + ("" if value in ("", entity.text) else f" ({value})")


class EntitiesTask(Task):
    name = "entities"
    columns = (Column("entities", "Entities", lambda turn, _: list(map(format_entity, turn.entities))),)

    def create_decoder(self, schema: Schema, model_directory: Path) -> Decoder[Any] | None:
        if not schema.settings.entity_types:
            return None
        from turnsense.tasks.entities.decoder import EntityDecoder

        return EntityDecoder(schema.settings.entity_types)
