"""names.txt lists the first release's public Python names by module, with their arguments. Never edit it.

An argument that had a default ends in `=`.
"""

import inspect
import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from models.chunks import Allowance, Chunks, LocalChunks
from tests.models.frames import training_of

LISTED = (Path(__file__).parent / "names.txt").read_text()
RELEASED = {module: names.split() for module, names in re.findall(r"^(\S+):\n((?: .*\n)*)", LISTED, re.M)}


def is_field(owner, name):
    return any(name in vars(each).get("__annotations__", ()) for each in owner.__mro__)


def assert_takes(function, arguments):
    signature = inspect.signature(function)
    named = [argument for argument in arguments if not argument.startswith("*")]
    positional = arguments[: next((at for at, a in enumerate(arguments) if a[0] == "*"), len(arguments))]
    assert list(signature.parameters)[: len(positional)] == [name.rstrip("=") for name in positional]
    signature.bind(**{name.rstrip("="): None for name in named})
    signature.bind(**{name: None for name in named if not name.endswith("=")})


@pytest.mark.parametrize("path", RELEASED)
def test_each_name_imports_from_its_old_path_and_takes_its_old_arguments(path):
    module = import_module(path)
    for entry in RELEASED[path]:
        name, _, arguments = entry.partition("(")
        top, _, member = name.partition(".")
        found = getattr(module, top)
        if member and not arguments:
            assert hasattr(found, member) or is_field(found, member), entry
        elif arguments:
            listed = list(filter(None, arguments.removesuffix(")").split(",")))
            assert_takes(getattr(found, member) if member else found, listed)


def test_old_keywords_and_attributes_reach_the_new_fields():
    from models.solvers.losses import Squared

    from models.features.examples import Answers, Examples
    from models.solvers.objective import Objective
    from models.training.plan import Layout

    answers = Answers(*np.ones((4, 2)))
    examples = replace(Examples(rows=None, answers=None), answers=answers)
    assert examples.answers is examples.targets is answers
    objective = Objective(None, Squared(), None, np.array([0.0, 3.0]), None, None, None, 0.5)
    assert (objective.l2, replace(objective, l2=2).penalty.tolist()) == (0.5, [0, 36])
    layout = Layout(stored={}, target="y", features=(), weight="w", ngrams=1, drop_missing=False, group="g")
    assert (layout.used, layout.weight, layout.order_by) == (("y", "w", "g"), "w", None)


def test_chunks_of_either_age_answer_to_both_names():
    class Mine(Chunks):
        def fold(self, summarise, merge):
            return merge(summarise([1, 2]), summarise([3]))

    assert Mine().map_reduce(sum, max) == LocalChunks.of([[1, 2], [3]]).fold(sum, max) == 3


def test_fold_is_called_on_chunks_that_override_it_or_inherit_nothing():
    training, calls = training_of(pd.DataFrame({"x": [1.0, 2, 3], "y": [2.0, 4, 6]}), "y"), []

    class Overriding(LocalChunks):
        def fold(self, summarise, merge):
            calls.append(self)
            return super().fold(summarise, merge)

    class Unrelated:
        def fold(self, summarise, merge):
            calls.append(self)
            return training.examples.fold(summarise, merge)

    for chunks in (Overriding([lambda: next(iter(training.examples))], Allowance(0)), Unrelated()):
        assert (replace(training, examples=chunks).survey.rows, calls.pop()) == (3, chunks)


def test_a_star_imports_old_names_and_new():
    exec("from models.features.examples import *", names := {})
    assert names["Answers"] is names["Targets"]


def test_a_constant_set_at_its_old_path_takes_effect(monkeypatch):
    from app.db import migrate

    monkeypatch.setattr("app.migrate.REVISIONS", ["9999"])
    assert migrate.REVISIONS == ["9999"]
