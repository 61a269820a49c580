import pytest

from robogate_ros.domain.assessment import Alarm
from robogate_ros.scoring.checks.check import TrialCheck
from robogate_ros.scoring.checks.defaults import build_default_checks
from robogate_ros.scoring.tasks.task import OutcomePrediction
from tests.scoring.signal_edits import FORCE_LIMIT, feed_windows, get_violation_kinds
from tests.scoring.simulated_trial import simulate_trial


class LiftWarningCheck(TrialCheck):
    """Its warning has the name of the force limit's hard alarm."""

    def detect_alarms(self, state, tracker):
        return [Alarm(state.t, "force", "lifting")] if tracker.timeline.stage == "lift" else []

    def revise_prediction(self, prediction, features):
        return OutcomePrediction("other", f"revised from: {prediction.cause}")


def test_custom_check_raises_its_alarm_once_and_revises_the_prediction():
    trial = simulate_trial()
    checks = [*build_default_checks(trial.build_spec()), LiftWarningCheck()]
    assessment = trial.score(parts={"checks": checks})
    (alarm,) = assessment.alarms
    assert alarm.t == pytest.approx(trial.truth.lift_time, abs=0.2)
    assert assessment.failure_mode == "other"
    assert assessment.cause == "revised from: the object was set down"


def test_custom_checks_cannot_suppress_a_declared_limit():
    trial = simulate_trial()
    t = trial.truth.lift_time + 1
    scorer = trial.build_scorer(parts={"checks": [LiftWarningCheck()]}, limits=FORCE_LIMIT)
    assessment = feed_windows(scorer, trial.add_force(t, t + 0.1, [90, 0, 0]), 0.25)
    assert get_violation_kinds(assessment) == ["limit"]
