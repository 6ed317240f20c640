"""Generates the OpenAPI document from the operations and their schemas."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from headhunter_tf.server.schemas import ErrorResponse

_REFERENCE_TEMPLATE = "#/components/schemas/{name}"


class Operation(NamedTuple):
    method: str
    path: str
    summary: str = ""
    """Empty for an operation that is not part of the API."""
    request: type | str | None = None
    """The class of a JSON body, or a media type."""
    response: type | str = "application/json"
    parameters: tuple[tuple[str, str], ...] = ()
    """The (name, description) of each query parameter."""
    is_public: bool = False
    """Whether it needs no API key."""


def create_openapi_document(operations: Sequence[Operation], requires_api_key: bool) -> dict[str, Any]:
    bodies = [body for operation in operations for body in (operation.request, operation.response)]
    classes = [ErrorResponse, *(body for body in bodies if isinstance(body, type))]
    return {
        "openapi": "3.1.0",
        "info": {"title": "Headhunter", "version": "1"},
        "paths": {
            operation.path: {operation.method.lower(): _describe_operation(operation, requires_api_key)}
            for operation in operations
            if operation.summary
        },
        "components": {
            "schemas": msgspec.json.schema_components(classes, ref_template=_REFERENCE_TEMPLATE)[1],
            "securitySchemes": {"apiKey": {"type": "http", "scheme": "bearer"}},
        },
    }


def _describe_operation(operation: Operation, requires_api_key: bool) -> dict[str, Any]:
    responses = {"200": {"description": "Success", "content": _describe_body(operation.response)}}
    description: dict[str, Any] = {"summary": operation.summary, "responses": responses}
    if operation.request:
        description["requestBody"] = {"required": True, "content": _describe_body(operation.request)}
    if operation.parameters:
        description["parameters"] = [
            {"name": name, "in": "query", "description": text, "schema": {"type": "string"}}
            for name, text in operation.parameters
        ]
    if not operation.is_public:
        responses["default"] = {"description": "Error", "content": _describe_body(ErrorResponse)}
        description["security"] = [{"apiKey": []}] if requires_api_key else []
    return description


def _describe_body(body: type | str) -> dict[str, Any]:
    if isinstance(body, str):
        return {body: {}}
    return {"application/json": {"schema": {"$ref": _REFERENCE_TEMPLATE.format(name=body.__name__)}}}
