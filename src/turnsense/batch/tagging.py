"""Tag dialogues on workers, with the same output as `Model.tag`."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from turnsense.batch.executor import Workers, run
from turnsense.batch.jobs import Job, Result, Shard, deserialise_dialogues, serialise_dialogues, shards
from turnsense.dialogue import Dialogue
from turnsense.storage.model_directory import list_tagging_files

if TYPE_CHECKING:
    from turnsense.runtime.model import Model


@dataclass(frozen=True)
class TaggingOptions:
    """`speakers` and `now` are as for `Model.tag`. `redacted_slots` is as for `redact_dialogues`."""

    speakers: Mapping[str, str] | None = None
    now: datetime | None = None
    redacted_slots: tuple[str, ...] | None = None

    def validate(self, model: "Model") -> None:
        """Raise `InputError` for an option that `model` rejects, before any worker starts."""
        self.tag_dialogues(model, [])

    def tag_dialogues(self, model: "Model", dialogues: Iterable[Dialogue]) -> Iterator[Dialogue]:
        return redact_dialogues(
            model.tag(dialogues, speakers=self.speakers, now=self.now), self.redacted_slots
        )

    def tag_shard(self, model: "Model", shard: bytes) -> bytes:
        return serialise_dialogues(list(self.tag_dialogues(model, deserialise_dialogues(shard))))


def tag(
    model: "Model",
    dialogues: Iterable[Dialogue],
    workers: Workers,
    *,
    speakers: Mapping[str, str] | None = None,
    now: datetime | None = None,
) -> Iterator[Dialogue]:
    """Yield what `model.tag` would for the same keyword arguments, computed by `workers`."""
    return tag_with_options(model, dialogues, workers, TaggingOptions(speakers, now))


def tag_with_options(
    model: "Model", dialogues: Iterable[Dialogue], workers: Workers, options: TaggingOptions
) -> Iterator[Dialogue]:
    if workers == Workers():
        return options.tag_dialogues(model, dialogues)
    options.validate(model)
    job = create_model_job(model, options.tag_shard)
    results = run(job, map(serialise_dialogues, shards(dialogues)), workers, model)
    return (dialogue for result in results for dialogue in deserialise_dialogues(result))


def create_model_job(model: "Model", work: Callable[["Model", Shard], Result]) -> Job[Shard, Result]:
    """Return a job whose workers each load `model` and call `work`."""
    from turnsense.runtime.model import Model

    return Job(model.path, partial(Model, settings=model.settings), work, list_tagging_files(model.path))


def redact_dialogues(dialogues: Iterable[Dialogue], slots: Collection[str] | None) -> Iterator[Dialogue]:
    """Redact personal data and the values of `slots`. If `slots` is None, return `dialogues` unchanged."""
    if slots is None:
        return iter(dialogues)
    from turnsense.redaction import redact

    return redact(dialogues, slots=slots)


def build_dialogue_rows(tagged_dialogues: Iterable[Dialogue]) -> Iterator[dict[str, Any]]:
    """Yield the table row of each dialogue that has turns."""
    from turnsense.calls.rows import build_dialogue_row

    return (build_dialogue_row(dialogue) for dialogue in tagged_dialogues if dialogue.turns)


def list_speaker_roles(dialogue: Dialogue) -> list[tuple[str, str | None]]:
    """Return the (speaker name, model role) pairs of a tagged `dialogue`. An unnamed speaker's name is ""."""
    # A role is inferred from the preceding turns, so a speaker's last turn has the best estimate.
    # Unnamed turns may belong to several speakers, so each of their roles counts.
    named_roles: dict[str, str | None] = {}
    for turn in dialogue.turns:
        if turn.speaker:  # a turn without speech has no role
            named_roles[turn.speaker] = turn.speaker_role or named_roles.get(turn.speaker)
    unnamed_roles = dict.fromkeys(("", turn.speaker_role) for turn in dialogue.turns if not turn.speaker)
    return [*named_roles.items(), *unnamed_roles]
