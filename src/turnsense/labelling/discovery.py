"""Group a project's unlabelled dialogues by their request, and turn the user's edited groups into labels."""

import shutil
import threading
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from turnsense.dialogue import Dialogue
from turnsense.errors import InputError, TurnsenseError
from turnsense.explore.uncertainty import remove_predictions
from turnsense.labelling.changes import Change
from turnsense.labelling.project import AnnotationProject
from turnsense.runtime.sampling import Sample
from turnsense.storage.locks import hold_lock

_SAMPLE_TURN_COUNT = 20_000


class GroupMember(Struct):
    """The `turns` (indices) of the dialogue `key` that belong to a group. `text` is their request."""

    key: str
    turns: list[int]
    text: str = ""


class DiscoveredGroup(Struct):
    """`members` are a sample of the `size` requests."""

    name: str
    members: list[GroupMember]
    size: int = 0
    phrases: list[str] = []


class DiscoveryStatus(Struct, frozen=True):
    running: bool = False
    groups: list[DiscoveredGroup] | None = None
    error: str | None = None


class GroupDiscovery:
    def __init__(self, project: AnnotationProject) -> None:
        self.status = DiscoveryStatus()
        self._project = project

    def start(self) -> None:
        """Run discovery on a background thread. `status` has the result."""
        if not (dialogues := self._project.get_untouched_dialogues()):
            raise InputError("There are no unlabelled conversations to group.")
        if not self.status.running:
            self.status = DiscoveryStatus(running=True)
            threading.Thread(target=self._run_discovery, args=(dialogues,), daemon=True).start()

    def replace_groups(self, groups: list[DiscoveredGroup]) -> None:
        self.status = DiscoveryStatus(groups=groups)

    def save_labels(self) -> None:
        """Save each group's name as its members' intent, except in dialogues that were edited meanwhile."""
        untouched_dialogues = self._project.get_untouched_dialogues()
        changes: dict[str, list[Change]] = {}
        for group in self.status.groups or ():
            for member in group.members:
                if member.key in untouched_dialogues:
                    turn_changes = [
                        Change(index, "intent", after=group.name.strip()) for index in member.turns
                    ]
                    changes.setdefault(member.key, []).extend(turn_changes)
        self._project.edit_dialogues(changes)
        self._project.close_dialogues(changes)
        self.status = DiscoveryStatus()

    def _run_discovery(self, dialogues: Mapping[str, Dialogue]) -> None:
        status = DiscoveryStatus(error="Discovery failed. The terminal has the traceback.")
        try:
            status = DiscoveryStatus(groups=self._discover_groups(dialogues))
        except TurnsenseError as error:
            status = DiscoveryStatus(error=str(error))
        finally:
            self.status = status

    def _discover_groups(self, dialogues: Mapping[str, Dialogue]) -> list[DiscoveredGroup]:
        from turnsense.explore.discovery import discover
        from turnsense.explore.index import Index

        sample = Sample(_SAMPLE_TURN_COUNT)
        for index, (key, dialogue) in enumerate(dialogues.items()):  # the pool's order is pseudo-random
            sample.add_dialogue(index, replace(remove_predictions(dialogue), id=key))
        work_directory = self._project.work_directory
        index_directory = work_directory / "discovery-index"
        with hold_lock(work_directory / "discovery.lock", index_directory):
            shutil.rmtree(index_directory, ignore_errors=True)  # left by a killed process
            try:
                search_index = Index(index_directory, create=True)
                search_index.add(
                    list(sample.get_dialogues().values()), model=self._project.get_active_model()
                )
                discovery = discover(search_index)
            finally:
                shutil.rmtree(index_directory, ignore_errors=True)
        groups = []
        for group in discovery.requests:
            request_texts = {member.dialogue: member.text for member in reversed(group.members)}
            members = [
                GroupMember(key, indices, request_texts.get(key, dialogue.turns[indices[0]].text))
                for dialogue in discovery.starter
                if (key := str(dialogue.id))
                and (
                    indices := [
                        index for index, turn in enumerate(dialogue.turns) if turn.intent == group.name
                    ]
                )
            ]
            groups.append(DiscoveredGroup(group.name, members, group.size, group.phrases))
        return groups
