from functools import partial

import numpy as np
import pandas as pd
import psutil
import pytest

from app.training.spill import Spill
from models.chunks import Allowance, LocalChunks
from tests.models.frames import training_of


@pytest.fixture
def training():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=6000), "z": rng.normal(size=6000), "y": 0.0})
    frame["c"], frame["note"] = rng.choice(list("abc"), 6000), rng.choice(["a b", "b c d", "e"], 6000)
    return training_of(frame, "y", text=["note"], chunk_rows=2000)


def test_chunks_past_the_allowance_come_back_from_disk_unchanged(training, tmp_path):
    encoder, loads = training.encoder(drop_first=False), []

    def spilled(chunks):
        loaders = [partial(lambda chunk: loads.append(1) or chunk, chunk) for chunk in chunks]
        cached = LocalChunks(loaders, Allowance(0, partial(Spill, tmp_path))).cache()
        list(cached)
        return list(cached)

    open_files = psutil.Process().num_fds()
    expected = [chunk.design.to_dense() for chunk in training.encoded(encoder)]
    assert np.array_equal(
        [encoder.encode(chunk.rows).to_dense() for chunk in spilled(training.examples)], expected
    )
    assert np.array_equal([chunk.design.to_dense() for chunk in spilled(training.encoded(encoder))], expected)
    assert (len(loads), list(tmp_path.iterdir())) == (6, [])
    assert psutil.Process().num_fds() <= open_files
