"""The findings that a report lists first. The list is model-written, and no clinician has checked it."""

import re
from collections.abc import Iterable

from turnsense.dialogue import Attribute

RED_FLAG_CONCEPTS = frozenset(
    {
        "blood in stool",
        "blood in urine",
        "blue lips",
        "chest pain",
        "confusion",
        "coughing up blood",
        "facial droop",
        "fainting",
        "hallucinations",
        "neck stiffness",
        "reduced fetal movements",
        "seizure",
        "shortness of breath",
        "speech problems",
        "suicidal thoughts",
        "testicular pain",
        "vomiting blood",
    }
)
# Other names that users' concept files give to the same symptoms.
_CLINICAL_NAME = re.compile(r"suicid|self.harm|ha?emoptysis|ha?ematemesis|mela?ena|syncope|dyspno?ea")
_SEVERE = r"sudden|worst|excruciating|unbearable|severe|\b(?:8|9|eight|nine)\b|^(?:10|ten)\b"
# These concepts are red flags only with an onset, severity, site or side that matches.
_RED_FLAG_ATTRIBUTES = {
    "abdominal pain": _SEVERE,
    "facial swelling": "lip|tongue|throat",
    "headache": _SEVERE,
    "numbness or tingling": "sudden",
    "vision changes": "sudden",
    "weakness": "sudden|left|right",
}


def is_red_flag(concept: str, attributes: Iterable[Attribute]) -> bool:
    """Return whether `concept` with `attributes` can need urgent attention if it is present."""
    name = concept.casefold()
    if name in RED_FLAG_CONCEPTS or _CLINICAL_NAME.search(name):
        return True
    return name in _RED_FLAG_ATTRIBUTES and any(
        re.search(_RED_FLAG_ATTRIBUTES[name], attribute.text or "", re.IGNORECASE)
        for attribute in attributes
        if attribute.type in ("onset", "severity", "side")
        or (attribute.type, name) == ("site", "facial swelling")
    )
