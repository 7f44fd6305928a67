"""Word documents: a transcript in paragraphs, or in a table with a row for each turn."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import docx
from docx.oxml.ns import qn

from turnsense.dialogue import Dialogue
from turnsense.formats.archives import read_archive, translate_archive_errors
from turnsense.formats.source import Source
from turnsense.formats.tables.columns import count_fields
from turnsense.formats.tables.header import read_records
from turnsense.formats.tables.table_reader import read_table
from turnsense.formats.transcripts.plain_text import parse_transcript

# `Paragraph.text` omits tracked insertions and content controls. Deleted text is not in `w:t` elements.
_VISIBLE_RUNS = ".//w:r[not(ancestor::w:moveFrom or ancestor::w:del or ancestor::w:txbxContent)]"


def read(source: Source) -> Iterator[Dialogue]:
    with translate_archive_errors(".docx document"):
        body = docx.Document(read_archive(source)).element.body
        blocks = [
            _get_table_rows(element) if element.tag == qn("w:tbl") else _get_paragraph_text(element)
            for element in body.xpath("(.//w:p | .//w:tbl)[not(ancestor::w:tbl or ancestor::w:txbxContent)]")
        ]
    count_header_fields = partial(count_fields, user_columns=source.options.columns, min_count=2)
    tables = [
        block for block in blocks if isinstance(block, list) and any(map(count_header_fields, block[:3]))
    ]
    for number, table in enumerate(tables, 1):
        rows = ((f"table {number}, row {index}", cells) for index, cells in enumerate(table, 1))
        id = f"{source.id}-{number}" if source.id and len(tables) > 1 else source.id
        yield from read_table(read_records(rows, source), source, id)
    if not tables:
        lines = [block if isinstance(block, str) else "\n".join(map(_format_row, block)) for block in blocks]
        yield from parse_transcript("\n".join(lines), source)
    elif omitted_count := sum(bool(block) for block in blocks) - len(tables):
        source.notes["Paragraphs and tables outside the table of turns were omitted: {count}."] = (
            omitted_count
        )


def _get_paragraph_text(paragraph: Any) -> str:
    return "".join(run.text for run in paragraph.xpath(_VISIBLE_RUNS))


def _get_table_rows(table: Any) -> list[list[str]]:
    return [
        ["\n".join(map(_get_paragraph_text, cell.xpath(".//w:p"))).strip() for cell in row.tc_lst]
        for row in table.tr_lst
    ]


def _format_row(cells: list[str]) -> str:
    """Format a row without a header as a transcript line: the last cell is the text, the rest its label."""
    label = " ".join(cell.rstrip(":") for cell in cells[:-1] if cell)
    text = "".join(cells[-1:])
    return f"{label}: {text}" if label else text
