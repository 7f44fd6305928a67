"""Map the items of a review to FHIR R4 resources."""

import base64
import re
from collections.abc import Iterator
from typing import Any, TypeAlias

from turnsense.concepts import split_code
from turnsense.findings.reports.markdown import escape_markdown
from turnsense.findings.reports.note import format_name, format_note
from turnsense.findings.review import DRAFT_NOTICE, RED_FLAG_SECTION, Item, Review
from turnsense.tasks.history import allergies, medications
from turnsense.tasks.history.conditions import HYPOTHETICAL_SUFFIX
from turnsense.tasks.history.reconciliation import remove_suffix
from turnsense.tasks.history.relatives import UNNAMED_RELATIVE

Element: TypeAlias = dict[str, Any]

_SNOMED_CT = "http://snomed.info/sct"
_HL7_CODE_SYSTEM = "http://terminology.hl7.org/CodeSystem/"
_STATUS_CODES = {"present": "52101004", "absent": "2667000"}
_MEDICATION_STATUSES = {"present": "active", "absent": "not-taken", "uncertain": "unknown"}
_UNRELATED_PERSON = re.compile(r"friend|mate|coworker|colleague|neighbo|boss|carer")
_ROLE_CODES = {
    name: code
    for code, names in {
        "MTH": "mother mom mum",
        "FTH": "father dad",
        "PRN": "parent",
        "SIS": "sister",
        "BRO": "brother",
        "DAUC": "daughter",
        "SONC": "son",
        "GRMTH": "grandmother grandma granny",
        "GRFTH": "grandfather grandpa grandad",
        "GRPRN": "grandparent",
        "AUNT": "aunt",
        "UNCLE": "uncle",
        "COUSN": "cousin",
        "WIFE": "wife",
        "HUSB": "husband",
    }.items()
    for name in names.split()
}
_NO_ALLERGY_CODES = {allergies.GENERAL_KEY: "716186003", allergies.GENERAL_DRUG_KEY: "409137002"}


def create_resources(review: Review, subject: Element | None, encounter: Element | None) -> Iterator[Element]:
    """Yield the warning, a resource for each item in report order, and the note."""
    if review.warning:
        issue = {"severity": "warning", "code": "processing", "details": {"text": review.warning}}
        yield {"resourceType": "OperationOutcome", "issue": [issue | {"diagnostics": review.conversation}]}
    for items in review.get_sections().values():
        for item in items:
            yield _remove_empty(
                _create_resource(review, item, subject, encounter) | {"note": _create_notes(item)}
            )
    if lines := format_note(review):
        data = base64.b64encode("\n".join([DRAFT_NOTICE, *lines]).encode()).decode()
        document = {
            "resourceType": "DocumentReference",
            "status": "current",
            "docStatus": "preliminary",
            "subject": subject,
            "description": f"Draft note for {review.conversation}",
            "content": [{"attachment": {"contentType": "text/plain; charset=utf-8", "data": data}}],
            "context": encounter and {"encounter": [encounter]},
        }
        yield _remove_empty(document)


