import operator
from functools import partial

import numpy as np
import pytest

from models.chunks import Allowance, LocalChunks


@pytest.mark.parametrize("count", [1, 2, 3, 7, 64, 100])
def test_a_fold_keeps_the_chunks_in_order(count):
    assert LocalChunks.of(range(count)).map_reduce(lambda chunk: [chunk], operator.add) == list(range(count))


def test_a_cache_keeps_only_what_its_allowance_holds_and_gives_it_back():
    loaded = []

    def load(number):
        loaded.append(number)
        return np.zeros(100, np.uint8)

    source = LocalChunks([partial(load, number) for number in range(5)], Allowance(250))
    for _ in range(2):
        cached = source.cache()
        loaded.clear()
        assert sum(len(chunk) for _ in range(2) for chunk in cached) == 1000
        assert loaded == [0, 1, 2, 3, 4, 2, 3, 4]


def test_a_failure_on_a_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        LocalChunks.of([2, 1, 0, 3]).map_reduce(lambda chunk: 1 / chunk, operator.add)
