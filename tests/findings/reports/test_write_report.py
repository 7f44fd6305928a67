import base64
import csv
import inspect
import json
from html.parser import HTMLParser

import pytest
from fhirclient.models import bundle, observation
from markdown_it import MarkdownIt
from msgspec.structs import replace

from turnsense.concepts import Concept
from turnsense.dialogue import Attribute, Dialogue, Evidence, Finding, HistoryEntry, Turn
from turnsense.errors import InputError
from turnsense.findings.reports import FORMATS, write_report
from turnsense.findings.review import DRAFT_NOTICE, NO_FINDINGS, reviews
from turnsense.tasks.findings.readability import LANGUAGE_WARNING

SNOMED_CT = "http://snomed.info/sct"
CONCEPTS = [
    Concept("fever", system="general", code=f"{SNOMED_CT}|386661006"),
    Concept("chills", system="general", code="007"),
    Concept("cough", system="respiratory"),
]
FINDINGS = [
    Finding("fever", "absent", 0.97, [Evidence(0, 4, 9), Evidence(1)]),
    Finding("chills", "uncertain"),
    Finding("cough", "present"),
]
VISIT = Dialogue(
    [
        Turn("Any fever?", "doctor", 5),
        Turn("No. Chills, maybe. A mild cough.", "patient", 7.5, findings=FINDINGS),
    ],
    "visit",
)
FULL_VISIT = replace(
    VISIT,
    turns=[*VISIT.turns, Turn("Chest pain too.", "patient", findings=[Finding("chest pain", "present")])],
    history=[
        HistoryEntry("medication", "ramipril", "present"),
        HistoryEntry("allergy", "latex", "present", 0.5),
    ],
)
VISIT_WITHOUT_FINDINGS = Dialogue([Turn("I came for my results.", findings=[])], "results")
MARKUP = "=1+1 <script>alert(1)</script> | **b** ``` [a](http://example.org) ![i](x) &amp; \\"


def render_report(tmp_path, name, dialogues=(VISIT,), concepts=CONCEPTS, **options):
    write_report(reviews(dialogues, concepts), tmp_path / name, **options)
    return (tmp_path / name).read_text(encoding="utf-8-sig")


def render_markup_report(tmp_path, name):
    """Render a report with `MARKUP` in each field that comes from a user."""
    attributes = [Attribute("site", 0, 0, len(MARKUP), MARKUP)]
    finding = Finding(MARKUP, "present", evidence=[Evidence(0, 0, len(MARKUP))], attributes=attributes)
    dialogue = Dialogue([Turn(f"{MARKUP}\n\x1b[2J\ud800", MARKUP, findings=[finding])], MARKUP)
    return render_report(tmp_path, name, [dialogue], [Concept(MARKUP, (), MARKUP, "<i>")])


def read_resources(tmp_path, dialogue, **options):
    """Return the resources of the FHIR report, after validating its structure."""
    data = json.loads(render_report(tmp_path, "report.json", [dialogue], **options))
    assert bundle.Bundle(data, strict=True).as_json() == data
    return [entry["resource"] for entry in data.get("entry", ())]


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("dialogue", [VISIT, VISIT_WITHOUT_FINDINGS])
def test_report_has_draft_notice(tmp_path, format, dialogue):
    assert DRAFT_NOTICE in render_report(tmp_path, "report", [dialogue], format=format)


@pytest.mark.parametrize("format", FORMATS)
def test_report_starts_with_red_flags_and_has_attributes_and_history(tmp_path, format):
    text = render_report(tmp_path, "report", [FULL_VISIT], format=format)
    assert text.index("Red flags") < text.index("ramipril") and text.index("chest pain") < text.index(
        "chills"
    )
    assert "severity" in text and "Check" in text and "latex" in text
    if format == "fhir":
        attachment = json.loads(text)["entry"][-1]["resource"]["content"][0]["attachment"]
        text = base64.b64decode(attachment["data"]).decode()
    assert "Reports chest pain; cough (mild)." in text and "Denies fever." in text


