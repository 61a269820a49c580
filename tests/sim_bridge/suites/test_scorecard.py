from dataclasses import replace

import pytest

from sim_bridge.suites.scorecard import SuiteMetrics, compute_scorecard

PERFECT_METRICS = SuiteMetrics(
    success_rate=1.0, cycle_time=4.0, collisions=0, drop_rate=0.0, miss_rate=0.0
)


def test_score_matches_published_formula():
    assert compute_scorecard(PERFECT_METRICS, 1.0, None).score == 30 + 10 + 25 + 15 + 5
    metrics = SuiteMetrics(0.9, 4.6, 2, 0.05, 0.0)
    scorecard = compute_scorecard(metrics, 0.6, replace(PERFECT_METRICS, miss_rate=0.1))
    assert scorecard.parts == pytest.approx(
        {"grasp": 50, "time": 50, "collision": 25, "edge": 60, "baseline": 50 * (1 + (1 - 4) / 5)}
    )
    assert scorecard.grade == "fail"
    assert [check.passed for check in scorecard.checks] == [False, False, False, False, True]


def test_time_score_is_zero_without_successes():
    scorecard = compute_scorecard(SuiteMetrics(0.0, None, 0, 0.0, 1.0), 0.0, PERFECT_METRICS)
    assert (scorecard.parts["time"], scorecard.checks[1].passed) == (0, False)
