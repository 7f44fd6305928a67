"""Add the JSON schemas of msgspec types to FastAPI's OpenAPI document."""

from typing import Any

import msgspec

from turnsense.server.schemas import ErrorResponse

_SCHEMAS_KEY = "x-schemas"  # holds an operation's schemas until `finalise_document` moves them


def describe_operation(
    *, request_type: Any = None, response_type: Any = None, error_type: Any = ErrorResponse
) -> dict[str, Any]:
    """Return a route's `openapi_extra`. `request_type=bytes` means that the body is a file."""
    schemas: dict[str, Any] = {}

    def describe_content(body_type: Any) -> dict[str, Any]:
        if body_type is bytes:
            return {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
        (schema,), components = msgspec.json.schema_components(
            [body_type], ref_template="#/components/schemas/{name}"
        )
        schemas.update(components)
        return {"application/json": {"schema": schema}}

    responses = {"4XX": {"description": "Client error", "content": describe_content(error_type)}}
    operation = {_SCHEMAS_KEY: schemas, "responses": responses}
    if response_type:
        responses["200"] = {"content": describe_content(response_type)}
    if request_type:
        operation["requestBody"] = {"required": True, "content": describe_content(request_type)}
    return operation


def finalise_document(document: dict[str, Any], *, has_token: bool) -> None:
    schemas = document.setdefault("components", {}).setdefault("schemas", {})
    # FastAPI describes its own validation errors, which this server never sends.
    schemas.pop("HTTPValidationError", None)
    schemas.pop("ValidationError", None)
    for operations in document["paths"].values():
        for operation in operations.values():
            schemas |= operation.pop(_SCHEMAS_KEY, {})
            operation["responses"].pop("422", None)
    for schema in schemas.values():
        schema.get("properties", {}).pop("extra", None)  # its keys are flattened in JSON
    if has_token:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
