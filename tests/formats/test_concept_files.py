import pytest

from turnsense.concepts import Concept
from turnsense.errors import InputError
from turnsense.formats.concepts import MAX_CONCEPTS, read_concepts

EXPECTED = [Concept("fever", ("temperature", "feeling hot"), "general", "0386.10"), Concept("nausée")]
ROW = "fever,temperature; feeling hot,general,0386.10"


def read_concept_text(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return read_concepts(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        "- {name: fever, synonyms: [temperature, feeling hot], system: general, code: 0386.10}\n- nausée",
        "concepts:\n- Name: fever\n  Synonyms: temperature, feeling hot\n  Body system: general\n"
        "  code: 0386.10\n- name: nausée\n  synonyms:\n  code: null",
        "fever:\n  synonyms: [temperature, feeling hot]\n  system: general\n  code: 0386.10\nnausée:",
        "- fever: [temperature, feeling hot]\n- {name: Fever, system: general, code: 0386.10}\n- nausée: []",
    ],
)
def test_common_yaml_layouts_yield_equal_concepts(tmp_path, text):
    assert read_concept_text(tmp_path, "concepts.yml", text) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        f"name,synonyms,system,code\n{ROW}\nnausée",
        f"\ufeffSymptom\r\n\r\n Name ,SYNONYMS,Body System,Code,Notes\r\n{ROW},x\r\n,,\r\nnause\u0301e",
        "code;name;synonyms;system\n0386.10;fever;temperature, feeling hot;general\n;nausée;;",
        "name\tsynonym 1\tsynonym 2\tsystem\tcode\nfever\ttemperature\tfeeling hot\tgeneral\t0386.10\nnausée",
        "concept,synonym,system,code\nfever,temperature,general,0386.10\nnausée\nFever,feeling hot",
        "name,synonyms,system,code\nfever,\"['temperature', 'feeling hot']\",general,0386.10\nnausée,[]",
    ],
)
def test_common_table_layouts_yield_equal_concepts(tmp_path, text):
    assert read_concept_text(tmp_path, "concepts.CSV", text) == EXPECTED


def test_yaml_booleans_and_numbers_remain_strings(tmp_path):
    assert read_concept_text(tmp_path, "c.yaml", "- {name: no, synonyms: [off, 404, 1e3], code: 007}") == [
        Concept("no", ("off", "404", "1e3"), code="007")
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.yml", "- fever\n- {name: cough, synonyms: hack, tickle}", "line 2: .*'tickle'"),
        ("c.yml", "- synonyms: [hot]", "line 1: This concept has no name"),
        ("c.yml", "- name: [a, b]", "Expected text at line 1"),
        ("c.yml", "- {name: fever, code: SNOMED CT|1}", "line 1: A code is CODE or"),
        ("c.yml", "- {name: [", "not valid YAML"),
        ("c.yml", "", "lists no concepts"),
        ("c.csv", "fever,hot", "No column is called name"),
        ("c.csv", "name,synonyms\nfever,hot,warm", "line 2: .*Put quotes"),
        ("c.csv", "name,code\nfever,1\nfever,2", "line 3: A concept has one code"),
        ("c.csv", "name\n" + "x" * 501, "limit"),
        ("c.csv", "name\n" + "\n".join(map(str, range(MAX_CONCEPTS + 1))), "limit"),
        ("c.docx", "fever", "YAML or CSV"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_file_error_includes_file_name(tmp_path, name, text, message):
    with pytest.raises(InputError, match=rf"{name}.*{message}"):
        read_concept_text(tmp_path, name, text)


def test_missing_file_is_reported(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        read_concepts(tmp_path / "none.yml")
