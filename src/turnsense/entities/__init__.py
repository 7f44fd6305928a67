"""Built-in entities and slot values: one English grammar for numbers, money, dates, times and contacts."""

from turnsense.entities.duckling import DIMENSION_TYPES, convert_to_duckling
from turnsense.entities.extractor import ENTITY_TYPES, extract_entities, parse_entity_types
from turnsense.entities.normaliser import Normaliser
from turnsense.entities.reference import ReferenceTimes, parse_reference_time
from turnsense.entities.value_types import infer_value_types

__all__ = [
    "DIMENSION_TYPES",
    "ENTITY_TYPES",
    "Normaliser",
    "ReferenceTimes",
    "convert_to_duckling",
    "extract_entities",
    "infer_value_types",
    "parse_entity_types",
    "parse_reference_time",
]
