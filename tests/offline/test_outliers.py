import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from robogate_ros.offline.checks.outliers import score_outliers


@given(st.lists(st.sampled_from([0, 0.01, 1, 5, 1000]) | st.floats(0, 10), min_size=1))
def test_score_outliers_flags_fewer_than_half_of_any_values(values):
    assert np.mean(score_outliers(np.array(values, float), min_sigma=0.001) >= 1) < 0.5
