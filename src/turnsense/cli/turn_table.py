"""Tagged conversations as tables for a terminal."""

from collections.abc import Iterable, Iterator

from msgspec import UNSET

from turnsense.cli.terminal import create_table, escape_controls, print_renderable
from turnsense.dialogue import Dialogue, Turn
from turnsense.tasks.columns import get_columns


def show_dialogues(dialogues: Iterable[Dialogue]) -> None:
    for dialogue in dialogues:
        if rows := list(_create_rows(dialogue)):
            headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
            table = create_table(*headings, title=dialogue.id)
            for row in rows:
                table.add_row(*(_format_cell(row[heading]) for heading in headings))
            print_renderable(table)
        for column in get_columns(is_dialogue_level=True):
            if lines := column.format_lines(dialogue):
                table = create_table(column.heading)
                table.add_row(_format_cell(lines))
                print_renderable(table)


def _create_rows(dialogue: Dialogue) -> Iterator[dict[str, list[str]]]:
    """Yield for each turn the lines of each cell, by heading."""
    columns = get_columns()
    previous_turns: dict[str, Turn] = {}
    for turn in dialogue.turns:
        row = {"Speaker": [turn.speaker] if turn.speaker else [], "Text": turn.text.splitlines() or [""]}
        yield row | {
            column.heading: column.format_lines(turn, previous_turns.get(column.key)) for column in columns
        }
        previous_turns |= {column.key: turn for column in columns if column.get_value(turn) is not UNSET}


def _format_cell(lines: list[str]) -> str:
    return "\n".join(map(escape_controls, lines))
