"""One model's own OpenAPI document: its /predict, with its columns and its labels as types."""

from typing import Any

from pydantic.json_schema import models_json_schema

from app.errors import PROBLEM_JSON, ProblemDetails
from app.http.openapi import word_defaults
from app.serving.arrow import media as arrow
from app.serving.schemas import PredictOptions, PredictResponse
from app.serving.served import Served
from models.cells.column import Column
from models.cells.values import label_of
from models.model import FeatureProfile, Model
from models.prediction.answers import label_key
from models.prediction.decisions import has_margins, log_odds_factor
from models.prediction.example import example_row

Schema = dict[str, Any]
_COMPONENT = "#/components/schemas/{model}"
_JSON_TYPES = {"text": "string", "date": "string", "number": "number", "boolean": "boolean"}


def describe_model(served: Served, ref: str, url_prefix: str) -> Schema:
    model = served.model
    operation: Schema = {
        "operationId": "predict",
        "summary": f"Predict {model.target.column.name}",
        "description": arrow.ABOUT,
        "requestBody": {
            "required": True,
            "content": {
                "application/json": {
                    "schema": _link("PredictRequest"),
                    "example": {"rows": [example_row(model)]},
                },
                **arrow.CONTENT,
            },
        },
        "responses": {
            "200": _response("One prediction for each row.", "application/json", "PredictResponse"),
            "4XX": _response("Refused. The body names the cause.", PROBLEM_JSON, "ProblemDetails"),
        },
        "security": [{"key": []}],
    }
    operation["responses"]["200"]["content"] |= arrow.CONTENT
    document = {
        "openapi": "3.1.0",
        "info": {
            "title": served.name,
            "version": str(served.version),
            "summary": f"{model.algorithm}, fitted on {model.rows:,} rows",
        },
        **({"servers": [{"url": url_prefix}]} if url_prefix else {}),
        "paths": {f"/v1/models/{ref}/predict": {"post": operation}},
        "components": {
            "schemas": _schemas(model),
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }
    word_defaults(document)
    return document


def _link(name: str) -> Schema:
    return {"$ref": _COMPONENT.format(model=name)}


def _response(description: str, media_type: str, schema: str) -> Schema:
    return {"description": description, "content": {media_type: {"schema": _link(schema)}}}


def _schemas(model: Model[Any]) -> dict[str, Schema]:
    shapes = (PredictOptions, PredictResponse, ProblemDetails)
    _, generated = models_json_schema([(shape, "validation") for shape in shapes], ref_template=_COMPONENT)
    schemas: dict[str, Schema] = generated["$defs"]
    request: Schema = schemas.pop("PredictOptions") | {"title": "PredictRequest", "required": ["rows"]}
    request["properties"] = {"rows": {"type": "array", "items": _link("Row")}, **request["properties"]}
    if len(model.target.classes) != 2 or log_odds_factor(model) is None:
        del request["properties"]["threshold"]
    if log_odds_factor(model) is None:
        del request["properties"]["top"], request["properties"]["abstain_below"]
    _narrow_prediction(schemas["Prediction"]["properties"], model)
    _add_unanswered(schemas)
    columns = {c.name: _column(c, model.profiles.get(c.name, FeatureProfile())) for c in model.features}
    row = {"title": "Row", "type": "object", "properties": columns}
    row["description"] = "A column that is absent or null counts as missing, and gets a warning."
    return {**schemas, "PredictRequest": request, "Row": row}


def _add_unanswered(schemas: dict[str, Schema]) -> None:
    """A type of its own, so that `Prediction` always has a label or a number."""
    fields = schemas["Prediction"]["properties"]
    schemas["Unanswered"] = schemas["Prediction"] | {
        "title": "Unanswered",
        "description": "Only where the request has `abstain_below` or `on_error`.",
        "properties": fields | {"prediction": {"type": "null"}},
    }
    del fields["error"]
    either = {"anyOf": [_link("Prediction"), _link("Unanswered")]}
    schemas["PredictResponse"]["properties"]["predictions"]["items"] = either


def _column(column: Column, profile: FeatureProfile) -> Schema:
    schema: Schema = {"type": [_JSON_TYPES[column.holds], "null"]}
    if column.is_exposure:
        return schema | {
            "description": "The exposure, above 0. It multiplies the prediction, and absent is 1."
        }
    if column.type == "category":
        examples = [label_of(column, level) for level in profile.levels]
        return schema | {
            "description": "A category. An unseen level counts as no evidence.",
            "examples": examples,
        }
    descriptions = {
        "number": "A number.",
        "text": "Free text.",
        "date": "A date, in ISO 8601 or as in the file.",
    }
    return schema | {"description": descriptions[column.type]}


def _narrow_prediction(fields: dict[str, Schema], model: Model[Any]) -> None:
    """Leaves only what this model can give."""
    labels = model.target.labels
    lacking = {"interval"} if labels else {"probabilities", "plausible"}
    if model.target.points is None:
        lacking.add("points")
    if not has_margins(model):
        lacking |= {"score", "distance"}
    elif log_odds_factor(model) is None:
        lacking |= {"probabilities", "plausible"}
    label: Schema = {"type": _JSON_TYPES[model.target.column.holds], "enum": labels}
    fields["prediction"] = label if labels else {"type": "number"}
    fields["plausible"]["items"] = label
    fields["probabilities"] = {
        "type": "object",
        "properties": {label_key(label): {"type": "number"} for label in labels},
    }
    for name in lacking:
        del fields[name]
