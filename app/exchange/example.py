"""The export that /docs offers to import: a kernel SVM of two penguins, so that it has influence too."""

from typing import Any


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
