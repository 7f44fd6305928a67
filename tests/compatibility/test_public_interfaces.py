"""The documented imports, flags and routes of release 0.1.0 are a subset of the current ones."""

import inspect
import re
from pkgutil import resolve_name

from turnsense.server.app import create_app


def parse_flags(help_text):
    """Return the flags that `help_text` defines, without those that its descriptions mention."""
    definitions = re.findall(r"^  (-\S+(?: \S+)*)", help_text.partition("\nOptions:")[2], re.MULTILINE)
    return set(re.findall(r"(?<!\S)--?[a-z][\w-]*", " ".join(definitions)))


def iterate_key_paths(schema, components, prefix="", references=()):
    """Yield the path of every JSON key in `schema`, such as `.turns[].text`."""
    if not isinstance(schema, dict):
        return
    if (reference := schema.get("$ref")) and reference not in references:
        component = components[reference.rpartition("/")[2]]
        yield from iterate_key_paths(component, components, prefix, (*references, reference))
    for name, child in schema.get("properties", {}).items():
        yield f"{prefix}.{name}"
        yield from iterate_key_paths(child, components, f"{prefix}.{name}", references)
    for keyword in ("anyOf", "oneOf", "allOf"):
        for child in schema.get(keyword, ()):
            yield from iterate_key_paths(child, components, prefix, references)
    for keyword, suffix in (("items", "[]"), ("additionalProperties", ".*")):
        yield from iterate_key_paths(schema.get(keyword), components, prefix + suffix, references)


def list_operation_names(operation, components):
    """Return the parameters of an OpenAPI `operation`, and the JSON keys of its request and responses."""
    names = {f"{parameter['in']} {parameter['name']}" for parameter in operation.get("parameters", ())}
    for message_name, message in {
        "request": operation.get("requestBody", {}),
        **operation["responses"],
    }.items():
        schema = message.get("content", {}).get("application/json", {}).get("schema")
        names.update(iterate_key_paths(schema, components, f"{message_name} $"))
    return names


def describe_routes():
    document = create_app().openapi()
    return {
        f"{method.upper()} {path}": list_operation_names(operation, document["components"]["schemas"])
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
    }


def find_missing_names(expected, get_names):
    """Return the names in each value of `expected` that `get_names` does not return for its key."""
    missing_names = {key: set(names) - set(get_names(key)) for key, names in expected.items()}
    return {key: names for key, names in missing_names.items() if names}


def test_documented_imports_and_attributes_exist(read_snapshot):
    missing_names = [
        f"{owner}.{name}"
        for owner, names in read_snapshot("python")["attributes"].items()
        for name in names
        if not hasattr(resolve_name(owner), name)
    ]

    assert missing_names == []


def test_documented_keywords_exist(read_snapshot):
    def get_keywords(name):
        return inspect.signature(resolve_name(name)).parameters

    assert find_missing_names(read_snapshot("python")["keywords"], get_keywords) == {}


def test_data_model_keeps_positional_order(read_snapshot):
    for name, expected in read_snapshot("python")["positional"].items():
        assert list(inspect.signature(resolve_name(name)).parameters)[: len(expected)] == expected


def test_commands_keep_flags(read_snapshot, run_command):
    def get_flags(command):
        return parse_flags(run_command(*command.split()[1:], "--help"))

    assert find_missing_names(read_snapshot("flags"), get_flags) == {}


def test_routes_keep_parameters_and_keys(read_snapshot):
    expected, routes = read_snapshot("openapi"), describe_routes()

    assert expected.keys() - routes.keys() == set()
    assert find_missing_names(expected, routes.get) == {}
