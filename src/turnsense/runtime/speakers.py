"""Assign one of a model's roles to each speaker, by the speaker's name or else by their words."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct, field

from turnsense.backend.graph import Array, OnnxGraph
from turnsense.backend.text_encoder import EncodedText
from turnsense.errors import InputError
from turnsense.schema import DEFAULT_ROLE, Role
from turnsense.text.phrase_matcher import find_words

NO_ROLE = -1  # a speaker whose turns get no labels and give no context
_MAX_NAME_COUNT = 64
_MAX_EVIDENCE = 20.0  # in nats; the cap lets a diarised name's role change
_SHARED_ROLE_PROBABILITY = 0.002  # the probability that two names have one role
_PROGRAM_NAMES = frozenset({"agent", "assistant", "bot", "system", "tool"})
_CUSTOMER_NAMES = frozenset({"caller", "client", "customer", "patient", "user"})


class SpeakerMemory(Struct):
    mapping: dict[str, str] = field(name="given")  # the caller's speaker -> role mapping, case-folded
    evidence: dict[str, list[float]] = {}  # name -> log probability of each role
    last_role: int | None = field(name="last", default=None)


class RoleAssigner:
    def __init__(self, roles: list[Role], graph: OnnxGraph | None) -> None:
        self._roles = roles
        self._graph = graph
        self._role_indices = {
            role.name.casefold(): index for index, role in enumerate(roles) if role.name != DEFAULT_ROLE
        }
        self._customer_index = _find_customer_role(roles)

    def create_memory(self, mapping: Mapping[str, str] | None) -> SpeakerMemory:
        for role in (mapping or {}).values():
            if _fold_name(role) not in self._role_indices:
                role_names = ", ".join(role.name for role in self._roles if role.name) or "none with a name"
                raise InputError(f"The model has no speaker {role!r}. Its speakers are: {role_names}.")
        return SpeakerMemory({_fold_name(name): _fold_name(role) for name, role in (mapping or {}).items()})

    def needs_vectors(self, memory: SpeakerMemory, speaker: str | None) -> bool:
        """Whether the role of `speaker` is inferred from a turn's words."""
        name = _fold_name(speaker or "")
        return self._graph is not None and self._find_role(memory.mapping.get(name, name)) is None

    def assign_role(self, memory: SpeakerMemory, speaker: str | None, encoded: EncodedText | None) -> int:
        """`encoded` may be None unless `needs_vectors`."""
        name = _fold_name(speaker or "")
        role = self._find_role(memory.mapping.get(name, name))
        if self._graph is None:
            # With one role there is nothing to infer, but a bot's own turns are not its user's.
            return NO_ROLE if role is None and name in _PROGRAM_NAMES and self._role_indices else 0
        if role is None:
            assert encoded is not None
            role = self._infer_role(memory, name, self._graph(vectors=encoded.vectors)["roles"])
        elif name not in memory.evidence:
            _store_evidence(memory, name, np.where(np.arange(len(self._roles)) == role, 0.0, -_MAX_EVIDENCE))
        memory.last_role = role
        return role

    def _find_role(self, name: str) -> int | None:
        if name in self._role_indices:
            return self._role_indices[name]
        parts = {word[0] for word in find_words(name) if not word[0].isdigit()}  # "Patient 2"
        word = parts.pop() if len(parts) == 1 else ""
        return self._role_indices.get(word, self._customer_index if word in _CUSTOMER_NAMES else None)

    def _infer_role(self, memory: SpeakerMemory, name: str, log_probabilities: Array) -> int:
        if memory.last_role is None:
            log_probabilities = log_probabilities + np.log(
                np.array([role.start_probability for role in self._roles]) + 0.1
            )
        if not name:
            if memory.last_role is not None:
                log_probabilities = log_probabilities + np.log(
                    np.array(self._roles[memory.last_role].transition_probabilities) + 0.1
                )
            return int(log_probabilities.argmax())
        evidence = log_probabilities + memory.evidence.pop(name, 0.0)
        evidence = np.maximum(evidence - np.logaddexp.reduce(evidence), -_MAX_EVIDENCE)
        occupancy = np.exp([*memory.evidence.values(), [-np.inf] * len(log_probabilities)]).max(axis=0)
        _store_evidence(memory, name, evidence)
        return int((evidence + np.log(1 + _SHARED_ROLE_PROBABILITY - occupancy)).argmax())


def _find_customer_role(roles: list[Role]) -> int | None:
    """Return the index of the only role with a customer's name, or else of the only one with most tasks."""
    indices = [index for index, role in enumerate(roles) if role.name.casefold() in _CUSTOMER_NAMES]
    indices = indices or [
        index for index, role in enumerate(roles) if role.name.casefold() not in _PROGRAM_NAMES
    ]
    task_count = max((len(roles[index].tasks) for index in indices), default=0)
    indices = [index for index in indices if len(roles[index].tasks) == task_count]
    return indices[0] if len(indices) == 1 else None


def _fold_name(name: str) -> str:
    return name.strip().casefold()


def _store_evidence(memory: SpeakerMemory, name: str, evidence: Array) -> None:
    memory.evidence[name] = evidence.tolist()
    if len(memory.evidence) > _MAX_NAME_COUNT:
        del memory.evidence[next(iter(memory.evidence))]
