"""All that a conversation remembers. Its size is bounded, and it can be saved as JSON."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct, field

from turnsense.errors import InputError
from turnsense.runtime.speakers import SpeakerMemory
from turnsense.storage.migrations import migrate_memory
from turnsense.text.transcript import Utterance

FORMAT = 2
_DTYPES = {"float32": "<f4", "int64": "<i8"}


class Memory(Struct, kw_only=True):
    format: int = FORMAT
    fingerprint: str = field(name="model")  # of the model that computed the vectors
    speakers: SpeakerMemory
    now: datetime | None
    turn_count: int = field(name="turns", default=0)
    context: np.ndarray | None = None
    utterance: Utterance = field(default_factory=Utterance)
    tasks: dict[str, Any] = {}  # task name -> an instance of its decoder's `memory_type`


def encode_memory(memory: Memory) -> str:
    return msgspec.json.encode(memory, enc_hook=_encode_array).decode()


def decode_memory(saved: str | bytes, fingerprint: str, memory_types: Mapping[str, type[Struct]]) -> Memory:
    """Read the JSON that the model of `fingerprint` saved, in this format or an earlier one."""
    try:
        data = msgspec.json.decode(saved, type=dict)
        if (version := data.get("format", 1)) not in range(1, FORMAT + 1):
            raise InputError(f"The saved conversation has a format above {FORMAT}. Upgrade turnsense.")
        memory = msgspec.convert(
            migrate_memory(data) if version == 1 else data, Memory, dec_hook=_decode_array
        )
        if memory.fingerprint != fingerprint:
            raise InputError(
                "Another model saved this conversation. Start a new one and add its turns again."
            )
        memory.tasks = {
            name: msgspec.convert(
                memory.tasks.get(name, {}), memory_type, str_keys=True, dec_hook=_decode_array
            )
            for name, memory_type in memory_types.items()
        }
    except (msgspec.DecodeError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"Expected the text that a conversation's save() returns ({error}).") from None
    return memory


def _encode_array(array: Any) -> tuple[str, tuple[int, ...], bytes]:
    name = "float32" if array.dtype.kind == "f" else "int64"
    return name, array.shape, array.astype(_DTYPES[name], copy=False).tobytes()


def _decode_array(_: type, encoded: Any) -> Any:
    name, shape, data = encoded
    if 0 in shape[1:]:  # such an array could declare any number of rows, and the work would grow with it
        raise TypeError("an array has no columns")
    return np.frombuffer(msgspec.convert(data, bytes), _DTYPES[name]).reshape(shape)
