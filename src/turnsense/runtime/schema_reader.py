"""Read a model's schema, with each task's part in its own type."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from turnsense.card import Card
from turnsense.errors import ModelError
from turnsense.registry import TASK_PATHS, get_task
from turnsense.schema import Schema
from turnsense.storage.migrations import migrate_schema
from turnsense.storage.model_directory import SCHEMA_FILE, create_damage_error, read_json


def read_schema(model_directory: Path, card: Card) -> Schema:
    path = model_directory / SCHEMA_FILE
    data = read_json(path, dict)
    try:
        schema = msgspec.convert(migrate_schema(data) if card.format == 1 else data, Schema)
        if unknown := sorted(schema.tasks.keys() - TASK_PATHS.keys()):
            raise ModelError(
                f"{model_directory} has the task {unknown[0]!r}, which is not registered. Upgrade turnsense, "
                "or call register_task before loading the model."
            )
        tasks = {
            name: msgspec.convert(part, get_task(name).schema_type) for name, part in schema.tasks.items()
        }
    except (msgspec.ValidationError, KeyError, TypeError) as error:
        raise create_damage_error(path, str(error)) from None
    schema = replace(schema, tasks=tasks)
    # A format-1 card has no digest of the schema, but it repeats the roles and the labels.
    if card.format == 1 and any(
        set(value) != set(getattr(card, key)) for key, value in describe_schema(schema).items()
    ):
        raise create_damage_error(path, "its labels are not those in card.json")
    return schema


def describe_schema(schema: Schema) -> dict[str, Any]:
    """Return the fields of `Card` that list the roles and labels of `schema`."""
    fields: dict[str, Any] = {"speakers": {role.name: role.tasks for role in schema.roles}}
    fields |= {"intents": [], "slots": [], "state_slots": [], "concepts": [], "labels": {}}
    for name in schema.tasks:
        description = get_task(name).describe_labels(schema)
        fields |= description | {"labels": fields["labels"] | description.get("labels", {})}
    return fields
