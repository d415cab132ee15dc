"""The OpenAPI description of a body that a route reads as bytes."""

from typing import Any

from pydantic import BaseModel


def body_like(shape: type[BaseModel], example: object, **other_media: dict[str, Any]) -> dict[str, Any]:
    """For a route's `openapi_extra`, which can add no components: nested models are written in place."""
    schema = shape.model_json_schema(ref_template="{model}")
    definitions = schema.pop("$defs", {})

    def in_place(node: Any) -> Any:
        if isinstance(node, list):
            return list(map(in_place, node))
        if not isinstance(node, dict):
            return node
        named = in_place(definitions[node["$ref"]]) if "$ref" in node else {}
        return named | {key: in_place(value) for key, value in node.items() if key != "$ref"}

    content = {"application/json": {"schema": in_place(schema), "example": example}, **other_media}
    return {"requestBody": {"required": True, "content": content}}
