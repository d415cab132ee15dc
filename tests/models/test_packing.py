"""The archive is read without `np.load`, and must give what that gives."""

import io
from dataclasses import replace

import numpy as np
import pytest

from models.packing import pack, unpack
from tests.models.prediction.specimens import SPECIMENS, specimen


def arrays_of(packed):
    return dict(np.load(io.BytesIO(packed.arrays)))


def rewritten(packed, save, change):
    save(archive := io.BytesIO(), **{name: change(array) for name, array in arrays_of(packed).items()})
    return replace(packed, arrays=archive.getvalue())


@pytest.mark.parametrize("name", SPECIMENS)
def test_arrays_come_back_as_numpy_reads_them_in_any_layout(name):
    packed = pack(specimen(name))
    for stored in (packed, rewritten(packed, np.savez_compressed, lambda array: array.copy(order="F"))):
        found = arrays_of(pack(unpack(stored)))
        for key, expected in arrays_of(packed).items():
            np.testing.assert_array_equal(found[key], expected, strict=True)


def test_a_pickled_array_is_refused():
    with pytest.raises(ValueError, match="OBJECT array"):
        unpack(rewritten(pack(specimen("numbers")), np.savez, lambda array: array.astype(object)))
