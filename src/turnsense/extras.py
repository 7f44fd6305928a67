"""Report which optional install a feature needs."""

from importlib.util import find_spec

from turnsense.errors import TurnsenseError

TRAINING_MODULES = ("torch", "onnx")  # the modules of the `train` extra


def require_extra(extra: str, feature: str, *modules: str, otherwise: str = "") -> None:
    """Raise `TurnsenseError` for `feature` unless all of `modules`, which `extra` installs, are present."""
    if not all(map(find_spec, modules)):
        remedy = f"in turnsense's directory, run `pip install '.[{extra}]'`. {otherwise}"
        raise TurnsenseError(f"{feature} needs the `{extra}` extra: {remedy}".strip())
