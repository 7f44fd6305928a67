"""Find the reasons for unlabelled conversations, as candidate intents."""

from collections.abc import Collection

from turnsense.errors import InputError
from turnsense.explore.discovery.results import Assignment, Discovery, Group, Member
from turnsense.explore.index import Index
from turnsense.extras import require_extra
from turnsense.runtime.model import Model
from turnsense.storage.atomic import write_file_atomically
from turnsense.storage.paths import PathLike

__all__ = ["Assignment", "Discovery", "Group", "Member", "discover", "write_map"]


def discover(
    index: Index | PathLike,
    *,
    speakers: Collection[str] = (),
    max_groups: int | None = None,
    all_turns: bool = False,
    model: Model | None = None,
    field: str | None = None,
) -> Discovery:
    """Group the requests in `index`, and their follow-ups. Labels in the index are ignored.

    `speakers` names the customers, who are otherwise inferred. With `all_turns`, each of their turns is a
    request unless it is small talk. With `model`, only the dialogues that it calls unknown are grouped:
    those whose label `field` is None, or, for a model of intents, whose request is out of scope.
    """
    require_extra("explore", "Discovering intents", "sklearn", "scipy")
    from turnsense.explore.discovery.novelty import NoveltyFilter
    from turnsense.explore.discovery.pipeline import discover_groups

    if max_groups is not None and max_groups < 1:
        raise InputError(f"max_groups must be at least 1, not {max_groups}.")
    if field is not None and model is None:
        raise InputError(f"The field {field!r} is a label of a model. Pass the model as --model.")
    return discover_groups(
        index if isinstance(index, Index) else Index(index),
        [speakers] if isinstance(speakers, str) else speakers,
        max_groups,
        all_turns,
        NoveltyFilter(model, field) if model else None,
    )


def write_map(discovery: Discovery, path: PathLike) -> None:
    """Write `discovery` as one HTML file, which quotes turns, runs no script and loads nothing."""
    from turnsense.explore.discovery.map_page import render_map_page

    with write_file_atomically(path) as file:
        file.write(render_map_page(discovery).encode())
