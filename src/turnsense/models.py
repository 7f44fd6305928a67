"""Load, train, pretrain and distill models. Only training imports torch."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
from msgspec.structs import replace

from turnsense.concepts import Concept
from turnsense.config import (
    DEFAULT_OBJECTIVES,
    PRETRAINING_OBJECTIVES,
    TrainingConfig,
    convert_config,
    parse_objectives,
    read_config,
)
from turnsense.dialogue import Dialogue, ModelSettings, reject_predictions, require_dialogues
from turnsense.entities import parse_entity_types
from turnsense.errors import InputError
from turnsense.extras import TRAINING_MODULES, require_extra
from turnsense.registry import RECIPE_PATHS, TASK_PATHS, get_recipe, get_task
from turnsense.runtime.model import Model
from turnsense.storage.atomic import check_output_directory
from turnsense.storage.model_directory import CARD_FILE, list_model_files
from turnsense.storage.paths import PathLike, protect_inputs
from turnsense.tasks.protocols import parse_task_config
from turnsense.training.distillation.options import convert_options
from turnsense.training.inputs import DialogueSource, TrainingInputs

STARTER = "symptoms"
_STARTER_CACHE_VERSION = 4  # increment it when the shipped weights change
Data: TypeAlias = PathLike | Iterable[Dialogue]
Transcripts: TypeAlias = PathLike | Callable[[], Iterable[Dialogue]] | Sequence[Dialogue]


def load(
    path: PathLike, *, threshold: float | None = None, entities: str | Sequence[str] | None = None
) -> Model:
    """Open a model directory, or the starter by its name, `symptoms`.

    An intent whose confidence is below `threshold` becomes out of scope. `entities` adds built-in entities
    to each turn: "all", or a list of types.
    """
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"Expected a threshold from 0 to 1, not {threshold}.")
    settings = ModelSettings(None if entities is None else list(parse_entity_types(entities)), threshold)
    return Model(_resolve_model_directory(path), settings)


def get_starter_directory() -> Path:
    from platformdirs import user_cache_path

    cache_directory = Path(os.environ.get("TURNSENSE_CACHE") or user_cache_path("turnsense"))
    return cache_directory / f"{STARTER}-{_STARTER_CACHE_VERSION}"


def train(
    data: Data,
    out: PathLike,
    *,
    dev: Data | None = None,
    encoder: PathLike | None = None,
    seed: int | None = None,
    concepts: PathLike | Sequence[Concept] | None = None,
    schema: PathLike | None = None,
    unlabelled: Transcripts | None = None,
    minutes: float | None = None,
    steps: Sequence[int] | None = None,
    objective: str | None = None,
    recipe: str | None = None,
    base_model: PathLike | None = None,
    device: str | None = None,
    config: TrainingConfig | PathLike | None = None,
    trust_predictions: bool = False,
    progress: bool = True,
    **recipe_options: object,
) -> Model:
    """Train a model and save it in the directory `out`, whose earlier model is replaced only on success.

    The keywords override `config`. `minutes` is the budget of a run with `unlabelled` data, and `steps`,
    as on a model's card, reproduces one. Training continues from `base_model`, if given. A `recipe` trains
    a paper's system, whose options are the other keywords. `schema` is a YAML file that describes the
    labels; with it, `data` may be empty.
    """
    require_extra("train", "Training", *TRAINING_MODULES)
    if unlabelled is None and (minutes, steps, objective) != (None, None, None):
        raise InputError(
            "Minutes, steps and objective are for unlabelled data. Give some, or leave them out."
        )
    base_model = None if base_model is None else _resolve_model_directory(base_model)
    fields = {"seed": seed, "encoder": encoder, "base_model": base_model, "device": device}
    resolved = _merge_config(config, fields, objective, minutes, steps, recipe, recipe_options)
    if resolved.base_model and (resolved.encoder or resolved.recipe):
        raise InputError(
            "A base model has its own encoder and network. Leave out --encoder and --recipe, or --from."
        )
    if schema is not None and resolved.recipe:
        raise InputError("A recipe trains only on labelled data. Leave out --schema or --recipe.")
    paths = (
        schema,
        data,
        dev,
        resolved.encoder,
        resolved.base_model,
        concepts,
        unlabelled,
        config,
        recipe_options.get("vectors"),
    )
    protect_inputs(out, _select_paths(*paths))
    check_output_directory(out, list_model_files)
    from turnsense.formats.label_specification import read_label_specification

    inputs = TrainingInputs(
        specification=None if schema is None else read_label_specification(schema),
        dialogues=_read_labelled(data, trust_predictions),
        dev=None if dev is None else _read_labelled(dev, trust_predictions),
        concepts=_read_concepts(concepts),
        unlabelled=None if unlabelled is None else _create_source(unlabelled),
    )
    if resolved.recipe:
        get_recipe(resolved.recipe.name).train_model(inputs, resolved, Path(out), progress)
    else:
        _train_network(inputs, resolved, Path(out), progress)
    return Model(out)


def pretrain(
    unlabelled: Transcripts,
    out: PathLike,
    *,
    encoder: PathLike | None = None,
    objective: str | None = None,
    minutes: float | None = None,
    steps: Sequence[int] | None = None,
    seed: int | None = None,
    device: str | None = None,
    config: TrainingConfig | PathLike | None = None,
    progress: bool = True,
) -> Path:
    """Adapt an encoder to transcripts and save it in the directory `out`, for `train(..., encoder=out)`."""
    require_extra("train", "Pretraining", *TRAINING_MODULES)
    resolved = _merge_config(
        config, {"seed": seed, "encoder": encoder, "device": device}, objective, minutes, steps
    )
    objectives = parse_objectives(
        resolved.schedule.objectives or DEFAULT_OBJECTIVES[:1], PRETRAINING_OBJECTIVES
    )
    resolved = replace(resolved, schedule=replace(resolved.schedule, objectives=objectives))
    resolved.schedule.validate_budget()
    protect_inputs(out, _select_paths(resolved.encoder, unlabelled, config))
    from turnsense.training.pretrain import pretrain_encoder

    pretrain_encoder(_create_source(unlabelled), resolved, Path(out), progress)
    return Path(out)


def distill(
    model: Model | PathLike,
    unlabelled: Data | Transcripts,
    out: PathLike,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    progress: bool = True,
) -> Model:
    """Train a faster model on the outputs of `model` for `unlabelled`, and save it in the directory `out`.

    `unlabelled` is read once, and its labels are ignored. `minutes` is a time limit, and `steps` replaces
    the default step count. The result's `card.distillation` has its agreement with `model` and its speed-up.
    """
    require_extra("train", "Distillation", *TRAINING_MODULES)
    from turnsense.starter.selection import has_cross_encoder

    options = convert_options(
        _omit_none({"minutes": minutes, "steps": steps, "seed": seed, "device": device})
    )
    directory = Path(model.path if isinstance(model, Model) else _resolve_model_directory(model))
    protect_inputs(out, _select_paths(directory, unlabelled))
    check_output_directory(out, list_model_files)
    teacher = _open_teacher(directory)
    if isinstance(unlabelled, str | os.PathLike) or callable(unlabelled):
        unlabelled = _create_source(unlabelled)()
    if has_cross_encoder(teacher.schema):
        from turnsense.starter.distillation import distill_starter

        distill_starter(teacher, unlabelled, options, Path(out), progress)
    else:
        from turnsense.training.distillation.run import distill_model

        distill_model(teacher, unlabelled, options, Path(out), progress)
    return Model(out)


def _open_teacher(directory: Path) -> Model:
    """Open the model without a caller's settings, which a student must not inherit."""
    teacher = Model(directory)
    if teacher.card.distillation:
        raise InputError(
            f"{directory} is already a student, and another would be no faster. "
            f"Distill its teacher, whose fingerprint is {teacher.card.distillation.teacher}."
        )
    if teacher.card.recipe:
        raise InputError(
            f"{directory} is a {teacher.card.recipe} model, which cannot be a teacher. "
            "Distill a model that was trained without --recipe."
        )
    return teacher


