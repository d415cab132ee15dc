import pytest

from tests.support.processes import ROOT
from tests.support.service import unique_name


@pytest.fixture(scope="session")
def _trained():
    return {}


@pytest.fixture
def trained(api, _trained):
    """The name of a model, trained once on each server."""

    def train(data, target, algorithm, **fields):
        key = (api.url, str(data), target, algorithm, str(fields))
        if key not in _trained:
            _trained[key] = unique_name()
            api.train(data, target, algorithm, name=_trained[key], **fields)
        return _trained[key]

    return train


@pytest.fixture
def plane(trained):
    """y = 10 price + quantity"""
    table = "price,quantity,batch,y\n1,0,a,10\n0,1,b,1\n1,1,c,11\n0,0,d,0\n"
    return trained(table, "y", "linear_regression", exclude=["batch"], validation="none")


@pytest.fixture
def penguins(trained):
    return trained(ROOT / "examples" / "penguins.csv", "species", "logistic_regression", params={"l2": 1})


@pytest.fixture
def labelled(trained):
    """A model that gives the first label below x = 5, and the second above."""

    def train(low, high):
        table = f"x,y\n1,{low}\n2,{low}\n8,{high}\n9,{high}\n"
        return trained(table, "y", "logistic_regression", params={"l2": 0.1}, validation="none")

    return train


@pytest.fixture
def birds():
    names = ["island", "bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g", "sex", "year"]
    rows = [
        ["Biscoe", 48, 14.5, 220, 5400, "male", 2008],
        ["Torgersen", 38.5, 18.5, 185, None, None, 2007],
        ["Île", 50, 19, 196, 3700, "female", 2009],
    ]
    return [dict(zip(names, row, strict=True)) for row in rows]
