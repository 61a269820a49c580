"""A reflex that franka_ros2 reports after its silence, live and in a bag."""

from contextlib import closing

import pytest

from robogate_ros import Campaign
from robogate_ros.domain.robot import load_profile
from robogate_ros.monitoring.bag_scoring import score_bag
from robogate_ros.monitoring.events import StoredTrial, TrialContext
from robogate_ros.recordings.bags.bag import open_bag
from robogate_ros.recordings.decoding import layouts
from tests.monitoring.idle_arm import SPEC
from tests.monitoring.replayed_cell import ReplayedMonitorProcess
from tests.recordings.franka_messages import (
    COMMUNICATION,
    IDLE,
    JOINT_REFLEX,
    MOVE,
    FrankaMessageLog,
)

FR3 = load_profile("fr3")
FRANKA_SPEC = SPEC.replace(robot="fr3", explore={"trials": 0})


def build_silent_log(errors):
    """The driver is silent from 1 s to 3 s, and then names `errors`."""
    message_log = FrankaMessageLog(FR3).add_period(0, 1000, MOVE)
    return message_log.add_period(3000, 3400, IDLE, errors, state_delay_ms=100)


@pytest.mark.parametrize("finish_time", [2.0, 3.3], ids=["before_recovery", "after_recovery"])
@pytest.mark.parametrize("errors", [JOINT_REFLEX, COMMUNICATION], ids=["collision", "network"])
def test_live_reflex_is_the_violation_of_its_trial_unless_the_network_caused_it(
    errors, finish_time, tmp_path
):
    directory = tmp_path / "campaign"
    with Campaign.open(directory, FRANKA_SPEC, evidence="hardware") as campaign:
        trial_id = campaign.propose().id
        campaign.start(trial_id)
        process = ReplayedMonitorProcess(FRANKA_SPEC, build_silent_log(errors), directory, 0.02)
        with closing(process.service) as service:
            service.open_campaigns([directory])
            process.run_until(0.1)
            stored_trial = StoredTrial(directory, trial_id)
            service.start_trial(TrialContext(trial_id, {}, stored_trial=stored_trial))
            process.run_until(finish_time)
            campaign.record(trial_id, assessment=service.finish_trial().assessment)
            process.run_until(3.4)
        assert not campaign.safety.read_state().undismissed_violations
    stored = Campaign.read(directory)
    trial = stored.trials[0]
    if errors == COMMUNICATION:
        assert not trial.breaches and trial.monitor_outcome == "void"
    else:
        assert [violation.kind for violation in trial.breaches] == ["stop"]
        assert (trial.outcome, trial.failure_mode) == ("failure", "stop")
        assert stored.verdict().decision == "NO_GO"


@pytest.mark.parametrize("mode", ["whole", "cycles"])
@pytest.mark.parametrize(
    ("errors", "expected"), [(JOINT_REFLEX, ("failure", "stop", 1)), (COMMUNICATION, None)]
)
def test_reflex_in_a_bag_fails_a_cycle_whose_busy_signal_fell_in_the_silence(
    errors, expected, mode, tmp_path
):
    message_log = build_silent_log(errors)
    for time_ms, is_busy in ((50, False), (300, True), (1500, False)):
        message_log.add_message(time_ms, "/busy", layouts.BOOL, data=is_busy)
    spec = FRANKA_SPEC.replace(cycle={"topic": "/busy"})
    with open_bag(message_log.write_bag(tmp_path / "bag")) as bag:
        scores = score_bag(bag, spec, FR3, {}, mode=mode)
    (trial,) = scores.trials
    assessment = trial.assessment
    actual = assessment.outcome, assessment.failure_mode, len(assessment.breaches)
    assert actual == (expected or ("void", None, 0))
    assert not scores.idle_alarms