def _resolve_model_directory(path: PathLike) -> PathLike:
    """Return `path`, or the starter's directory, which is installed on first use."""
    if os.fspath(path) != STARTER or (Path(STARTER) / CARD_FILE).is_file():
        return path
    return _install_starter()


def _install_starter() -> Path:
    directory = get_starter_directory()
    if not (directory / CARD_FILE).is_file():
        from turnsense.starter.install import install_starter

        install_starter(directory)
    return directory


def _train_network(inputs: TrainingInputs, config: TrainingConfig, out: Path, progress: bool) -> None:
    from turnsense.starter.selection import uses_cross_encoder

    config.schedule.validate_budget()
    if uses_cross_encoder(inputs, config):
        from turnsense.starter.fine_tuning import fine_tune_model

        fine_tune_model(Path(config.base_model or _install_starter()), inputs, config, out, progress)
    else:
        from turnsense.training.run import train_model

        train_model(inputs, config, out, progress)


def _merge_config(
    config: TrainingConfig | PathLike | None,
    fields: Mapping[str, object],
    objective: str | None,
    minutes: float | None,
    steps: Sequence[int] | None,
    recipe: str | None = None,
    recipe_options: Mapping[str, object] | None = None,
) -> TrainingConfig:
    """Return `config`, or the defaults, overridden by the arguments that are not None."""
    if not isinstance(config, TrainingConfig):
        config = TrainingConfig() if config is None else read_config(Path(config))
    data = msgspec.to_builtins(config) | _omit_none(fields)
    if (minutes, steps) != (None, None):
        data["schedule"] |= {"minutes": minutes, "steps": steps}
    if (objectives := config.schedule.objectives if objective is None else objective) is not None:
        data["schedule"]["objectives"] = parse_objectives(objectives)
    if recipe is not None and recipe != (config.recipe and config.recipe.name):
        data["recipe"] = {"name": recipe, "options": {}}
    if data["recipe"]:
        data["recipe"]["options"] |= _omit_none(recipe_options or {})
    elif recipe_options:
        raise InputError(
            f"The default model has no option {next(iter(recipe_options))}. Leave it out, or give the recipe "
            f"that has it: {' or '.join(RECIPE_PATHS)}."
        )
    merged = convert_config(data)
    for name in merged.tasks:
        if name not in TASK_PATHS:
            raise InputError(
                f"Unknown task {name!r} in the training config. Choose from {', '.join(TASK_PATHS)}."
            )
        parse_task_config(get_task(name), merged)
    return merged


