import numpy as np
import pytest

from robogate_ros.offline.baselines import compute_spectral_arc_length


@pytest.mark.parametrize("sigma_s", [0.1, 0.3])
def test_spectral_arc_length_of_gaussian_matches_closed_form(sigma_s):
    # A Gaussian's spectrum is exp(-k u^2), which falls to the threshold of 0.05 at u = 1.
    u = np.linspace(0, 1, 10_001)
    expected = np.hypot(np.diff(u), np.diff(0.05 ** (u**2))).sum()
    speeds = np.exp(-0.5 * (np.arange(-2, 2, 0.01) / sigma_s) ** 2)
    assert compute_spectral_arc_length(speeds, 0.01) == pytest.approx(expected, abs=0.01)
