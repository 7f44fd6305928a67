"""Run one of a model's ONNX files."""

import ctypes
import os
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias
from weakref import WeakSet

from numpy.typing import NDArray

from turnsense.errors import ModelError

# Official builds otherwise keep a device id and report usage from the moment that they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

Array: TypeAlias = NDArray[Any]


_THREADED_SESSIONS: WeakSet[Any] = WeakSet()


def _retain_threaded_sessions() -> None:
    """A forked child has none of a session's threads. It runs, but freeing it would wait for them."""
    for session in _THREADED_SESSIONS:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_retain_threaded_sessions)


class OnnxGraph:
    """An inference session that threads can share. `thread_count` includes the calling thread.

    With `is_lazy`, the file is read at once, because it may be deleted, but the session starts on first use.
    """

    def __init__(self, path: Path, thread_count: int = 1, *, is_lazy: bool = False) -> None:
        self._path, self._thread_count = path, thread_count
        self._source: Path | bytes = path
        if is_lazy and path.is_file():
            self._source = path.read_bytes()
        else:
            _ = self._session

    @cached_property
    def _session(self) -> Any:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._thread_count
        options.add_session_config_entry("session.force_spinning_stop", "1")  # idle between turns
        options.log_severity_level = 4
        options.enable_mem_pattern = False  # it would keep a plan for every input shape
        try:
            session = onnxruntime.InferenceSession(self._source, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise ModelError(f"{self._path} is missing or damaged. Copy or train the model again.") from error
        if self._thread_count > 1:
            _THREADED_SESSIONS.add(session)
        return session

    @cached_property
    def input_shapes(self) -> dict[str, list[int | str]]:
        """The shape of each input. An export drops the inputs that a model's tasks do not need."""
        return {item.name: item.shape for item in self._session.get_inputs()}

    @cached_property
    def _output_names(self) -> list[str]:
        return [item.name for item in self._session.get_outputs()]

    def __call__(self, **arrays: Array) -> dict[str, Array]:
        try:
            results = self._session.run(
                self._output_names, {name: arrays[name] for name in self.input_shapes}
            )
        except (Fail, InvalidArgument, RuntimeException):
            raise ModelError(
                f"{self._path} does not fit the model's other files. Copy or train the model again."
            ) from None
        return dict(zip(self._output_names, results, strict=True))
