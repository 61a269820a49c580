from dataclasses import replace

import pytest

from benchmarks.scoring_mujoco import stamp_in_bursts
from robogate_ros.domain.signals import Stream
from tests.scoring.signal_edits import CONFIDENT_SUCCESS, feed_windows, get_prediction
from tests.scoring.simulated_trial import simulate_trial


def test_stamps_in_bursts_give_the_same_result_in_any_batches():
    trial = simulate_trial(driver_rates=True)
    signals = stamp_in_bursts(trial.signals)
    assessment = trial.score_with_goal(signals)
    assert get_prediction(assessment) == CONFIDENT_SUCCESS
    for name in ("load_margin", "mass"):
        assert assessment.measures[name] == pytest.approx(trial.score().measures[name], rel=0.1)
    streamed = feed_windows(trial.build_scorer(), signals, 0.07)
    assert streamed.measures == pytest.approx(trial.score(signals).measures)


def test_stamps_beyond_the_range_of_nanoseconds_make_the_trial_void():
    trial = simulate_trial()
    wrench = trial.signals.wrench
    signals = replace(trial.signals, wrench=Stream(wrench.t + 1e12, wrench.values))
    assert trial.score_with_goal(signals).outcome == "void"