@pytest.mark.parametrize("format", FORMATS)
def test_unreadable_transcript_is_never_reported_as_no_findings(tmp_path, format):
    dialogue = Dialogue([Turn("J'ai de la fièvre depuis hier soir, docteur.", findings=[])])
    text = render_report(tmp_path, "report", [dialogue], format=format)
    assert LANGUAGE_WARNING in text and NO_FINDINGS not in text


def test_markdown_has_row_for_each_finding(tmp_path):
    text = render_report(tmp_path, "report.md")
    assert '| absent | 97% |  | (00:05) doctor: "Any fever?"<br>(00:07) patient: "No.' in text
    assert "| respiratory | cough | **present** |  | severity: mild (00:07) |" in text


def test_markdown_escapes_user_text(tmp_path):
    page = ParsedPage(
        MarkdownIt("commonmark").enable("table").render(render_markup_report(tmp_path, "report.md"))
    )
    assert not {"script", "a", "img", "i"} & set(page.tags)
    assert (page.tags.count("td"), page.tags.count("code"), page.text.count(MARKUP)) == (6, 1, 7)


def test_html_escapes_user_text(tmp_path):
    page = ParsedPage(render_markup_report(tmp_path, "report.html"))
    assert not {"script", "link", "img", "i"} & set(page.tags)
    assert page.text.count(MARKUP) == 7
    assert "\x1b" not in page.text


def test_html_marks_evidence_span(tmp_path):
    assert "Any <mark>fever</mark>?" in render_report(tmp_path, "report.HTML")


def test_csv_has_row_for_each_finding_and_for_conversation_without_findings(tmp_path):
    text = render_report(tmp_path, "report.csv", [VISIT, VISIT_WITHOUT_FINDINGS])
    rows = list(csv.DictReader(text.splitlines(keepends=True)))
    assert [(row["conversation"], row["concept"], row["status"], row["seconds"]) for row in rows] == [
        ("visit", "chills", "uncertain", "7.5"),
        ("visit", "fever", "absent", "7.5"),
        ("visit", "cough", "present", "7.5"),
        ("results", "", "", ""),
    ]
    assert rows[0]["code"] == "007" and rows[3]["note"].startswith(NO_FINDINGS)


def test_csv_escapes_formulas(tmp_path):
    (row,) = csv.DictReader(render_markup_report(tmp_path, "report.csv").splitlines(keepends=True))
    assert row["conversation"] == row["system"] == row["concept"] == f"'{MARKUP}"


def test_fhir_library_implements_r4():
    assert "FHIR 4.0.1" in inspect.getsource(observation)[:200]


def test_fhir_observations_code_presence_and_absence(tmp_path):
    *observations, _ = read_resources(tmp_path, VISIT, subject="123", encounter="Encounter/e-9")
    assert {
        (item["status"], item["subject"]["reference"], item["encounter"]["reference"])
        for item in observations
    } == {("preliminary", "Patient/123", "Encounter/e-9")}
    assert [item["valueCodeableConcept"] for item in observations] == [
        {"text": "uncertain"},
        {"text": "absent", "coding": [{"system": SNOMED_CT, "code": "2667000"}]},
        {"text": "present", "coding": [{"system": SNOMED_CT, "code": "52101004"}]},
    ]
    chills, fever, cough = observations
    assert fever["code"]["coding"] == [{"system": SNOMED_CT, "code": "386661006"}]
    assert chills["code"]["coding"] == [{"code": "007"}]
    assert cough["component"] == [{"code": {"text": "severity"}, "valueString": "mild"}]
    assert fever["note"][1]["text"] == '(00:05) doctor: "Any fever?"'


