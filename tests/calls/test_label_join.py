import pytest

from turnsense import Dialogue, InputError, Turn
from turnsense.calls.label_join import LabelTable
from turnsense.dialogue import LabelDetail
from turnsense.logs import redirect_warnings


@pytest.fixture
def table_path(tmp_path):
    rows = "".join(f"{index};2026-03-02;customer {index};{'AB'[index % 2]};yes\n" for index in range(1, 31))
    (path := tmp_path / "crm.csv").write_text(f"Call ID;Date;Customer;Reason;Resolved\n{rows}")
    return path


def create_dialogues(*ids, **fields):
    return [Dialogue([Turn("Hi")], dialogue_id, **fields) for dialogue_id in ids]


def test_join_matches_ids_and_skips_dates_and_identifiers(table_path):
    warnings = []
    with redirect_warnings(warnings.append):
        joined = list(LabelTable(table_path).join_dialogues(create_dialogues(1, "002", "other")))
    expected = [{"reason": "B", "resolved": "yes"}, {"reason": "A", "resolved": "yes"}, None]
    assert [dialogue.labels for dialogue in joined] == expected
    assert [
        text in warning for text, warning in zip(["'Date'", "'Customer'", "1 of 3"], warnings, strict=True)
    ] == [True] * 3


def test_selected_field_replaces_prediction_and_keeps_other_labels(table_path):
    dialogues = create_dialogues(
        1, labels={"reason": "A", "queue": "x"}, label_details={"reason": LabelDetail(0.9)}
    )
    (joined,) = LabelTable(table_path, ["reason"]).join_dialogues(dialogues)
    assert (joined.labels, joined.label_details) == ({"reason": "B", "queue": "x"}, None)
    assert dialogues[0].labels["reason"] == "A"


def test_unknown_field_and_no_matching_id_are_errors(table_path):
    with pytest.raises(InputError, match=r"column 'outcome'.*Reason"):
        LabelTable(table_path, ["outcome"])
    with pytest.raises(InputError, match=r"like '1'.*like 'call-1'"):
        list(LabelTable(table_path).join_dialogues(create_dialogues("call-1")))


def test_export_artefacts_and_personal_columns_do_not_become_labels(tmp_path):
    rows = ["1.0,7,Ann Lee,pay", "2.wav,7,Ann Lee,#N/A", "3,8,Bo Chan,N/A", "4,8,Bo Chan,NULL"]
    (path := tmp_path / "crm.csv").write_text("\n".join(["id,Agent ID,Agent Name,Reason Name", *rows]))
    joined = LabelTable(path).join_dialogues(create_dialogues(1, 2, 3, 4))
    expected = [{"reason name": "pay"}, None, {"reason name": "N/A"}, None]
    assert [dialogue.labels for dialogue in joined] == expected
