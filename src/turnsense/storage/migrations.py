"""Upgrade the decoded JSON of format 1 to format 2, in memory. A user's file is never rewritten."""

from typing import Any

# Task name -> the top-level keys of format 1 that belong to it. The first is empty if the task is unused.
_SCHEMA_KEYS = {
    "intent": ("intents", "intent_pairs", "temperature", "out_of_scope_shift"),
    "slots": ("slot_types", "whole_words", "slot_pairs"),
    "state": ("state_slots", "closed_values"),
    "findings": ("concepts", "finding_odds", "finding_floor"),
}
_MEMORY_KEYS = {"intent": ("intent", "belief"), "findings": ("recent", "reports")}


def migrate_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Return the content of a format-1 `schema.json` with each task's keys under `tasks`."""
    role_tasks = {name for role in schema["roles"] for name in role["tasks"]}
    tasks = {
        name: _select_keys(schema, keys)
        for name, keys in _SCHEMA_KEYS.items()
        if schema[keys[0]] or name in role_tasks
    }
    return _select_keys(schema, ("roles", "contextual", "lexicon", "value_kinds")) | {"tasks": tasks}


def migrate_memory(memory: dict[str, Any]) -> dict[str, Any]:
    """Return a format-1 saved conversation with each task's keys under `tasks`."""
    tasks = {name: _select_keys(memory, keys) for name, keys in _MEMORY_KEYS.items()}
    tasks["state"] = memory.get("state", {})
    return _select_keys(memory, ("model", "speakers", "now", "turns", "context")) | {"tasks": tasks}


def _select_keys(data: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: data[key] for key in keys if key in data}
