"""Concept files: YAML, or a table with the columns name, synonyms, system and code."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from turnsense.concepts import Concept, split_code
from turnsense.errors import InputError
from turnsense.formats.rasa import nodes
from turnsense.formats.source import Options, Source, SourceLocation, open_source
from turnsense.formats.tables.columns import normalise_column_name
from turnsense.formats.tables.delimited import read_rows
from turnsense.formats.tables.header import MAX_HEADER_ROW_COUNT, find_delimiter, find_header
from turnsense.storage.paths import PathLike

MAX_CONCEPTS = 10_000
MAX_VALUE_CHARACTERS = 500

# The aliases of each field, in order of preference, without case, spaces, punctuation or a trailing number.
_FIELD_ALIASES = {
    "name": ("name", "conceptname", "concept", "symptom", "finding", "term"),
    "synonyms": ("synonyms", "synonym", "aliases", "alias", "wordings"),
    "system": ("system", "bodysystem", "group", "category"),
    "code": ("code",),
}
_FIELDS_BY_ALIAS = {name: field for field, names in _FIELD_ALIASES.items() for name in names}
_YAML_EXAMPLE = "`- {name: fever, synonyms: [temperature, feverish]}`"
_Entry: TypeAlias = dict[str, list[str]]  # each field's values


def read_concepts(path: PathLike) -> list[Concept]:
    """Read a .yml, .yaml or .json file as YAML, and a .csv, .tsv or .txt file as a table."""
    path = Path(path)
    concepts: dict[str, Concept] = {}
    with open_source(path, None, Options()) as source:
        if path.suffix.lower() in (".yml", ".yaml", ".json"):
            entries = _read_yaml_entries(source)
        elif path.suffix.lower() in (".csv", ".tsv", ".txt"):
            entries = _read_table_entries(source)
        else:
            raise InputError("A concept file is YAML or CSV. Save it with a name that ends in .yml or .csv.")
        for location, entry in entries:
            with source.locate_errors(location):
                _add_concept(_build_concept(entry), concepts)
        if not concepts:
            raise InputError(f"It lists no concepts. In YAML, one looks like {_YAML_EXAMPLE}.")
    return list(concepts.values())


def _get_field(key: str) -> str | None:
    return _FIELDS_BY_ALIAS.get(normalise_column_name(key).rstrip("0123456789"))


def _read_yaml_entries(source: Source) -> Iterator[tuple[SourceLocation, _Entry]]:
    root = nodes.load_yaml(source)
    if isinstance(root, MappingNode):
        keys = {normalise_column_name(key): value for key, value in nodes.get_mapping(root).items()}
        nested = keys.get("concepts", keys.get("symptoms"))
        root = nested if isinstance(nested, MappingNode | SequenceNode) else root
    if isinstance(root, MappingNode) and not any(map(_get_field, nodes.get_mapping(root))):
        for (key, body), _ in zip(root.value, nodes.get_mapping(root), strict=False):
            with source.locate_errors(nodes.get_line_number(key)):
                yield nodes.get_line_number(key), _parse_named_entry(nodes.get_text(key), body)
        return
    for item in [root] if isinstance(root, MappingNode) else nodes.get_items(root):
        with source.locate_errors(nodes.get_line_number(item)):
            yield nodes.get_line_number(item), _parse_list_entry(item)


def _parse_list_entry(item: Node) -> _Entry:
    if isinstance(item, ScalarNode):
        return {"name": [nodes.get_text(item)]}
    pairs = nodes.get_mapping(item)
    if len(pairs) == 1 and not any(map(_get_field, pairs)):
        return _parse_named_entry(*pairs.popitem())
    return _parse_mapping_entry(item)


def _parse_named_entry(name: str, body: Node) -> _Entry:
    """Parse `fever: [temperature]`, or `fever: {synonyms: [temperature]}`."""
    entry = (
        _parse_mapping_entry(body)
        if isinstance(body, MappingNode)
        else {"synonyms": _get_yaml_synonyms(body)}
    )
    return {"name": [name]} | entry


def _parse_mapping_entry(node: Node) -> _Entry:
    entry: _Entry = {}
    for key, value in nodes.get_mapping(node).items():
        field = _get_field(key)
        if field == "synonyms":
            entry.setdefault(field, []).extend(_get_yaml_synonyms(value))
        elif field:
            entry.setdefault(field, []).append(_get_yaml_text(value))
        elif normalise_column_name(key) not in ("description", "note", "notes", "comment"):
            # In {synonyms: a, b} the b is a key, so ignoring it would lose a synonym.
            raise InputError(
                f"A concept has name, synonyms, system and code, and this one has {key[:40]!r}. "
                f"Write it as {_YAML_EXAMPLE}."
            )
    return entry


def _get_yaml_text(node: Node) -> str:
    return "" if nodes.get_text(node) in ("null", "~") else nodes.get_text(node)


def _get_yaml_synonyms(node: Node) -> list[str]:
    if isinstance(node, SequenceNode):
        return [nodes.get_text(item) for item in nodes.get_items(node)]
    return _split_synonyms(_get_yaml_text(node))


def _split_synonyms(cell: str) -> list[str]:
    """Split `cell` at semicolons or bars or, only if it has neither, at commas."""
    if cell.strip().startswith("[") and cell.strip().endswith("]"):  # a serialised list
        return [part.strip(" \"'") for part in cell.strip()[1:-1].split(",")]
    return re.split(r"[;|\n]" if re.search(r"[;|]", cell) else r"[,\n]", cell)


def _read_table_entries(source: Source) -> Iterator[tuple[SourceLocation, _Entry]]:
    delimiter = find_delimiter(source.peek_lines(MAX_HEADER_ROW_COUNT), _count_fields) or ","
    header, field_count, _, rows = find_header(read_rows(source, delimiter), _count_fields)
    if not field_count:
        raise InputError("No column is called name. Start with the header row name,synonyms,system,code.")
    fields = _map_columns(header, source)
    for location, cells in rows:
        entry: _Entry = {}
        for column_index, cell in enumerate(cells):
            if column_index in fields:
                field = fields[column_index]
                entry.setdefault(field, []).extend(_split_synonyms(cell) if field == "synonyms" else [cell])
            elif cell.strip() and not "".join(header[column_index : column_index + 1]).strip():
                message = "The row has a cell under no heading. Put quotes around a list of synonyms."
                raise source.create_error(location, message)
        yield location, entry


def _count_fields(cells: Sequence[str]) -> int:
    fields = set(map(_get_field, cells)) - {None}
    return len(fields) if "name" in fields else 0


def _map_columns(header: Sequence[str], source: Source) -> dict[int, str]:
    """Return the field of each used column index. Only synonyms may have several columns."""
    fields = {
        column_index: "synonyms" for column_index, cell in enumerate(header) if _get_field(cell) == "synonyms"
    }
    names = [normalise_column_name(cell) for cell in header]
    for field, aliases in _FIELD_ALIASES.items():
        if alias := next((name for name in aliases if name in names), None):
            fields[names.index(alias)] = field
    for column_index, cell in enumerate(header):
        if column_index not in fields and cell.strip():
            source.notes[f"Column {cell[:40]!r} is skipped: it is not name, synonyms, system or code."] = 1
    return fields


def _build_concept(entry: _Entry) -> Concept:
    name, system, code = (_get_single_value(field, entry) for field in ("name", "system", "code"))
    if name is None:
        raise InputError("This concept has no name. Give it one, or remove it.")
    if code:
        split_code(code)  # Reject an invalid code before training, not in a report.
    return Concept(name, _normalise_values(entry.get("synonyms", ())), system, code)


def _get_single_value(field: str, entry: _Entry) -> str | None:
    values = _normalise_values(entry.get(field, ()))
    if len(values) > 1:
        raise InputError(
            f"A concept has one {field}, and this has {values[0]!r} and {values[1]!r}. Keep one."
        )
    return values[0] if values else None


def _normalise_values(values: Iterable[str]) -> tuple[str, ...]:
    normalised = dict.fromkeys(" ".join(unicodedata.normalize("NFC", value).split()) for value in values)
    if any(len(value) > MAX_VALUE_CHARACTERS for value in normalised):
        raise InputError(f"A value has more than {MAX_VALUE_CHARACTERS} characters, which is the limit.")
    return tuple(filter(None, normalised))


def _add_concept(concept: Concept, concepts: dict[str, Concept]) -> None:
    """Add `concept` to `concepts`, merging a repeated name, as in a table with one synonym per row."""
    key = concept.name.casefold()
    if existing := concepts.get(key):
        concept = _build_concept(
            {
                "name": [existing.name],
                "synonyms": [*existing.synonyms, *concept.synonyms],
                "system": [existing.system or "", concept.system or ""],
                "code": [existing.code or "", concept.code or ""],
            }
        )
    concepts[key] = concept
    if len(concepts) > MAX_CONCEPTS:
        raise InputError(f"There are more than {MAX_CONCEPTS:,} concepts, which is the limit. List fewer.")
