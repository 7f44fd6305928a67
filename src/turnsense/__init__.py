"""Understand conversations turn by turn: intents, slots, state and findings."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from turnsense.concepts import Concept
from turnsense.config import TrainingConfig
from turnsense.dialogue import Dialogue, Entity, Evidence, Finding, Lexicon, Slot, Turn
from turnsense.errors import InputError, ModelError, TurnsenseError
from turnsense.registry import register_task

if TYPE_CHECKING:
    from turnsense.entities import extract_entities
    from turnsense.evaluation import evaluate
    from turnsense.formats import read, write
    from turnsense.models import distill, load, pretrain, train
    from turnsense.redaction import redact
    from turnsense.runtime.conversation import Conversation
    from turnsense.runtime.model import Model

__all__ = [
    "Concept",
    "Conversation",
    "Dialogue",
    "Entity",
    "Evidence",
    "Finding",
    "InputError",
    "Lexicon",
    "Model",
    "ModelError",
    "Slot",
    "TrainingConfig",
    "Turn",
    "TurnsenseError",
    "distill",
    "evaluate",
    "extract_entities",
    "load",
    "pretrain",
    "read",
    "redact",
    "register_task",
    "train",
    "write",
]

# Imported on first use, so that a command starts with only what it needs.
_LAZY_MODULES = {
    "Conversation": "runtime.conversation",
    "Model": "runtime.model",
    "distill": "models",
    "evaluate": "evaluation",
    "extract_entities": "entities",
    "load": "models",
    "pretrain": "models",
    "read": "formats",
    "redact": "redaction",
    "train": "models",
    "write": "formats",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'turnsense' has no attribute {name!r}")
    return getattr(import_module(f"turnsense.{_LAZY_MODULES[name]}"), name)
