"""The comparisons of 64 bytes at once, in this machine's way and in the portable one."""

import numba
import numpy as np
import pytest

from lookupsite.engine.kernels import intrinsics
from lookupsite.engine.kernels.intrinsics import equal_positions, positions_of, special_positions


@pytest.mark.parametrize("is_arm", sorted({False, intrinsics._IS_ARM}))
def test_each_byte_gives_its_own_bit(monkeypatch, is_arm):
    monkeypatch.setattr(intrinsics, "_IS_ARM", is_arm)

    @numba.njit
    def masks(data, at):
        found = positions_of(data, at, 34, 255), special_positions(data, at, 34, 255)
        return (*found, equal_positions(data, at, 1))

    data = np.random.default_rng(1).choice(np.array([0, 31, 32, 34, 128, 255], np.uint8), 300)
    for at in range(200):
        some = data[at : at + 64]
        named = (some == 34) | (some == 255)
        bits = np.packbits([named, named | (some < 32), some == data[1:65]], 1, bitorder="little")
        assert list(masks(data, at)) == bits.view("<i8").ravel().tolist()
