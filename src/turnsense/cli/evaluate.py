"""`turnsense evaluate`."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

import turnsense
from turnsense import evaluation, formats
from turnsense.cli.exits import FAILED
from turnsense.cli.inputs import Columns, Format, Inputs, SkipBad, open_inputs
from turnsense.cli.label_table_options import LabelFields, LabelTablePath, load_label_table
from turnsense.cli.score_tables import show_evaluation
from turnsense.cli.tagging import ModelName, SpeakerLog, Speakers, parse_speaker_mapping
from turnsense.cli.terminal import print_json, print_note
from turnsense.cli.training_options import TrustPredictions
from turnsense.dialogue import Dialogue, reject_predictions
from turnsense.errors import InputError
from turnsense.formats.object_store import resolve_location
from turnsense.formats.writer import get_output_format
from turnsense.registry import get_tasks
from turnsense.storage.model_directory import CONFIG_FILE
from turnsense.storage.paths import protect_inputs

if TYPE_CHECKING:
    from turnsense.runtime.model import Model

_MAX_LISTED_INTENT_COUNT = 10


def evaluate(
    model: ModelName,
    files: Inputs,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object instead of tables.")] = False,
    fail_under: Annotated[
        list[str] | None,
        typer.Option(metavar="METRIC=VALUE", help="Exit with 1 if a score is below this. May be repeated."),
    ] = None,
    errors: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every conversation that has a wrong turn.")
    ] = None,
    compare: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Show what was fixed and broken since this model.")
    ] = None,
    folds: Annotated[
        int | None,
        typer.Option(
            min=2, metavar="K", help="Cross-validate: train K times on the files, as MODEL was trained."
        ),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, metavar="P", help="Reject intents with a lower confidence.")
    ] = None,
    labels: LabelTablePath = None,
    label_field: LabelFields = None,
    speaker: Speakers = None,
    trust_predictions: TrustPredictions = False,
    format: Format = None,
    column: Columns = None,
    skip_bad: SkipBad = False,
) -> None:
    """Score a model on labelled conversations.

    Prints scores per label, the most frequent confusions with example turns, and the overall scores.

    \b
    Examples:
      turnsense evaluate model test.jsonl
      turnsense evaluate model test.jsonl --fail-under intent_accuracy=90 --errors errors.csv
      turnsense evaluate model-2 test.jsonl --compare model
      turnsense evaluate model labelled.jsonl --folds 5 --json | jq .scores
    """
    roles, minimums = parse_speaker_mapping(speaker), _parse_minimums(fail_under or ())
    if folds and compare:
        raise typer.BadParameter("it cannot be combined with --compare.", param_hint="--folds")
    if errors:
        protect_inputs(errors, [labels, model, compare])
        get_output_format(resolve_location(errors), None)
    wrong_dialogues: list[Dialogue] = []
    on_error = wrong_dialogues.append if errors else None
    with open_inputs(format, column, skip_bad, out=errors) as read:
        dialogues, loaded = read(files), turnsense.load(model, threshold=threshold)
        if table := load_label_table(labels, label_field):
            dialogues = table.join_dialogues(dialogues)
        if folds:
            labelled = list(dialogues if trust_predictions else reject_predictions(dialogues))
            result = evaluation.cross_validate(
                lambda data: _train_like(loaded, data), labelled, folds, speakers=roles, on_error=on_error
            )
        else:
            tagger = _ModelTagger(loaded)
            other = turnsense.load(compare, threshold=threshold) if compare else None
            result = evaluation.evaluate(
                tagger,
                dialogues,
                speakers=roles,
                trust_predictions=trust_predictions,
                compare=other,
                on_error=on_error,
            )
            tagger.print_summary()
    if not (result.scores or result.labels):
        raise InputError(
            f"None of the {result.turns:,} turns has a label of this model to compare with. "
            + "".join(f"The model predicts the field {name}. " for name in loaded.card.labels)
            + "Give labelled conversations, or use `turnsense tag` to see the predictions."
        )
    (print_json if json else show_evaluation)(result)
    if not folds:
        _warn_about_unknown_intents(result, loaded.card.intents)
    if result.training_overlap:
        print_note(
            f"Warning: {result.training_overlap:,} of the {result.dialogues:,} conversations are in "
            "the model's training data, so the scores are too high."
        )
    for name, count in result.llm_labelled_dialogues.items():
        print_note(
            f"Warning: the LLM {name} labelled {count:,} of the {result.dialogues:,} conversations, "
            "so the scores measure agreement with it, not accuracy."
        )
    if errors and wrong_dialogues:
        formats.write(wrong_dialogues, errors)
        print_note(f"Wrote the {len(wrong_dialogues):,} conversations with errors to {errors}.")
    elif errors:
        print_note(f"There are no errors, so {errors} was not written.")
    _check_minimums(result.scores, minimums)


class _ModelTagger(SpeakerLog):
    """Exposes the model's `path`, where `evaluate` finds the digests of its training data."""

    def __init__(self, model: "Model") -> None:
        super().__init__(model)
        self.path = model.path


def _train_like(model: "Model", dialogues: list[Dialogue]) -> "Model":
    """Train on `dialogues` with the config and the concepts of `model`."""
    config_path = model.path / CONFIG_FILE
    with TemporaryDirectory() as directory:
        turnsense.train(
            dialogues,
            fold_directory := Path(directory) / "model",
            config=config_path if config_path.is_file() else None,
            concepts=model.card.concepts or None,
            recipe=model.card.recipe,
            trust_predictions=True,
            **model.card.variant,  # type: ignore[arg-type]
        )
        return turnsense.load(fold_directory, threshold=model.schema.settings.out_of_scope_threshold)


def _warn_about_unknown_intents(result: evaluation.Evaluation, model_intents: Sequence[str]) -> None:
    rows = [*result.labels.get("intent", ()), *result.labels.get("intents", ())]
    names = sorted({row.label for row in rows if row.label and row.support} - set(model_intents))
    if names and model_intents:
        print_note(
            f"Warning: the model does not have {len(names):,} of the data's intents, so their turns count as "
            f"errors: {', '.join(map(repr, names[:_MAX_LISTED_INTENT_COUNT]))}. Check their spelling."
        )


def _parse_minimums(pairs: Sequence[str]) -> dict[str, float]:
    all_metrics = filter(None, (task.create_metrics() for task in get_tasks()))
    names = [name for metrics in all_metrics for name in metrics.score_names if not name.endswith("_error")]
    minimums = {}
    for pair in pairs:
        name, _, value = (part.strip() for part in pair.partition("="))
        try:
            minimums[name] = float(value.removesuffix("%"))
        except ValueError:
            minimums[name] = math.nan
        # A minimum such as 0.9 is meant as a fraction, and would pass every model.
        is_known = name in names or re.fullmatch(r"(dialogue|turn)_.+_(accuracy|null_recall)", name)
        if not is_known or not 1 < minimums[name] <= 100:
            raise typer.BadParameter(
                f"expected METRIC=VALUE with a percentage above 1, as in intent_accuracy=90, "
                f"and got {pair!r}. "
                f"The metrics are: {', '.join(names)}.",
                param_hint="--fail-under",
            )
    return minimums


def _check_minimums(scores: dict[str, float], minimums: dict[str, float]) -> None:
    failures = [
        f"Failed: {name} is {scores[name]:g}, below {minimum:g}."
        if name in scores
        else f"Failed: the data has no labels for {name}."
        for name, minimum in minimums.items()
        if scores.get(name, -1) < minimum
    ]
    if failures:
        print_note(*failures)
        raise typer.Exit(FAILED)
