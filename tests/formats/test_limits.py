import gzip
import io
import zipfile

import pytest

from turnsense.errors import InputError
from turnsense.formats import row_groups, source


@pytest.mark.parametrize("depth", [150, 100_000])
def test_deep_json_is_refused(load_dialogues, depth):
    with pytest.raises(InputError, match="line 1: Values are nested more than 100"):
        load_dialogues("a.jsonl", '{"turns": [{"text": "x", "a": ' + "[" * depth + "]" * depth + "}]}")


def test_deep_yaml_is_refused(load_dialogues):
    with pytest.raises(InputError, match="nested more than 100"):
        load_dialogues("a.yml", "nlu: " + "[" * 100_000)


def test_exponential_or_cyclic_yaml_aliases_are_refused(load_dialogues):
    levels = ["a0: &a0 x"] + [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    for text in ("\n".join(levels), "nlu: &loop [*loop]"):
        with pytest.raises(InputError, match="aliases expanded"):
            load_dialogues("a.yml", text)


def test_gzip_over_compression_ratio_is_refused(load_dialogues):
    with pytest.raises(InputError, match="decompresses to more than 500 times"):
        load_dialogues("a.jsonl.gz", gzip.compress(b" " * 10_000_000) * 100)


def test_zip_over_compression_ratio_is_refused(load_dialogues):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 10_000_000)
    with pytest.raises(InputError, match="decompresses to more than 500 times"):
        load_dialogues("a.xlsx", buffer.getvalue())


def test_workbook_with_xml_entities_is_refused(load_dialogues):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("[Content_Types].xml", '<!DOCTYPE a [<!ENTITY b "c">]><Types>&b;</Types>')
    with pytest.raises(InputError, match="not a valid"):
        load_dialogues("a.xlsx", buffer.getvalue())


def test_line_over_limit_is_refused(load_dialogues, monkeypatch):
    monkeypatch.setattr(source, "MAX_LINE_CHARACTERS", 1000)
    with pytest.raises(InputError, match="Line 1 has more than 1,000 characters"):
        load_dialogues("a.jsonl", "x" * 2000)


def test_conversation_over_turn_limit_is_refused(load_dialogues, monkeypatch):
    monkeypatch.setattr(row_groups, "MAX_TURNS", 10)
    with pytest.raises(InputError, match=r"line 12: .*--column conversation=NAME"):
        load_dialogues("a.csv", "speaker,text\n" + "a,hello\n" * 20)


def test_interleaved_conversations_are_grouped_beyond_buffer(load_dialogues, monkeypatch):
    monkeypatch.setattr(row_groups, "_MAX_BUFFERED_ROW_COUNT", 2)
    dialogues = load_dialogues(
        "a.csv", "call_id,text\n" + "".join(f"{'cab'[index % 3]},{index}\n" for index in range(9))
    )
    assert [(dialogue.id, "".join(turn.text for turn in dialogue.turns)) for dialogue in dialogues] == [
        ("c", "036"),
        ("a", "147"),
        ("b", "258"),
    ]