def _create_resource(
    review: Review, item: Item, subject: Element | None, encounter: Element | None
) -> Element:
    status, date = item.final.status, _format_date(review)
    # These resources require a patient. A reference with only `display` is valid.
    patient = subject or {"display": f"The patient in {review.conversation}"}
    if item.category == "allergy" and (status != "absent" or item.name in _NO_ALLERGY_CODES):
        code: Element = {"text": f"Unspecified {item.name}" if item.name in _NO_ALLERGY_CODES else item.name}
        if status == "absent":
            code = _create_concept(_SNOMED_CT, _NO_ALLERGY_CODES[item.name]) | {
                "text": f"No known {item.name}"
            }
        return {
            "resourceType": "AllergyIntolerance",
            "clinicalStatus": _create_concept(f"{_HL7_CODE_SYSTEM}allergyintolerance-clinical", "active"),
            "verificationStatus": _create_concept(
                f"{_HL7_CODE_SYSTEM}allergyintolerance-verification", "unconfirmed"
            ),
            "code": code,
            "patient": patient,
            "encounter": encounter,
            "recordedDate": date,
        }
    if item.category == "medication":
        is_stopped = status == "absent" and item.name.endswith(medications.PAST_SUFFIX)
        is_general = item.name == medications.GENERAL_KEY
        return {
            "resourceType": "MedicationStatement",
            "status": "stopped" if is_stopped else _MEDICATION_STATUSES[status],
            "medicationCodeableConcept": {
                "text": "any medication" if is_general else remove_suffix(item.name)
            },
            "subject": patient,
            "context": encounter,
            "dateAsserted": date,
        }
    if item.category == "condition" and status != "absent" and not item.name.endswith(HYPOTHETICAL_SUFFIX):
        return {
            "resourceType": "Condition",
            "verificationStatus": _create_concept(f"{_HL7_CODE_SYSTEM}condition-ver-status", "unconfirmed"),
            "code": {"text": item.name},
            "subject": patient,
            "encounter": encounter,
            "recordedDate": date,
        }
    relative, _, condition = item.name.rpartition(": ")
    if item.category == "family" and status == "present" and not _UNRELATED_PERSON.search(relative):
        role_code = _ROLE_CODES.get(relative.removesuffix("s"), "FAMMEMB")
        return {
            "resourceType": "FamilyMemberHistory",
            "status": "partial",
            "patient": patient,
            "date": date,
            "relationship": _create_concept(f"{_HL7_CODE_SYSTEM}v3-RoleCode", role_code)
            | {"text": relative or UNNAMED_RELATIVE},
            "condition": [{"code": {"text": condition}}],
        }
    # Other denials are Observations too: a receiver could take a refuted Condition for a diagnosis.
    return _create_observation(review, item) | {
        "subject": subject,
        "encounter": encounter,
        "effectiveDateTime": date,
    }


def _create_observation(review: Review, item: Item) -> Element:
    status = item.final.status
    # The concept's own code would turn "no chest pain at rest" into "no chest pain".
    is_scoped_denial = status == "absent" and bool(item.attributes)
    code: Element = {"text": format_name(item) if is_scoped_denial else item.name}
    if item.code and not is_scoped_denial:
        code |= _create_concept(*split_code(item.code))
    categories: list[Element] = [{"text": f"Review of systems: {item.system}"}]
    if item.category:
        categories = [{"text": item.system.capitalize()}]
        code["text"] = f"allergy to {item.name}" if item.category == "allergy" else item.name
    if item.category == "social":
        categories[0] |= _create_concept(f"{_HL7_CODE_SYSTEM}observation-category", "social-history")
    if item.section == RED_FLAG_SECTION:
        categories.append({"text": RED_FLAG_SECTION})
    value = _create_concept(_SNOMED_CT, _STATUS_CODES[status]) if status in _STATUS_CODES else {}
    return {
        "resourceType": "Observation",
        "status": "preliminary",
        "category": categories,
        "code": code,
        "valueCodeableConcept": value | {"text": status},
        "derivedFrom": [{"display": review.conversation}],
        "component": [
            {"code": {"text": attribute.type}, "valueString": attribute.text}
            for attribute in item.attributes
            if attribute.text
        ],
    }


def _create_notes(item: Item) -> list[Element]:
    notice = DRAFT_NOTICE
    if item.final.confidence is not None:
        notice += f" Its confidence is {item.final.confidence:.0%}."
    if item.needs_check:
        notice += " Check it against the evidence."
    return [
        {"text": escape_markdown(line)} for line in (notice, *item.format_evidence())
    ]  # a note is Markdown


def _create_concept(system: str | None, code: str) -> Element:
    return {"coding": [_remove_empty({"system": system, "code": code})]}


def _format_date(review: Review) -> str | None:
    """Return a FHIR dateTime, which may have a time of day only together with a time zone."""
    if review.date is None:
        return None
    return review.date.isoformat() if review.date.tzinfo else review.date.date().isoformat()


def _remove_empty(element: Element) -> Element:
    return {key: value for key, value in element.items() if value}
