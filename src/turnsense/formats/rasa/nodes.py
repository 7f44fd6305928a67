"""YAML nodes, which keep their line number and source text: an intent named `yes` or `007` stays a string."""

from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from turnsense.errors import InputError
from turnsense.formats.json_records import decode_json
from turnsense.formats.limits import MAX_DEPTH, MAX_YAML_CHARACTERS, MAX_YAML_VALUES, NESTING_LIMIT_MESSAGE
from turnsense.formats.source import Source

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def load_yaml(source: Source) -> Node | None:
    text = source.read_text(MAX_YAML_CHARACTERS)
    try:
        _check_size(text)
        root: Node | None = yaml.compose(text, _LOADER)
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # The parser's own limit can be reached first.
            raise InputError(NESTING_LIMIT_MESSAGE) from None
        mark = error.problem_mark or error.context_mark
        message = f"This is not valid YAML ({error.problem}). Look for open quotes, tabs and no-break spaces."
        raise source.create_error(mark.line + 1 if mark else None, message) from None
    except yaml.YAMLError:
        raise InputError("It contains a control character, which YAML forbids. Remove it.") from None
    return root


def _check_size(text: str) -> None:
    """Raise `InputError` if `text` would exceed a limit with its aliases expanded, without expanding them."""
    value_count = character_count = 0
    anchor_sizes: dict[str, tuple[int, int]] = {}
    open_nodes: list[tuple[str | None, int, int]] = []
    for event in yaml.parse(text, _LOADER):
        if isinstance(event, yaml.AliasEvent):
            # An alias to an enclosing node would expand infinitely.
            size = anchor_sizes.get(event.anchor or "", (MAX_YAML_VALUES, 0))
            if event.anchor not in anchor_sizes and not any(
                anchor == event.anchor for anchor, _, _ in open_nodes
            ):
                size = (0, 0)  # undefined, which the parser reports
            value_count, character_count = value_count + size[0], character_count + size[1]
        elif isinstance(event, yaml.NodeEvent):
            open_nodes.append((event.anchor, value_count, character_count))
            value_count, character_count = value_count + 1, character_count + len(getattr(event, "value", ""))
        if isinstance(event, yaml.ScalarEvent | yaml.CollectionEndEvent):
            anchor, start_value_count, start_character_count = open_nodes.pop()
            if anchor:
                anchor_sizes[anchor] = (
                    value_count - start_value_count,
                    character_count - start_character_count,
                )
        if len(open_nodes) > MAX_DEPTH:
            raise InputError(NESTING_LIMIT_MESSAGE)
        if value_count > MAX_YAML_VALUES or character_count > MAX_YAML_CHARACTERS:
            raise InputError(
                f"With its aliases expanded it has more than {MAX_YAML_VALUES:,} values or "
                f"{MAX_YAML_CHARACTERS:,} characters, which is the limit. Split it."
            )


def get_line_number(node: Node) -> int:
    return int(node.start_mark.line) + 1


def get_mapping(node: Node | None) -> dict[str, Node]:
    if node is None or _is_empty(node):
        return {}
    if not isinstance(node, MappingNode):
        raise InputError(f"Expected `key: value` pairs at line {get_line_number(node)}.")
    pairs: dict[str, Node] = {}
    for key, value in node.value:
        if get_text(key) in pairs:
            raise InputError(
                f"The key {get_text(key)!r} is repeated at line {get_line_number(key)}. Merge the entries."
            )
        pairs[get_text(key)] = value
    return get_mapping(pairs.pop("<<", None)) | pairs


def get_items(node: Node | None) -> list[Node]:
    if node is None or _is_empty(node):
        return []
    if not isinstance(node, SequenceNode):
        raise InputError(f"Expected a list at line {get_line_number(node)}, with a hyphen before each item.")
    return list(node.value)


def get_text(node: Node | None) -> str:
    if node is not None and not isinstance(node, ScalarNode):
        raise InputError(
            f"Expected text at line {get_line_number(node)}. Put quotes around it, or write it after `|`."
        )
    return "" if node is None else str(node.value)


def convert_to_json(node: Node) -> Any:
    """Return `node` as a JSON value."""
    if isinstance(node, MappingNode):
        return {key: convert_to_json(value) for key, value in get_mapping(node).items()}
    if isinstance(node, SequenceNode):
        return [convert_to_json(item) for item in node.value]
    try:
        return node.value if getattr(node, "style", None) else decode_json(node.value or "null")
    except InputError:
        return node.value


def _is_empty(node: Node) -> bool:
    return isinstance(node, ScalarNode) and node.value in ("", "null", "~")
