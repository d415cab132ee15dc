"""What the OpenAPI document says beyond each route's own declaration."""

import json
from copy import deepcopy
from typing import Any

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from app.errors import PROBLEM_JSON, ProblemDetails, is_inference_protocol, is_mlflow_protocol

DOCS_ASSETS = "/docs/assets"
_SUBSCHEMAS = ("schema", "items", "additionalProperties", "anyOf", "oneOf", "allOf")
_FAILURES = {
    "4XX": "Refused. The body names the cause.",
    "5XX": "The database or the object store is away, or the disk is full.",
}
# Declared on the application, these keep FastAPI from describing a 422 of its own.
FAILURE_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": description} for status, description in _FAILURES.items()
}
CONSOLE_ASSETS = "/console/assets"


class InferenceProtocolError(BaseModel):
    error: str


class MlflowError(BaseModel):
    error_code: str
    message: str


def complete_document(api: FastAPI) -> None:
    generate = api.openapi

    def openapi() -> dict[str, Any]:
        if not api.openapi_schema:
            document = generate()
            _restore_nulls(document, api)
            _describe_failures(document)
            _offer_examples(document)
            word_defaults(document)
        return generate()

    api.openapi = openapi  # type: ignore[method-assign]


def word_defaults(document: dict[str, Any]) -> None:
    """Moves the default of each field of a request body into its description.

    Generators take a field with a default as required, send it unasked, or drop the route if it is an object.
    """
    schemas, seen = document["components"]["schemas"], set()
    pending = [operation.get("requestBody") for operation in _operations(document)]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            if isinstance(link := node.get("$ref"), str) and link not in seen:
                seen.add(link)
                pending.append(schemas[link.rpartition("/")[2]])
            for field in node.get("properties", {}).values():
                if (default := field.pop("default", None)) not in (None, [], {}):
                    said = f"By default `{json.dumps(default)}`."
                    field["description"] = f"{field.get('description', '')} {said}".lstrip()
                pending.append(field)
            pending += [node.get(key) for key in _SUBSCHEMAS] + list(node.get("content", {}).values())


def _offer_examples(document: dict[str, Any]) -> None:
    """/docs fills in an optional parameter from its own `example` alone, not from its schema's."""
    for operation in _operations(document):
        for parameter in operation.get("parameters", ()):
            if examples := parameter["schema"].get("examples"):
                parameter["example"] = examples[0]


def _operations(document: dict[str, Any]) -> list[dict[str, Any]]:
    return [operation for path in document["paths"].values() for operation in path.values()]


def _restore_nulls(document: dict[str, Any], api: FastAPI) -> None:
    """FastAPI drops every null from its document, and the example of an export needs its own."""
    for route in iter_route_contexts(api.routes):
        if body := (getattr(route, "openapi_extra", None) or {}).get("requestBody"):
            document["paths"][route.path]["post"]["requestBody"]["content"] |= deepcopy(body["content"])


def _describe_failures(document: dict[str, Any]) -> None:
    shapes = (ProblemDetails, InferenceProtocolError, MlflowError)
    _, schemas = models_json_schema(
        [(shape, "serialization") for shape in shapes], ref_template="#/components/schemas/{model}"
    )
    document["components"]["schemas"] |= schemas["$defs"]
    for path, operations in document["paths"].items():
        media_type, shape = _failure_shape(path)
        content = {media_type: {"schema": {"$ref": f"#/components/schemas/{shape.__name__}"}}}
        for operation in operations.values():
            for status, description in _FAILURES.items():
                operation["responses"][status] = {"description": description, "content": content}


def _failure_shape(path: str) -> tuple[str, type[BaseModel]]:
    if is_inference_protocol(path):
        return "application/json", InferenceProtocolError
    if is_mlflow_protocol(path):
        return "application/json", MlflowError
    return PROBLEM_JSON, ProblemDetails
