"""Each recipe's options. The defaults are the paper's best system, and a model's card stores its own."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, TypeAlias, TypeVar

import msgspec
from msgspec import Meta, Struct

from turnsense.config import TrainingConfig
from turnsense.errors import InputError
from turnsense.training.inputs import TrainingInputs

_Width: TypeAlias = Annotated[int, Meta(ge=2, le=2048)]
_EpochCount: TypeAlias = Annotated[int, Meta(ge=1, le=1000)]


class MensioOptions(Struct, frozen=True, kw_only=True):
    name: ClassVar[str] = "mensio-2018"
    cell: Literal["lstm", "gru", "none"] = "lstm"
    agent_words: bool = True
    crf: Literal["words", "vectors"] | None = None
    vectors: str | None = None  # a GloVe file
    width: _Width = 128
    epochs: _EpochCount = 12


class KannanOptions(Struct, frozen=True, kw_only=True):
    name: ClassVar[str] = "kannan-2018"
    window: Literal[1, 3, 5, 7, 9] = 3
    frozen: bool = False
    decoder: Literal["sequence", "feed-forward"] = "sequence"
    beam: Annotated[int, Meta(ge=1, le=100)] = 4
    width: _Width = 512
    epochs: _EpochCount = 20


Options = TypeVar("Options", MensioOptions, KannanOptions)
# An option and a value of it -> the options that then have no effect.
_EXCLUSIONS = {
    ("crf", "words"): ("cell", "agent_words", "width", "vectors"),
    ("crf", "vectors"): ("cell", "agent_words", "width"),
    ("decoder", "feed-forward"): ("beam",),
}
_CHOICES = {
    "cell": "lstm, gru or none",
    "crf": "words or vectors",
    "window": "1, 3, 5, 7 or 9",
    "decoder": "sequence or feed-forward",
}


def parse_options(options_type: type[Options], options: Mapping[str, object]) -> Options:
    values = {
        name: value.strip().lower() if isinstance(value, str) and name in _CHOICES else value
        for name, value in options.items()
    }
    for name, value in values.items():
        if name not in (names := options_type.__struct_fields__):
            raise InputError(f"{options_type.name} has no option {name}. It has: {', '.join(names)}.")
        try:
            msgspec.convert({name: value}, options_type)
        except msgspec.ValidationError as error:
            remedy = f"Choose {_CHOICES[name]}" if name in _CHOICES else str(error).partition(" - at")[0]
            raise InputError(f"The option {name} cannot be {value!r}. {remedy}.") from None
        if unused := [other for other in _EXCLUSIONS.get((name, str(value)), ()) if other in values]:
            raise InputError(f"With {name} {value}, {unused[0]} has no effect. Leave one of them out.")
    return msgspec.convert(values, options_type)


def get_effective_options(options: MensioOptions | KannanOptions) -> dict[str, str | int | bool]:
    """Return the options that had an effect, for a card, which names the word vectors as its encoder."""
    values = {name: value for name, value in msgspec.structs.asdict(options).items() if value is not None}
    unused = {other for item in values.items() for other in _EXCLUSIONS.get(item, ())} | {"vectors"}
    return {name: value for name, value in values.items() if name not in unused}


def reject_unused_arguments(
    recipe: str, config: TrainingConfig, inputs: TrainingInputs, reasons: dict[str, str]
) -> None:
    """Raise `InputError` if an argument of `train` is given that `recipe` ignores for one of `reasons`."""
    reasons = {
        "concepts": "learns only the labels in the data",
        "minutes": "counts epochs and steps, not time",
        **reasons,
    }
    arguments = {
        "concepts": inputs.concepts,
        "encoder": config.encoder,
        "minutes": config.schedule.minutes,
        "unlabelled": inputs.unlabelled,
    }
    for name, value in arguments.items():
        if value and name in reasons:
            raise InputError(f"{recipe} {reasons[name]}. Leave out {name}.")
