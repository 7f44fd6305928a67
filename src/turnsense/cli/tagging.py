"""The model argument, worker options and speaker report that the commands which run a model share."""

from collections import Counter
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from turnsense.batch import Workers, get_default_process_count
from turnsense.batch.tagging import TaggingOptions, list_speaker_roles, tag_with_options
from turnsense.cli.terminal import print_note
from turnsense.dialogue import Dialogue

if TYPE_CHECKING:
    from turnsense.runtime.model import Model

ModelName: TypeAlias = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model directory, or `symptoms` for the starter.")
]
Speakers: TypeAlias = Annotated[
    list[str] | None,
    typer.Option(
        "--speaker",
        metavar="NAME=ROLE",
        help="The model's role for a speaker name. By default it is inferred. May be repeated.",
    ),
]
ProcessCount: TypeAlias = Annotated[
    int | None,
    typer.Option(
        "--workers",
        min=1,
        metavar="N",
        help="The number of processes for a large input. The default is one per core, where that is faster.",
    ),
]
RayAddress: TypeAlias = Annotated[
    str | None,
    typer.Option(
        "--ray", metavar="ADDRESS", help="Run on a Ray cluster: HOST:PORT, auto, or local to start one."
    ),
]

_MAX_REPORTED_SPEAKER_COUNT = 20


def create_workers(
    process_count: int | None, ray_address: str | None, *, uses_threads: bool = True
) -> Workers:
    if ray_address is None:
        return Workers(process_count or get_default_process_count(uses_threads=uses_threads))
    if process_count:
        raise typer.BadParameter(
            "it cannot be combined with --ray, which uses all cores.", param_hint="--workers"
        )
    return Workers(ray=ray_address)


def parse_speaker_mapping(pairs: Sequence[str] | None) -> dict[str, str] | None:
    speaker_mapping: dict[str, str] = {}
    for pair in pairs or ():
        name, separator, role = (part.strip() for part in pair.rpartition("="))
        if not (separator and role):
            message = f'expected NAME=ROLE, as in "Dr. Lee=doctor", and got {pair!r}.'
            raise typer.BadParameter(message, param_hint="--speaker")
        if speaker_mapping.setdefault(name, role) != role:
            raise typer.BadParameter(f"{name!r} is given two roles.", param_hint="--speaker")
    return speaker_mapping or None


class SpeakerLog:
    """Tags with a model, and counts the roles that it assigns to the first few speaker names."""

    def __init__(self, model: "Model", workers: Workers | None = None) -> None:
        self._model, self._workers = model, workers or Workers()
        self._role_counts: dict[str, Counter[str]] = {}
        self._is_truncated = False
        self._unseen_names: set[str] = set()

    def tag(self, dialogues: Iterable[Dialogue], **options: Any) -> Generator[Dialogue, None, None]:
        """Yield the tagged `dialogues`. `options` are the fields of `TaggingOptions`."""
        tagging_options = TaggingOptions(**options)
        self.expect_speakers(tagging_options)
        for dialogue in tag_with_options(self._model, dialogues, self._workers, tagging_options):
            self.add_role_counts(dict.fromkeys(list_speaker_roles(dialogue), 1))
            yield dialogue

    def expect_speakers(self, options: TaggingOptions) -> None:
        if options.redacted_slots is None:  # redaction may replace the names
            self._unseen_names = set(options.speakers or ())

    def print_summary(self) -> None:
        """Print each speaker's roles, and a warning for each expected name that had no turn."""
        for name, role_counts in self._role_counts.items():
            summary = ", ".join(f"{role} ({count:,})" for role, count in role_counts.most_common())
            roles = summary if role_counts.total() > 1 else next(iter(role_counts))
            print_note(f"Speaker {name or '(no name)'} -> {roles}")
        if self._is_truncated:
            print_note("More speakers were matched too: see speaker_role in the output.")
        for name in sorted(self._unseen_names):
            print_note(f"Warning: --speaker names {name!r}, who has no turn in the input.")

    def add_role_counts(self, dialogue_counts: Mapping[tuple[str, str | None], int]) -> None:
        """`dialogue_counts` maps (speaker name, role) to the number of dialogues with that pair."""
        for (name, role), dialogue_count in dialogue_counts.items():
            self._unseen_names = {
                other for other in self._unseen_names if other.casefold() != name.casefold()
            }
            if not role or role.casefold() == name.casefold():
                continue
            if name in self._role_counts or len(self._role_counts) < _MAX_REPORTED_SPEAKER_COUNT:
                self._role_counts.setdefault(name, Counter())[role] += dialogue_count
            else:
                self._is_truncated = True
