"""The label specification, `schema.yml`: the names and descriptions of the labels that a user needs."""

from collections.abc import Collection, Iterator
from pathlib import Path

import yaml
from msgspec import Struct
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from turnsense.dialogue import split_name_words
from turnsense.entities import ENTITY_TYPES
from turnsense.errors import InputError
from turnsense.formats.rasa import nodes
from turnsense.formats.source import Options, open_source
from turnsense.storage.atomic import write_file_atomically
from turnsense.storage.paths import PathLike

MAX_LABEL_COUNT = 500  # of the intents, the slots, the findings, or the values of one field
_MAX_SLOT_VALUE_COUNT = 100_000
_EXAMPLE = "`intents: {pay_bill: The caller wants to pay a bill}`"


class LabelDefinition(Struct, frozen=True, omit_defaults=True):
    """An intent, a concept of findings, or a value of a slot or a field."""

    name: str
    description: str = ""
    examples: tuple[str, ...] = ()

    def list_texts(self) -> list[str]:
        """Return the words of the name, the description and the examples."""
        name_text = " ".join(split_name_words(self.name)) or self.name
        return list(filter(None, (name_text, self.description, *self.examples)))


class FieldDefinition(LabelDefinition, frozen=True):
    """A slot, or a field of `labels`. `type` is a slot's built-in entity type."""

    values: tuple[LabelDefinition, ...] = ()
    type: str | None = None


class LabelSpecification(Struct, frozen=True, omit_defaults=True):
    """`speaker` names the speaker whose turns have labels."""

    intents: tuple[LabelDefinition, ...] = ()
    slots: tuple[FieldDefinition, ...] = ()
    labels: tuple[FieldDefinition, ...] = ()
    findings: tuple[LabelDefinition, ...] = ()
    speaker: str | None = None


def read_label_specification(path: PathLike) -> LabelSpecification:
    """Read the YAML or JSON file `path`."""
    with open_source(Path(path), None, Options()) as source:
        sections = _get_options(nodes.load_yaml(source), LabelSpecification.__struct_fields__)
        specification = LabelSpecification(
            intents=_read_labels(sections.get("intents")),
            slots=tuple(_read_slot(*entry) for entry in _iterate_entries(sections.get("slots"))),
            labels=tuple(_read_label_field(*entry) for entry in _iterate_entries(sections.get("labels"))),
            findings=_read_labels(sections.get("findings")),
            speaker=_get_text(sections.get("speaker")) or None,
        )
        if specification == LabelSpecification(speaker=specification.speaker):
            raise InputError(f"It defines no intents, slots, labels or findings. An example is {_EXAMPLE}.")
    return specification


def write_label_specification(specification: LabelSpecification, path: PathLike) -> None:
    """Write `specification` atomically to `path`, as YAML that `read_label_specification` reads."""
    data = _convert_to_yaml(specification)
    with write_file_atomically(path) as file:
        yaml.safe_dump(data, file, encoding="utf-8", allow_unicode=True, sort_keys=False)


def _convert_to_yaml(value: object) -> object:
    if isinstance(value, Struct):
        fields = ((key, getattr(value, key)) for key in value.__struct_fields__ if key != "name")
        return {key: _convert_to_yaml(item) for key, item in fields if item}
    if isinstance(value, tuple) and isinstance(value[0], LabelDefinition):
        return {item.name: _convert_to_yaml(item) for item in value}
    return list(value) if isinstance(value, tuple) else value


def _read_labels(node: Node | None, max_count: int = MAX_LABEL_COUNT) -> tuple[LabelDefinition, ...]:
    return tuple(
        LabelDefinition(name, *_read_description(_get_entry_options(body, "examples")))
        for name, body in _iterate_entries(node, max_count)
    )


def _read_slot(name: str, body: Node | None) -> FieldDefinition:
    options = _get_entry_options(body, "values", "type")
    entity_type = _get_text(options.get("type")).lower() or None
    if entity_type and entity_type not in ENTITY_TYPES:
        raise InputError(
            f"The slot {name!r} has the unknown type {entity_type!r} at line "
            f"{nodes.get_line_number(options['type'])}. Use one of: {', '.join(ENTITY_TYPES)}."
        )
    values = _read_labels(options.get("values"), _MAX_SLOT_VALUE_COUNT)
    return FieldDefinition(name, *_read_description(options), values, entity_type)


def _read_label_field(name: str, body: Node | None) -> FieldDefinition:
    if isinstance(body, MappingNode) and "values" not in map(str.lower, nodes.get_mapping(body)):
        options: dict[str, Node] = {"values": body}
    else:
        options = _get_entry_options(body, "values")
    values = _read_labels(options.get("values"))
    if len(values) < 2:
        raise InputError(
            f"The label field {name!r} needs at least 2 values, as in `{name}: [pay bill, replace card]`."
        )
    return FieldDefinition(name, *_read_description(options), values)


def _iterate_entries(
    node: Node | None, max_count: int = MAX_LABEL_COUNT
) -> Iterator[tuple[str, Node | None]]:
    """Yield each name and its body, from a mapping or from a list of names and mappings."""
    keys: set[str] = set()
    for item in [node] if isinstance(node, MappingNode) else nodes.get_items(node):
        for key, body in item.value if isinstance(item, MappingNode) else [(item, None)]:
            name, line_number = _get_text(key), nodes.get_line_number(key)
            if not name or name.casefold() in keys:
                raise InputError(
                    f"Expected a new name at line {line_number}, not {name!r}. Write each entry once, "
                    "as `NAME` or `NAME: description`."
                )
            keys.add(name.casefold())
            if len(keys) > max_count:
                raise InputError(f"The list at line {line_number} exceeds {max_count:,} entries. Shorten it.")
            yield name, body


def _get_entry_options(body: Node | None, list_key: str, *other_keys: str) -> dict[str, Node]:
    """Return the options of an entry. A text `body` is its description, and a list is its `list_key`."""
    if isinstance(body, ScalarNode | SequenceNode):
        return {"description" if isinstance(body, ScalarNode) else list_key: body}
    return _get_options(body, dict.fromkeys(("description", "examples", list_key, *other_keys)))


def _get_options(node: Node | None, allowed_keys: Collection[str]) -> dict[str, Node]:
    options = {key.strip().lower(): value for key, value in nodes.get_mapping(node).items()}
    for key, value in options.items():
        if key not in allowed_keys:
            raise InputError(
                f"Unknown key {key!r} near line {nodes.get_line_number(value)}. "
                f"Expected one of: {', '.join(allowed_keys)}."
            )
    return options


def _read_description(options: dict[str, Node]) -> tuple[str, tuple[str, ...]]:
    """Return the description and the examples, which are a list or a text with one on each line."""
    node = options.get("examples")
    if isinstance(node, ScalarNode):
        examples = [line.strip().removeprefix("- ") for line in node.value.splitlines()]
    else:
        examples = list(map(_get_text, nodes.get_items(node)))
    return _get_text(options.get("description")), tuple(filter(None, examples))


def _get_text(node: Node | None) -> str:
    text = " ".join(nodes.get_text(node).split())
    return "" if text in ("null", "~") and not getattr(node, "style", None) else text
