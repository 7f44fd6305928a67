"""A Rasa project's `config.yml`, as model settings and a list of the components without an equivalent."""

import re
from typing import NamedTuple

from msgspec import Struct
from yaml import Node

from turnsense.dialogue import ModelSettings
from turnsense.entities import DIMENSION_TYPES
from turnsense.errors import InputError
from turnsense.formats.json_records import convert_json
from turnsense.formats.rasa import nodes

_DEFAULT_FALLBACK_THRESHOLD = 0.3
_DUCKLING_COMPONENTS = ("DucklingEntityExtractor", "DucklingHTTPExtractor")
_REPLACED_COMPONENT = re.compile(
    r"\w+(Tokenizer|Featurizer)|(Spacy|Mitie|HFTransformers)NLP|(CRF|Mitie|Regex)EntityExtractor"
    r"|(DIET|LogisticRegression|(Sklearn|Keyword|Mitie)Intent)Classifier|EntitySynonymMapper|ResponseSelector"
)
# These separate the words of one intent's name, as in `check_balance`. `_` is Rasa's default.
_WORD_SEPARATORS = ("", " ", "_", "-", ".", "/")


class _Component(Struct):
    name: str
    intent_tokenization_flag: bool = False
    intent_split_symbol: str | None = "_"


class _DucklingExtractor(Struct):
    dimensions: list[str] | None = None


class ProjectConfig(NamedTuple):
    settings: ModelSettings
    unsupported_components: list[str]


def parse_config(sections: dict[str, Node]) -> ProjectConfig:
    """Return the settings that the `pipeline` in the `sections` of `config.yml` implies."""
    settings = ModelSettings()
    unsupported_components = []
    pipeline = nodes.get_items(sections.get("pipeline"))
    if not pipeline:  # Rasa then uses its default pipeline, which has a FallbackClassifier.
        settings.out_of_scope_threshold = _DEFAULT_FALLBACK_THRESHOLD
    for node in pipeline:
        options = nodes.convert_to_json(node)
        component = convert_json(options, _Component)
        # A built-in component may be named by its import path. Any other path is a custom component.
        name = component.name.rpartition(".")[2] if component.name.startswith("rasa.") else component.name
        if (
            component.intent_tokenization_flag
            and (component.intent_split_symbol or "") not in _WORD_SEPARATORS
        ):
            settings.intent_separator = component.intent_split_symbol
        if name == "FallbackClassifier":
            threshold = options.get("threshold", _DEFAULT_FALLBACK_THRESHOLD)
            settings.out_of_scope_threshold = _parse_threshold(str(threshold))
        elif name in _DUCKLING_COMPONENTS:
            entity_types = settings.entity_types or []
            for dimension in convert_json(options, _DucklingExtractor).dimensions or DIMENSION_TYPES:
                entity_types += DIMENSION_TYPES.get(dimension, ())
                if dimension not in DIMENSION_TYPES:
                    unsupported_components.append(f"{name} (dimension {dimension})")
            settings.entity_types = list(dict.fromkeys(entity_types)) or None
        elif not _REPLACED_COMPONENT.fullmatch(name):
            unsupported_components.append(name)
    return ProjectConfig(settings, unsupported_components)


def _parse_threshold(text: str) -> float:
    if not re.fullmatch(r"0?\.\d+|[01](\.0*)?", text):
        raise InputError(f"Expected a FallbackClassifier threshold from 0 to 1, not {text[:30]}.")
    return float(text)
