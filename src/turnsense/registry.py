"""The tasks and recipes, by name. Entries are import paths, so that nothing is imported before its use."""

from collections.abc import Iterable
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from turnsense.errors import InputError

if TYPE_CHECKING:
    from turnsense.runtime.recipe import Recipe
    from turnsense.tasks.protocols import Task

TASK_PATHS = {
    "intent": "turnsense.tasks.intent:IntentTask",
    "multi_intent": "turnsense.tasks.multi_intent:MultiIntentTask",
    "slots": "turnsense.tasks.slots:SlotsTask",
    "state": "turnsense.tasks.state:StateTask",
    "negation": "turnsense.tasks.negation:NegationTask",
    "entities": "turnsense.tasks.entities:EntitiesTask",
    "findings": "turnsense.tasks.findings:FindingsTask",
    "attributes": "turnsense.tasks.attributes:AttributesTask",
    "history": "turnsense.tasks.history:HistoryTask",
    "turn_labels": "turnsense.tasks.classification:TurnLabelTask",
    "dialogue_labels": "turnsense.tasks.classification:DialogueLabelTask",
}
RECIPE_PATHS = {
    "mensio-2018": "turnsense.recipes.mensio:MensioRecipe",
    "kannan-2018": "turnsense.recipes.kannan:KannanRecipe",
}


def register_task(name: str, path: str) -> None:
    """Add the `Task` class at `path`, written as "module:attribute", to this process."""
    TASK_PATHS[name] = path


def get_task(name: str) -> "Task":
    return _create_task(TASK_PATHS[name])


def get_tasks() -> "tuple[Task, ...]":
    """Return the registered tasks in order of registration, but each after its dependencies."""
    return _sort_tasks(tuple(TASK_PATHS.values()))


def get_recipe(name: str) -> "Recipe":
    if (path := RECIPE_PATHS.get(name.strip().lower())) is None:
        raise InputError(f"Unknown recipe {name!r}. Choose from {', '.join(RECIPE_PATHS)}.")
    recipe: Recipe = resolve_name(path)()
    return recipe


@cache
def _create_task(path: str) -> "Task":
    task: Task = resolve_name(path)()
    return task


@cache
def _sort_tasks(paths: tuple[str, ...]) -> "tuple[Task, ...]":
    tasks = {task.name: task for task in map(_create_task, paths)}
    ordered: dict[str, Task] = {}

    def add_tasks(names: Iterable[str]) -> None:
        for name in names:
            if name in tasks and name not in ordered:
                add_tasks(tasks[name].dependencies)
                ordered[name] = tasks[name]

    add_tasks(tasks)
    return tuple(ordered.values())
