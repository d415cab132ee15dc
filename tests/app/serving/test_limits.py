import json

import pytest

from app.errors import Problem
from app.serving import limits
from app.settings import Settings

TRICKY = {"a": 'say "{[", \\', "b": [[1], {}]}


def code_of(rows, **settings):
    try:
        limits.check_unparsed(json.dumps({"rows": rows}).encode(), Settings(**settings), row_depth=3)
    except Problem as problem:
        return problem.code
    return None


@pytest.mark.parametrize("slice_", [1, 3, 7, 50])
def test_unparsed_rows_and_values_are_counted_outside_strings(monkeypatch, slice_):
    monkeypatch.setattr(limits, "_SLICE", slice_)
    assert [code_of([TRICKY] * count, max_predict_rows=5) for count in (5, 6)] == [None, "too_many_rows"]
    assert [code_of([["a,b,c"] * 4] * count, max_predict_cells=20) for count in (5, 6)] == [
        None,
        "too_many_cells",
    ]
