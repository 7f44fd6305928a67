"""Build a model's schema from the training data: its roles, and each task's label vocabulary."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

from msgspec.structs import replace

from turnsense.concepts import Concept
from turnsense.dialogue import Dialogue, ModelSettings
from turnsense.errors import InputError
from turnsense.registry import get_tasks
from turnsense.schema import DEFAULT_ROLE, Role, Schema, get_speaker_name
from turnsense.tasks.protocols import extend_vocabulary
from turnsense.tasks.values import build_lexicon, build_value_types

_MAX_ROLE_COUNT = 12


def build_schema(
    dialogues: Sequence[Dialogue], concepts: Sequence[Concept], base: Schema | None = None
) -> Schema:
    """Extend `base`, if given. `dialogues` must have passed through each task's `prepare_dialogues`."""
    task_schemas = {task.name: task.build_schema(dialogues, concepts, base) for task in get_tasks()}
    tasks = {name: task_schema for name, task_schema in task_schemas.items() if task_schema is not None}
    if not (
        tasks and any(task.get_dialogue_labels(dialogue) for dialogue in dialogues for task in get_tasks())
    ):
        raise InputError(
            'The data has no labels to learn from. Give some turns an "intent", "slots", "state", '
            '"findings" or "labels", or dialogues "labels"; '
            "transcripts without any go to --unlabelled or `turnsense pretrain`."
        )
    value_types = build_value_types(dialogues) | (base.value_types if base else {})
    settings = (dialogue.settings for dialogue in dialogues)
    schema = Schema(
        roles=_merge_roles(base.roles if base else [], _build_roles(dialogues, list(tasks))),
        contextual=bool(base and base.contextual) or any(len(dialogue.turns) > 1 for dialogue in dialogues),
        lexicon=build_lexicon(dialogues, value_types, base.lexicon if base else None),
        value_types=value_types,
        settings=reduce(ModelSettings.merge, settings, base.settings if base else ModelSettings()),
        tasks=tasks,
    )
    for task in get_tasks():
        schema = task.assign_roles(schema)
    return schema


def _build_roles(dialogues: Sequence[Dialogue], task_names: list[str]) -> list[Role]:
    names = _select_role_names(dialogues)
    indices = {name.casefold(): index for index, name in enumerate(names)}
    tasks = [task for task in get_tasks() if task.name in task_names]
    role_tasks: list[set[str]] = [set() for _ in names]
    start_counts: Counter[int] = Counter()
    transition_counts: list[Counter[int]] = [Counter() for _ in names]
    for dialogue in dialogues:
        roles = [
            indices.get(get_speaker_name(turn).casefold(), indices.get(DEFAULT_ROLE, 0))
            for turn in dialogue.turns
        ]
        start_counts.update(roles[:1])
        for role, next_role in pairwise(roles):
            transition_counts[role][next_role] += 1
        for role, turn in zip(roles, dialogue.turns, strict=True):
            role_tasks[role].update(task.name for task in tasks if task.get_labels(turn))
    return [
        Role(
            name,
            [task_name for task_name in task_names if task_name in role_tasks[role]],
            start_counts[role] / start_counts.total(),
            [
                transition_counts[role][other] / max(transition_counts[role].total(), 1)
                for other in range(len(names))
            ],
        )
        for role, name in enumerate(names)
    ]


def _select_role_names(dialogues: Sequence[Dialogue]) -> list[str]:
    spellings: dict[str, str] = {}
    dialogue_counts: Counter[str] = Counter()
    for dialogue in dialogues:
        names = [
            spellings.setdefault(name.casefold(), name) for name in map(get_speaker_name, dialogue.turns)
        ]
        dialogue_counts.update(list(dict.fromkeys(names)))
    if len(dialogue_counts) <= _MAX_ROLE_COUNT:
        return list(dialogue_counts)
    # These are people's names, and only the recurring ones are roles.
    min_count = max(2, 0.2 * len(dialogues))
    frequent = [name for name, count in dialogue_counts.most_common(_MAX_ROLE_COUNT) if count >= min_count]
    return extend_vocabulary(frequent, [DEFAULT_ROLE])


def _merge_roles(base_roles: list[Role], roles: list[Role]) -> list[Role]:
    """Keep the index and statistics of each of `base_roles`, and append the new `roles`."""
    keys = extend_vocabulary([], (role.name.casefold() for role in (*base_roles, *roles)))
    merged: dict[str, Role] = {}
    for group in (base_roles, roles):
        group_keys = [role.name.casefold() for role in group]
        for key, role in zip(group_keys, group, strict=True):
            transitions = dict(zip(group_keys, role.transition_probabilities, strict=True))
            resized = replace(role, transition_probabilities=[transitions.get(other, 0.0) for other in keys])
            first = merged.setdefault(key, resized)
            merged[key] = replace(first, tasks=extend_vocabulary(first.tasks, role.tasks))
    return list(merged.values())
