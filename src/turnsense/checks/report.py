"""The result of `check`."""

from typing import Literal

from msgspec import Struct


class Example(Struct, omit_defaults=True):
    """`dialogue` is an id or, without one, `#` and the dialogue's number from 1. `turn` counts from 0."""

    detail: str
    dialogue: str | int | None = None
    turn: int | None = None
    text: str | None = None


class Problem(Struct):
    """An error prevents training or invalidates a score. A warning needs review."""

    kind: str
    severity: Literal["error", "warning"]
    advice: str
    examples: list[Example]


class Report(Struct):
    """`counts` has the labels of each kind (speakers, intents, slots and so on), most frequent first."""

    dialogues: int
    turns: int
    counts: dict[str, dict[str, int]]
    problems: list[Problem]

    @property
    def has_errors(self) -> bool:
        return any(problem.severity == "error" for problem in self.problems)
