from fractions import Fraction

import numpy as np
import pytest
import scipy
from pytest import approx

from models.features.design import Design
from models.features.examples import Encoded, Targets
from models.summaries.double_double import DoubleDouble
from models.summaries.gram import Gram

exactly = np.vectorize(Fraction, otypes=[object])


def chunk_of(rows, dense_terms, *, sparse, weighted, seed=0):
    rng = np.random.default_rng(seed)
    dense = rng.normal(3, 1, (rows, dense_terms)) * np.geomspace(1e-3, 1e6, dense_terms)
    words = scipy.sparse.random_array((rows, 4), density=0.2, rng=rng, format="csr") if sparse else None
    weight = rng.uniform(0.1, 3, rows) if weighted else np.ones(rows)
    index = np.arange(rows)
    return Encoded(Design(dense, words), Targets(rng.normal(size=rows), weight, index, index % 3))


def columns_of(chunk):
    return np.column_stack([chunk.targets.target, np.ones(len(chunk.design)), chunk.design.to_dense()])


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_precise_sums_are_within_their_stated_rounding_of_rational_arithmetic(sparse, weighted):
    chunk = chunk_of(150, 3, sparse=sparse, weighted=weighted)
    origin = np.array([0.1, 0, 0.003, 95.1, 3e6, *[0] * 4 * sparse])
    columns = exactly(columns_of(chunk)) - exactly(origin)
    gram = Gram.precise(origin, chunk)
    wrong = (
        exactly(gram.sums.high) + exactly(gram.sums.low) - columns.T * exactly(chunk.targets.weight) @ columns
    )
    assert (abs(wrong.astype(float)) <= np.outer(gram.rounding, gram.rounding)).all()
    assert (gram.rounding**2 < 1e-27 * gram.lengths**2).all()


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("centred", [False, True])
def test_every_fast_path_equals_the_formula(sparse, weighted, centred):
    chunk = chunk_of(20_000, 30, sparse=sparse, weighted=weighted)
    origin = np.zeros(2 + chunk.design.width)
    origin[2:32] = chunk.design.dense[0] * centred
    columns = columns_of(chunk) - origin
    expected = columns.T * chunk.targets.weight @ columns
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    one, two, three = Gram.by_fold(origin, 3, chunk)
    for gram in (Gram.of(origin, chunk), Gram.precise(origin, chunk), one.merge(two).merge(three)):
        assert gram.sums.high / scale == approx(expected / scale, abs=1e-12)


def test_an_empty_chunk_adds_nothing():
    empty = chunk_of(5, 2, sparse=True, weighted=True).take(np.arange(0))
    assert not Gram.of(np.zeros(8), empty).sums.high.any()
    assert not Gram.precise(np.zeros(8), empty).sums.high.any()


def test_a_twofold_product_keeps_what_cancels():
    left, right = np.array([[1 + 2.0**-40, -1]]), np.array([1 - 2.0**-40, 1])
    assert (DoubleDouble.of(left) @ DoubleDouble.of(right)).high == [-(2.0**-80)]
