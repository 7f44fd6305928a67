"""`turnsense card`."""

from typing import Annotated

import typer

import turnsense
from turnsense.card import Card
from turnsense.cli.score_tables import show_scores
from turnsense.cli.tagging import ModelName
from turnsense.cli.terminal import create_table, escape_controls, print_json, print_renderable


def card(
    model: ModelName,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object instead of tables.")] = False,
) -> None:
    """Show a model's labels, training data and dev scores.

    \b
    Examples:
      turnsense card model
      turnsense card model --json | jq .intents
    """
    model_card = turnsense.load(model).card
    if json:
        print_json(model_card)
        return
    rows = create_table("Model", escape_controls(model))
    for heading, values in _summarise_card(model_card).items():
        if values:
            rows.add_row(heading, escape_controls(", ".join(values)))
    print_renderable(rows)
    show_dev_scores(model_card)


def show_dev_scores(model_card: Card) -> None:
    if model_card.dev_scores:
        show_scores(model_card.dev_scores, "Dev score")
    if distillation := model_card.distillation:
        show_scores(distillation.agreement, "Agreement with the teacher")
        print_renderable(
            f"On {distillation.held_out_turns:,} held-out turns, the student tagged "
            f"{distillation.speedup:g} times as fast as its teacher."
        )
    if model_card.notes:
        print_renderable(*map(escape_controls, model_card.notes))


def _summarise_card(model_card: Card) -> dict[str, list[str]]:
    return {
        "Recipe": [model_card.recipe, *(f"{name} {value}" for name, value in model_card.variant.items())]
        if model_card.recipe
        else [],
        "Encoder": [model_card.encoder],
        "Base model": [model_card.base_model] if model_card.base_model else [],
        "Distilled from": [model_card.distillation.teacher] if model_card.distillation else [],
        "Speakers": [
            f"{name or 'any other'} ({', '.join(tasks) or 'context only'})"
            for name, tasks in model_card.speakers.items()
        ],
        "Intents": model_card.intents,
        "Slots": model_card.slots,
        "State slots": model_card.state_slots,
        "Concepts": [concept.name for concept in model_card.concepts],
        **{f"Labels of {name}": labels for name, labels in model_card.labels.items()},
        "Data": [f"{name} {size:,}" for name, size in model_card.data.items()],
        "Training": [f"{name} {value}" for name, value in model_card.training.items()],
    }
