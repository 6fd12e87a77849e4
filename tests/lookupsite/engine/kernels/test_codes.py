import numpy as np
import pandas as pd
import pytest

from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.codes import group_numbers, pick, pick_text


@pytest.mark.parametrize("dtype", [bool, np.int16, np.int32, np.int64, np.float64])
@pytest.mark.parametrize("lowest", [0, -50])
def test_picking_is_taking(dtype, lowest):
    chance = np.random.default_rng(1)
    values = chance.integers(0, 9, 100).astype(dtype)[::2]
    codes = chance.integers(lowest, 50, 5000, np.int32)
    np.testing.assert_array_equal(pick(values, codes), values.take(codes), strict=True)
    with pytest.raises(IndexError):
        pick(values[:-1], codes)


@pytest.mark.parametrize("size", [0, 1, 2, 100_000])
@pytest.mark.parametrize("most", [3, 4000, 2**62])
def test_numbers_are_grouped_in_the_order_that_they_come(size, most):
    numbers = np.random.default_rng(2).integers(-most, most, size)
    leaders, groups = group_numbers(numbers)
    codes, distinct = pd.factorize(numbers)
    assert (groups.tolist(), numbers[leaders].tolist()) == (codes.tolist(), distinct.tolist())


@pytest.mark.parametrize("longest", [0, 5, 32, 33])
@pytest.mark.parametrize("lowest", [0, -1])
def test_each_record_gets_its_text(longest, lowest):
    words = [str(7**90)[size : 2 * size] for size in range(longest + 1)]
    codes = np.random.default_rng(3).integers(lowest, len(words), 5000, np.int32)
    picked = pick_text(arrays.texts(["before", *words])[1:], codes)
    assert picked.to_pylist() == [[*words, ""][code] for code in codes]
