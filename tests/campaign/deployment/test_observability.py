import pytest

from robogate_ros import Campaign, Refused, Spec
from robogate_ros.campaign.deployment.observability import check_observable
from robogate_ros.domain.robot import load_profile
from robogate_ros.ros.watch.watcher import Watcher


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"limits": {"force": 60}, "topics": {"wrench": None}}, "limits without the wrench topic"),
        ({"gate": {"termination_rate": 0.9}, "topics": {"done": None}}, "without the done topic"),
        ({"gate": {"failure_rates": {"drop": 0.1}}, "topics": {"gripper": None}}, "gripper topic"),
        ({"gate": {"failure_rates": {"other": 0.1}}}, "only a label gives"),
    ],
)
def test_watcher_refuses_a_requirement_that_it_cannot_observe(tmp_path, keys, message):
    spec = Spec.from_dict({"conditions": {"a": 1}, "explore": {"trials": 0}} | keys)
    Campaign.open(tmp_path, spec).close()
    with pytest.raises(Refused, match=message):
        Watcher(tmp_path)


OWN_TASK = {"name": "tending", "failure_modes": ["not_seated", "door_open"]}
OWN_RATE = {"task": OWN_TASK, "gate": {"failure_rates": {"door_open": 0.05}}}
VARYING_GOAL = {"monitor": {"goal": ["goal_x", 0.2, 0.03]}}


@pytest.mark.parametrize(
    ("changes", "detector", "expected_error"),
    [
        ({"task": OWN_TASK}, None, "no rule for the success"),
        (VARYING_GOAL, None, "follows the condition 'goal_x'"),
        (OWN_RATE, {"topic": "/ok"}, "failure_rates.door_open"),
    ],
)
def test_requirement_needs_a_detector_that_shows_it(changes, detector, expected_error):
    data = {"conditions": {"goal_x": {"range": [0.4, 0.5]}}, **changes}
    spec = Spec.from_dict(data | ({"success_detector": detector} if detector else {}))
    with pytest.raises(Refused, match=expected_error):
        check_observable(spec, load_profile("ur5e"))
    mode = {"failure_mode": "door_open"} if detector else {}
    check_observable(spec.replace(success_detector={"topic": "/ok", **mode}), load_profile("ur5e"))
