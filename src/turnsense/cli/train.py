"""`turnsense train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import turnsense
from turnsense.cli import recipe_options as recipes
from turnsense.cli.card import show_dev_scores
from turnsense.cli.inputs import Columns, Format, SkipBad, open_inputs
from turnsense.cli.label_table_options import LabelFields, LabelTablePath, load_label_table
from turnsense.cli.terminal import print_note
from turnsense.cli.training_options import (
    ConfigFile,
    Device,
    Encoder,
    Minutes,
    Objective,
    Quiet,
    Seed,
    Steps,
    TrustPredictions,
    create_dialogue_source,
    parse_step_counts,
)
from turnsense.storage.paths import protect_inputs


def train(
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Files or directories of labelled conversations, or - for standard input."),
    ] = None,
    *,
    out: Annotated[Path, typer.Option("--out", "-o", help="The directory to save the model in.")],
    dev: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Labelled conversations to calibrate and score the model on."),
    ] = None,
    labels: LabelTablePath = None,
    label_field: LabelFields = None,
    concepts: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="What findings are about, as YAML or CSV, or `symptoms` to build on the starter.",
        ),
    ] = None,
    schema: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Names and descriptions of the labels to learn, as YAML."),
    ] = None,
    unlabelled: Annotated[
        list[Path] | None,
        typer.Option(
            "--unlabelled",
            "--unlabeled",
            metavar="PATH",
            help="Conversations without labels to learn from too.",
        ),
    ] = None,
    minutes: Minutes = None,
    steps: Steps = None,
    objective: Objective = None,
    encoder: Encoder = None,
    seed: Seed = None,
    base_model: Annotated[
        str | None,
        typer.Option("--from", metavar="MODEL", help="A model to continue from, keeping its labels."),
    ] = None,
    device: Device = None,
    config: ConfigFile = None,
    trust_predictions: TrustPredictions = False,
    recipe: recipes.Recipe = None,
    width: recipes.Width = None,
    epochs: recipes.Epochs = None,
    cell: recipes.Cell = None,
    agent_words: recipes.AgentWords = None,
    crf: recipes.Crf = None,
    vectors: recipes.Vectors = None,
    window: recipes.Window = None,
    frozen: recipes.Frozen = None,
    decoder: recipes.Decoder = None,
    beam: recipes.Beam = None,
    quiet: Quiet = False,
    format: Format = None,
    column: Columns = None,
    skip_bad: SkipBad = False,
) -> None:
    """Train a model on labelled conversations.

    A model already in the directory is replaced only when training succeeds.

    \b
    Examples:
      turnsense train labelled.jsonl --out model
      turnsense train labelled/ --dev dev.csv --out model
      turnsense train labelled.jsonl --unlabelled calls/ --minutes 30 --out model
      turnsense train --schema schema.yml --unlabelled calls/ --out model
      turnsense train calls/ --labels crm.csv --label-field reason --out model
      turnsense train corrections.jsonl --from model --out model-2
      turnsense train visits.jsonl --concepts concepts.yml --out model
      turnsense train labelled.jsonl --recipe mensio-2018 --cell gru --out model
    """
    if not (files or schema):
        raise typer.BadParameter("give labelled conversations, or --schema.", param_hint="FILES")
    recipe_options: dict[str, Any] = {"width": width, "epochs": epochs}
    recipe_options |= {"cell": cell, "agent_words": agent_words, "crf": crf, "vectors": vectors}
    recipe_options |= {"window": window, "frozen": frozen, "decoder": decoder, "beam": beam}
    protect_inputs(out, [concepts, encoder, labels, *(unlabelled or ())])
    with open_inputs(format, column, skip_bad, out=out) as read:
        dialogues, dev_dialogues = read(files or []), read(dev) if dev else None
        if table := load_label_table(labels, label_field):
            dialogues = table.join_dialogues(dialogues)
            dev_dialogues = dev_dialogues and table.join_dialogues(dev_dialogues, require_match=False)
        model = turnsense.train(
            dialogues,
            out,
            dev=dev_dialogues,
            encoder=encoder,
            seed=seed,
            concepts=concepts,
            schema=schema,
            unlabelled=create_dialogue_source(read, unlabelled) if unlabelled else None,
            minutes=minutes,
            steps=parse_step_counts(steps),
            objective=objective,
            recipe=recipe,
            base_model=base_model,
            device=device,
            config=config,
            trust_predictions=trust_predictions,
            progress=not quiet,
            **{name: value for name, value in recipe_options.items() if value is not None},
        )
    if not quiet:
        show_dev_scores(model.card)
        print_note(f"Saved the model in {out}.")