@pytest.mark.parametrize(
    ("date", "expected_value"),
    [("2026-03-14 09:30", "2026-03-14"), ("2026-03-14T09:30+01:00", "2026-03-14T09:30:00+01:00"), ("", None)],
)
def test_fhir_date_has_time_only_with_time_zone(tmp_path, date, expected_value):
    assert (
        read_resources(tmp_path, replace(VISIT, meta={"date": date}))[0].get("effectiveDateTime")
        == expected_value
    )


def test_fhir_scoped_denial_omits_concept_code(tmp_path):
    turn = Turn("No fever at night.", findings=[Finding("fever", "absent")])
    assert read_resources(tmp_path, Dialogue([turn]))[0]["code"] == {"text": "fever (at night)"}


@pytest.mark.parametrize("options", [{}, {"subject": "1", "encounter": "2"}])
@pytest.mark.parametrize(
    ("entry", "expected_type", "expected_text"),
    [
        (("medication", "ramipril", "present"), "MedicationStatement", '"status": "active"'),
        (("medication", "ramipril", "absent"), "MedicationStatement", '"status": "not-taken"'),
        (("allergy", "latex", "present"), "AllergyIntolerance", '"code": "unconfirmed"'),
        (("allergy", "drug allergies", "absent"), "AllergyIntolerance", "409137002"),
        (("allergy", "latex", "absent"), "Observation", "2667000"),
        (("condition", "asthma", "present"), "Condition", '"code": "unconfirmed"'),
        (("condition", "asthma", "absent"), "Observation", "2667000"),
        (("condition", "stroke (hypothetical)", "uncertain"), "Observation", '"text": "uncertain"'),
        (("family", "aunt: gout", "present"), "FamilyMemberHistory", '"code": "AUNT"}], "text": "aunt"'),
        (("family", "friend: cough", "present"), "Observation", "52101004"),
        (("medication", "ramipril (past use)", "absent"), "MedicationStatement", '"status": "stopped"'),
        (("social", "smoking", "present"), "Observation", "social-history"),
    ],
)
def test_fhir_history_maps_to_resource_types(tmp_path, entry, expected_type, expected_text, options):
    dialogue = replace(VISIT_WITHOUT_FINDINGS, history=[HistoryEntry(*entry)], meta={"date": "2026-03-14"})
    resource = read_resources(tmp_path, dialogue, **options)[0]
    assert resource["resourceType"] == expected_type and expected_text in json.dumps(resource)


def test_fhir_is_valid_without_findings_or_with_markup(tmp_path):
    assert read_resources(tmp_path, VISIT_WITHOUT_FINDINGS) == []
    assert read_resources(tmp_path, Dialogue([]))[0]["resourceType"] == "OperationOutcome"
    resource = bundle.Bundle(json.loads(render_markup_report(tmp_path, "report.json"))).entry[0].resource
    assert resource.code.text == MARKUP
    assert ParsedPage(MarkdownIt().render(resource.note[1].text)).tags == ["p"]


@pytest.mark.parametrize("option", ["subject", "encounter"])
def test_one_reference_for_several_conversations_raises_and_keeps_existing_file(tmp_path, option):
    (tmp_path / "report.json").write_text("existing")
    with pytest.raises(InputError, match="wrong patient"):
        render_report(tmp_path, "report.json", [VISIT, VISIT_WITHOUT_FINDINGS], **{option: "1"})
    assert (tmp_path / "report.json").read_text() == "existing"


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("report.pdf", {}, "gives no format"),
        ("report.md", {"format": "word"}, "no report format 'word'"),
        ("report.md", {"subject": "1"}, "Only a FHIR report"),
        ("report.json", {"subject": "two words"}, "Patient/123"),
        ("report.json", {"subject": "Encounter/1"}, "Patient/123"),
        ("report.json", {"encounter": ""}, "Encounter/123"),
    ],
)
def test_invalid_option_raises_before_writing(tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        render_report(tmp_path, name, **options)
    assert not list(tmp_path.iterdir())
