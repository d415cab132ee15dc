from typing import Any, Literal

from pydantic import Field

from app.exchange.example import EXAMPLE_EXPORT
from app.schemas import RequestModel


class ExportOptions(RequestModel):
    format: Literal["json", "sql", "onnx"] = "json"
    dialect: Literal["sqlite", "postgres", "duckdb", "bigquery"] = Field("postgres", description="For SQL.")
    table: str = Field(
        "data",
        max_length=1000,
        pattern=r"^[^.\x00]+(\.[^.\x00]+){0,2}$",
        description="For SQL: the table to score, as `table` or `schema.table`, without quotes.",
    )
    keep: list[str] = Field([], description="For SQL: a column to select beside the prediction. Repeatable.")


_DOCUMENT = {
    "type": "object",
    "required": ["format", "format_version", "model"],
    "properties": {
        "format": {"const": "plainfit-model"},
        "format_version": {"type": "integer"},
        "model": {"type": "object"},
    },
}

EXPORT_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "The export, as a file.",
        "content": {
            "application/json": {"schema": _DOCUMENT},
            "text/plain": {"schema": {"type": "string"}},
            "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
        },
    }
}
IMPORT_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": _DOCUMENT, "example": EXAMPLE_EXPORT}},
    }
}
