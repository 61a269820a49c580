"""An external node commands the simulator by each route, and the agent scores its commands."""

import pytest

from robogate_ros.campaign.campaign import Campaign


@pytest.fixture
def run_routes(start_robogate, start_script, probe, write_spec, tmp_path):
    """`run_routes("twist", ...)`: one trial for each route, as (trial, assessment) pairs."""

    def run_trials(*routes):
        spec = write_spec(
            policy={"kind": "ros"},
            conditions={"mass": {"range": [0.2, 0.3]}},
            gate={"success_rate": 0.92},
        )
        start_robogate("live", spec, "--sim", "--out", "run", "--seed", 3)
        probe.wait_for_state("cell.ready", "true")
        assert probe.state["trial.phase"] == "proposed", "no trial may start without a policy"
        policy = start_script("outside_policy", *routes)
        probe.wait_until(lambda: int(probe.state.get("last.trial_id", 0)) >= len(routes))
        assert policy.wait_for_exit() == 0
        campaign = Campaign.read(tmp_path / "run")
        return [(trial, campaign.assessment(trial.id)) for trial in campaign.trials[: len(routes)]]

    return run_trials


def assert_success(trial, assessment):
    assert (trial.outcome, trial.termination) == ("success", "right"), trial.note
    assert (assessment.outcome, assessment.termination) == ("success", "right")
    (transfer,) = [interval for interval in assessment.intervals if interval.kind == "transfer"]
    assert transfer.end - transfer.start > 1.0


def test_each_command_topic_moves_the_arm_and_nan_fails_only_its_trial(run_routes):
    nan, trajectory, forward, twist = run_routes("nan", "trajectory", "forward", "twist")
    assert nan[0].failure_mode == "policy_error" and "NaN" in nan[0].note
    for trial, assessment in (trajectory, forward, twist):
        assert_success(trial, assessment)
    for trial, _ in (trajectory, forward):
        assert trial.measures["tracking_error"] > 0


def test_actions_move_the_arm_and_the_controller_state_gives_the_command(vendor_types, run_routes):
    for trial, assessment in run_routes("action", "lyrical_action"):
        assert_success(trial, assessment)
        assert 0 < trial.measures["tracking_error"] < 0.01
