"""`turnsense search`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from turnsense.cli.terminal import (
    create_table,
    escape_controls,
    print_json,
    print_note,
    print_renderable,
    truncate_text,
)
from turnsense.dialogue import Turn
from turnsense.explore.hits import Filters, Hit

_Values: TypeAlias = list[str] | None


def search(
    index: Annotated[Path, typer.Argument(metavar="INDEX", help="A directory from `turnsense index`.")],
    text: Annotated[
        str | None,
        typer.Argument(
            metavar="[TEXT]", help="What a turn should mean. A phrase in double quotes must occur in it."
        ),
    ] = None,
    like: Annotated[
        str | None,
        typer.Option(metavar="DIALOGUE:TURN", help="Search for turns like this one. Turns count from 0."),
    ] = None,
    speaker: Annotated[_Values, typer.Option(metavar="NAME", help="Only this speaker's turns.")] = None,
    intent: Annotated[_Values, typer.Option(metavar="NAME", help="Only turns with this intent.")] = None,
    finding: Annotated[
        _Values, typer.Option(metavar="CONCEPT[=STATUS]", help="Only turns with this finding.")
    ] = None,
    meta: Annotated[
        _Values, typer.Option(metavar="KEY=VALUE", help="Only conversations with this in their meta.")
    ] = None,
    label: Annotated[
        _Values,
        typer.Option(metavar="FIELD=VALUE", help="Only conversations or turns with this in their labels."),
    ] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, metavar="N", help="The number of hits.")] = 10,
    around: Annotated[int, typer.Option(min=0, metavar="N", help="Turns to show on each side.")] = 1,
    context: Annotated[bool, typer.Option(help="Find a short reply by the question before it too.")] = True,
    json: Annotated[bool, typer.Option("--json", help="Print a JSON object for each hit.")] = False,
) -> None:
    """Find turns by meaning and by exact words, with the turns around them.

    A filter may be repeated, and a turn then needs any one of its values.

    \b
    Examples:
      turnsense search calls.index "I was charged twice"
      turnsense search calls.index '"cancel my account"' --label resolved=no
      turnsense search calls.index --like call-17:4 --speaker customer --meta date=2026-03
      turnsense search visits.index "no fever" --finding fever=absent --json
    """
    if (text is None) == (like is None):
        raise typer.BadParameter("give either a text or --like.", param_hint="TEXT")
    from turnsense.explore.index import Index

    filters = Filters(
        speaker=speaker or [],
        intent=intent or [],
        finding=finding or [],
        meta=_parse_key_values(meta, "--meta"),
        labels=_parse_key_values(label, "--label"),
    )
    example_turn = None if like is None else _parse_turn_name(like)
    hits = Index(index).search(
        text, like=example_turn, filters=filters, limit=limit, around=around, context=context
    )
    if not hits:
        print_note("No turn matches the search.")
        if intent or finding or label:
            print_note(
                "Intents, findings and labels come from the input files, or from `turnsense index --model`."
            )
    elif json:
        for hit in hits:
            print_json(hit.to_dict())
    else:
        _print_hits(hits)


def _parse_turn_name(like: str) -> tuple[str, int]:
    name, _, position = like.rpartition(":")
    if not (name and position.strip().isdecimal() and len(position) < 10):
        message = f"expected DIALOGUE:TURN, as in call-17:4, and got {like!r}."
        raise typer.BadParameter(message, param_hint="--like")
    return name, int(position)


def _parse_key_values(pairs: Sequence[str] | None, option: str) -> dict[str, list[str]]:
    values_by_key: dict[str, list[str]] = {}
    for pair in pairs or ():
        key, separator, value = pair.partition("=")
        if not (key.strip() and separator):
            raise typer.BadParameter(
                f"expected KEY=VALUE, as in queue=billing, and got {pair!r}.", param_hint=option
            )
        values_by_key.setdefault(key.strip().casefold(), []).append(value)
    return values_by_key


def _print_hits(hits: list[Hit]) -> None:
    for hit in hits:
        table = create_table("", "Speaker", "Text")
        table.show_header = False
        for turn in hit.before:
            table.add_row("", *_format_cells(turn), style="dim")
        table.add_row(
            ">", escape_controls(hit.turn.speaker or ""), escape_controls(hit.turn.text), style="bold"
        )
        for turn in hit.after:
            table.add_row("", *_format_cells(turn), style="dim")
        notes = "  exact match" * bool(hit.matches) + f"  said {hit.count:,} times" * (hit.count > 1)
        # Printed outside the table, which would wrap a long name that the user may want to copy.
        typer.echo(escape_controls(f"{hit.dialogue}:{hit.position}  score {hit.score:.2f}{notes}"))
        print_renderable(table)


def _format_cells(turn: Turn) -> tuple[str, str]:
    return escape_controls(turn.speaker or ""), escape_controls(truncate_text(turn.text))
