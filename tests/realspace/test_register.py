import itertools

import numpy as np
import pytest

from emenda.realspace import register


@pytest.mark.parametrize("seed", range(4))
def test_threading_finds_the_cheapest_of_all_shifts(monkeypatch, seed):
    monkeypatch.setattr(register, "_MOST_SHIFT", 1)
    rng = np.random.default_rng(seed)
    costs, opening = rng.normal(0, 2, (7, 7)), rng.uniform(0, 1, 7)

    def total(shifts):
        places, jumps = np.arange(7) + shifts, np.abs(np.diff(shifts))
        own = [costs[at, place] if 0 <= place < 7 else register._OVERHANG for at, place in enumerate(places)]
        return sum(own) + (jumps > 0) @ opening[places.clip(0, 6)[1:]] + register._EXTENDING * jumps.sum()

    least = min(total(np.array([0, *inner, 0])) for inner in itertools.product((-1, 0, 1), repeat=5))
    assert total(register.thread(costs, opening, (False, False))) == pytest.approx(least)


@pytest.mark.parametrize("shift", [-5, -1, 2, 7])
def test_the_seams_hold_every_residue_that_has_no_place_of_its_own(shift):
    shifts = np.where(np.arange(60) >= 30, shift, 0)
    places = np.delete(np.arange(60) + shifts, np.concatenate(register.seams(shifts)))
    assert (np.diff(places) > 0).all() and places.max() < 60 and len(places) > 35
