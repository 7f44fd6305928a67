import io

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

EXPECTED_TURNS = [("Nurse", "Any rash?"), ("Patient", "Not now.")]


def encode_document(document):
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["visit.docx", "visit"])
def test_paragraphs_are_read_with_tracked_changes_applied(load_turns, name):
    document = docx.Document()
    document.add_heading("Skin check")
    document.add_paragraph("Nurse:\tAny rash?")
    paragraph = document.add_paragraph("Patient: ")
    for change in (
        "<w:del {}><w:r><w:delText>Yes.</w:delText></w:r></w:del>",
        "<w:ins {}><w:r><w:t>Not now.</w:t></w:r></w:ins>",
    ):
        paragraph._p.append(parse_xml(change.format(nsdecls("w"))))
    assert load_turns(name, encode_document(document)) == EXPECTED_TURNS


@pytest.mark.parametrize(
    "rows",
    [
        [("Speaker", "Text"), *EXPECTED_TURNS],
        [(f"{speaker}:", text) for speaker, text in EXPECTED_TURNS],
        [("00:05", *turn) for turn in EXPECTED_TURNS],
    ],
)
def test_table_rows_are_turns(load_turns, rows):
    document = docx.Document()
    table = document.add_table(0, len(rows[0]))
    for row in rows:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    assert load_turns("visit.docx", encode_document(document)) == EXPECTED_TURNS
