import numpy as np
import pytest

from perfcast.studies.plateau import find_plateau

SAMPLES = np.arange(100, 3001, 100)


def test_a_clean_turn_is_the_papers_sign_change():
    plateau = find_plateau([10, 20, 30, 40, 50], [9, 3, 1, 1.01, 1.02])
    assert (plateau.samples, plateau.reached, plateau.first_rise) == (30, True, 30)


def test_noise_moves_the_first_rise_but_hardly_the_choice():
    curve = np.maximum(1, 1500 / SAMPLES)
    found = [find_plateau(SAMPLES, curve * np.random.default_rng(seed).lognormal(0, 0.02, 30)) for seed in range(30)]
    assert all(plateau.reached and 1300 <= plateau.samples <= 1600 for plateau in found)
    curve[3] *= 2
    assert (find_plateau(SAMPLES, curve).first_rise, find_plateau(SAMPLES, curve).samples) == (300, 1400)


@pytest.mark.parametrize("errors", [SAMPLES**-0.3, np.resize([1, 100], 30), np.r_[np.nan, 1 / SAMPLES[1:]]])
def test_no_plateau_is_claimed_for_a_falling_or_erratic_curve(errors):
    plateau = find_plateau(SAMPLES, errors)
    assert (plateau.samples, plateau.reached) == (3000, False)


def test_round_off_counts_as_flat():
    assert find_plateau([10, 20, 40, 80], [1, 1e-20, 1e-25, 0], floor=1e-12).samples == 20
