"""Paths into JSON values.

A path is keys and list indices joined by dots, such as `alternatives.0.content`. `|` separates alternative
paths, and the empty path is the value itself.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any


@cache
def parse_path(path: str) -> tuple[tuple[str, ...], ...]:
    """Return the steps of each alternative of `path`."""
    return tuple(tuple(filter(None, alternative.split("."))) for alternative in path.split("|"))


def get_value(root: Any, path: str | None) -> Any:
    """Return the value of the first alternative of `path` that is neither null nor an empty string."""
    if path is None:
        return None
    for steps in parse_path(path):
        value = root
        for step in steps:
            if isinstance(value, dict):
                value = value.get(step)
            elif isinstance(value, list) and step.isdigit() and int(step) < len(value):
                value = value[int(step)]
            else:
                value = None
        if value is not None and value != "":
            return value
    return None


def find_values(root: Any, path: str) -> Iterator[tuple[Any, Any]]:
    """Yield `(parent, value)` for each match of `path`, in which one `*` step matches every child.

    `parent` is the child that `*` matched, or `root` if `path` has no `*`.
    """
    prefix, wildcard, suffix = path.partition("*")
    children = get_value(root, prefix) if wildcard else [root]
    if isinstance(children, dict | list):
        for child in children.values() if isinstance(children, dict) else children:
            if (value := get_value(child, suffix if wildcard else prefix)) is not None:
                yield child, value
