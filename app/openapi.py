"""What the OpenAPI document says of every route: how it refuses."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from app.errors import PROBLEM_JSON, ProblemDetails, is_inference_protocol, is_mlflow_protocol

DOCS_ASSETS = "/docs/assets"

_FAILURES = {"4XX": "Refused. The body names the cause.", "5XX": "The database is away, or the disk is full."}
# Declared on the application, these keep FastAPI from describing a 422 of its own.
FAILURE_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": description} for status, description in _FAILURES.items()
}


class InferenceProtocolError(BaseModel):
    error: str


class MlflowError(BaseModel):
    error_code: str
    message: str


def describe_failures(api: FastAPI) -> None:
    generate = api.openapi

    def openapi() -> dict[str, Any]:
        return api.openapi_schema or _with_failures(generate())

    api.openapi = openapi  # type: ignore[method-assign]


def _with_failures(document: dict[str, Any]) -> dict[str, Any]:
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
    return document


def _failure_shape(path: str) -> tuple[str, type[BaseModel]]:
    if is_inference_protocol(path):
        return "application/json", InferenceProtocolError
    if is_mlflow_protocol(path):
        return "application/json", MlflowError
    return PROBLEM_JSON, ProblemDetails
