import pytest

from turnsense.errors import InputError
from turnsense.formats.label_specification import (
    FieldDefinition,
    LabelDefinition,
    read_label_specification,
    write_label_specification,
)

SPECIFICATION_TEXT = """\
Intents:
  pay_bill: The caller wants to pay a bill
  check_balance:
  yes: [sure, of course]
  "007": {description: "a: b", examples: "- first\\n- second"}
slots:
  amount: {type: Money}
  account: {values: [checking, savings]}
labels:
  reason: [pay bill, {replace card: A card is lost}]
  mood: {calm: , angry: The caller complains}
speaker: caller
"""


def read_text(tmp_path, text):
    (tmp_path / "schema.yml").write_text(text, "utf-8-sig")
    return read_label_specification(tmp_path / "schema.yml")


def test_reader_accepts_each_entry_form(tmp_path):
    specification = read_text(tmp_path, SPECIFICATION_TEXT)
    assert specification.intents == (
        LabelDefinition("pay_bill", "The caller wants to pay a bill"),
        LabelDefinition("check_balance"),
        LabelDefinition("yes", "", ("sure", "of course")),
        LabelDefinition("007", "a: b", ("first", "second")),
    )
    assert specification.slots == (
        FieldDefinition("amount", type="money"),
        FieldDefinition("account", values=(LabelDefinition("checking"), LabelDefinition("savings"))),
    )
    assert [[value.list_texts() for value in field.values] for field in specification.labels] == [
        [["pay bill"], ["replace card", "A card is lost"]],
        [["calm"], ["angry", "The caller complains"]],
    ]


def test_writer_round_trips(tmp_path):
    specification = read_text(tmp_path, SPECIFICATION_TEXT)
    write_label_specification(specification, tmp_path / "copy.yml")
    assert read_label_specification(tmp_path / "copy.yml") == specification


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", "defines no intents"),
        ("intent: [a, b]", "Unknown key 'intent' near line 1"),
        ("intents:\n- pay\n- Pay", "new name at line 3"),
        ("intents: pay, cancel", "Expected a list at line 1"),
        ("slots:\n  amount: {type: cash}", "unknown type 'cash' at line 2"),
        ("labels: {reason: [pay]}", "at least 2 values"),
        ("intents: [a", "not valid YAML"),
        (f"intents: {list(range(501))}", "exceeds 500"),
    ],
    ids=lambda value: value[:30],
)
def test_reader_reports_invalid_specification(tmp_path, text, expected_message):
    with pytest.raises(InputError, match=f"schema.yml.*{expected_message}"):
        read_text(tmp_path, text)
