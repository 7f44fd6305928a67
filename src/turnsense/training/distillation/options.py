"""The options of a distillation run. This module imports no torch."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from turnsense.config import Device, ScheduleConfig
from turnsense.errors import InputError


class DistillationOptions(Struct, frozen=True, kw_only=True):
    seed: Annotated[int, Meta(ge=0)] = 0
    device: Device = "auto"
    minutes: float | None = None  # the time limit of the run
    steps: Annotated[int, Meta(ge=1)] | None = None  # None derives the step count from the data


def convert_options(values: dict[str, Any]) -> DistillationOptions:
    try:
        options = msgspec.convert(values, DistillationOptions)
    except msgspec.ValidationError as error:
        raise InputError(f"Invalid distillation option: {error}.") from None
    ScheduleConfig(minutes=options.minutes).validate_budget()
    return options