def _omit_none(values: Mapping[str, object]) -> dict[str, Any]:
    present = {name: value for name, value in values.items() if value is not None}
    return {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in present.items()
    }


def _select_paths(*values: object) -> list[PathLike]:
    return [value for value in values if isinstance(value, str | os.PathLike)]


def _read_labelled(data: Data, trust_predictions: bool) -> list[Dialogue]:
    from turnsense.formats import read

    dialogues = read(data) if isinstance(data, str | os.PathLike) else data
    return list(require_dialogues(dialogues) if trust_predictions else reject_predictions(dialogues))


def _read_concepts(concepts: PathLike | Sequence[Concept] | None) -> list[Concept]:
    if not isinstance(concepts, str | os.PathLike):
        return list(concepts or ())
    from turnsense.findings.vocabulary import symptoms
    from turnsense.formats.concepts import read_concepts

    is_starter = os.fspath(concepts) == STARTER and not Path(STARTER).is_file()
    return list(symptoms() if is_starter else read_concepts(concepts))


def _create_source(transcripts: Transcripts) -> DialogueSource:
    from turnsense.formats import read

    if isinstance(transcripts, str | os.PathLike):
        return lambda: read(transcripts)
    if callable(transcripts):
        return transcripts
    if not isinstance(transcripts, Sequence):
        raise InputError(
            "Unlabelled data is read several times. Give a path, a list, or a function that opens it."
        )
    return partial(iter, transcripts)
