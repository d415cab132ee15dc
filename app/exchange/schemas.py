from typing import Any, Literal

from pydantic import Field

from app.http.schemas import RequestModel
from models.prediction.top_reasons import MOST_REASONS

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
            "text/csv": {"schema": {"type": "string"}, "example": 'column,bin,points\n(base),"",560\n'},
            "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
        },
    }
}


def _vector(*values: float) -> dict[str, Any]:
    return {"shape": [len(values)], "values": list(values)}


_MASS = {
    "kind": "numbers",
    "columns": ["body_mass_g"],
    "fill": _vector(4575),
    "typical": _vector(4575),
    "spread": _vector(825),
}
_SCORE = {
    "shape": "kernel",
    "encoder": {"dense": [_MASS], "sparse": [], "standardize": True},
    "kernel": {"kind": "rbf", "gamma": 1},
    "dense": _vector(-1, 1),
    "sparse": None,
    "weights": {"shape": [2, 1], "values": [-1, 1]},
    "bias": _vector(0),
}
EXAMPLE_EXPORT = {
    "format": "plainfit-model",
    "format_version": 1,
    "model": {
        "algorithm": "svm",
        "rows": 2,
        "target": {
            "column": {"name": "species", "type": "category"},
            "classes": ["Adelie", "Gentoo"],
            "positive": 1,
        },
        "features": [{"name": "body_mass_g", "type": "number"}],
        "encoding": {"standardize": True, "polynomial": 1, "ngrams": 1},
        "fit": {
            "params": {"kernel": "rbf", "gamma": 1, "C": 1},
            "score": _SCORE,
            "state": {"index": _vector(0, 1), "duals": None},
        },
    },
}


class ExportOptions(RequestModel):
    format: Literal["json", "sql", "onnx", "scorecard"] = "json"
    dialect: Literal["sqlite", "postgres", "duckdb", "bigquery"] = Field("postgres", description="For SQL.")
    table: str = Field(
        "data",
        max_length=1000,
        pattern=r"^[^.\x00]+(\.[^.\x00]+){0,2}$",
        description="For SQL: the table to score, as `table` or `schema.table`, without quotes.",
    )
    keep: list[str] = Field([], description="For SQL: a column to select beside the prediction. Repeatable.")
    reasons: int | None = Field(
        None, ge=1, le=MOST_REASONS, description="For SQL: select `reason_1` to `reason_N`, as in `/predict`."
    )


IMPORT_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": _DOCUMENT, "example": EXAMPLE_EXPORT}},
    }
}
