"""`turnsense discover`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

import turnsense
from turnsense.cli.suggest import protect_labels
from turnsense.cli.terminal import (
    create_table,
    escape_controls,
    print_json,
    print_note,
    print_renderable,
    truncate_text,
)
from turnsense.errors import InputError
from turnsense.storage.paths import protect_inputs

if TYPE_CHECKING:
    from rich.table import Table

    from turnsense.explore.discovery import Discovery, Group


def discover(
    index: Annotated[Path, typer.Argument(metavar="INDEX", help="A directory written by `turnsense index`.")],
    map_path: Annotated[
        Path | None, typer.Option("--map", metavar="FILE", help="Draw the groups in this HTML file.")
    ] = None,
    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write dialogues labelled with the groups, to correct and train on."
        ),
    ] = None,
    assignments: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write each conversation's id and group, as JSON Lines or a table."
        ),
    ] = None,
    schema: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the groups as intents in a YAML label schema.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            "--model", metavar="MODEL", help="Group only the conversations that this model calls unknown."
        ),
    ] = None,
    field: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The label that --model checks. Default: the one with most values."
        ),
    ] = None,
    speaker: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Who makes the requests. Otherwise it is inferred. May be repeated."
        ),
    ] = None,
    max_groups: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Merge the most similar groups until N remain.")
    ] = None,
    all_turns: Annotated[
        bool, typer.Option("--all-turns", help="Treat every customer turn except small talk as a request.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="Print JSON instead of the tables.")] = False,
) -> None:
    """Group the conversations of an index by their reason, as candidate intents.

    Needs no labels and no number of groups. Ignores greetings, introductions, thanks and backchannels.

    \b
    Examples:
      turnsense discover index
      turnsense discover index --map map.html --labels starter.jsonl
      turnsense discover index --model model --assignments new-reasons.jsonl
      turnsense discover index --speaker Caller --max-groups 20
    """
    from turnsense.explore.discovery import discover, write_map
    from turnsense.formats.tables.plain_rows import write_rows

    output_paths = [path for path in (map_path, labels, assignments, schema) if path]
    if len({path.resolve() for path in output_paths}) < len(output_paths):
        raise typer.BadParameter("--map, --labels, --assignments and --schema require different files.")
    protect_labels(labels)
    protect_labels(schema)
    for path in output_paths:
        protect_inputs(path, [index, model])
    discovery = discover(
        index,
        speakers=speaker or (),
        max_groups=max_groups,
        all_turns=all_turns,
        model=turnsense.load(model) if model else None,
        field=field,
    )
    if not (discovery.requests or model):
        raise InputError(
            f"No three requests in {index} are similar. {_format_counts(discovery)} Index more conversations."
        )
    if assignments:
        write_rows(map(msgspec.structs.asdict, discovery.assignments), assignments)
    if labels and discovery.starter:
        turnsense.write(discovery.starter, labels)
    if schema and discovery.requests:
        _write_schema(discovery.requests, schema)
    if map_path:
        write_map(discovery, map_path)
    if json:
        print_json(_to_json(discovery))
    else:
        sections = {"Requests": discovery.requests, "Follow-ups": discovery.follow_ups}
        print_renderable(
            *(_create_group_table(title, groups) for title, groups in sections.items() if groups)
        )
    print_note(_format_counts(discovery))
    if discovery.sampled < discovery.turns:
        print_note(f"Sizes are estimates from a sample of {discovery.sampled:,} turns.")
    if not discovery.requests:
        print_note("There is no new reason: no three of the unknown conversations are similar.")
    elif labels:
        print_note(
            f"{labels} has {len(discovery.starter):,} dialogues. Correct them, then run `turnsense train`."
        )
    elif not output_paths:
        print_note("--map FILE draws the groups, and --labels FILE writes data to train on.")


def _write_schema(groups: Sequence["Group"], path: Path) -> None:
    from turnsense.formats.label_specification import (
        LabelDefinition,
        LabelSpecification,
        write_label_specification,
    )

    intents = (
        LabelDefinition(group.name, ", ".join(group.phrases), tuple(group.examples)) for group in groups
    )
    write_label_specification(LabelSpecification(intents=tuple(intents)), path)


def _format_counts(discovery: "Discovery") -> str:
    counts = ", ".join(f"{count:,} {name}" for name, count in discovery.get_turn_counts().items() if count)
    return f"Of {discovery.turns:,} turns: {counts}."


def _create_group_table(title: str, groups: Sequence["Group"]) -> "Table":
    table = create_table("Group", "Key phrases", "Example", "Turns", title=title, numbers=1)
    for group in groups:
        cells = group.name, ", ".join(group.phrases[:3]), truncate_text(group.examples[0]), f"{group.size:,}"
        table.add_row(*map(escape_controls, cells))
    return table


def _to_json(discovery: "Discovery") -> dict[str, Any]:
    fields = msgspec.structs.asdict(discovery)
    del fields["starter"], fields["assignments"]
    for section in ("requests", "follow_ups"):
        keys = "name", "size", "phrases", "examples"
        fields[section] = [{key: getattr(group, key) for key in keys} for group in fields[section]]
    return fields
