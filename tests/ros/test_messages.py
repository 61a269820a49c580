"""Conversion between plain values and messages."""

from robogate_ros import Campaign
from robogate_ros.live.results import parse_condition
from robogate_ros.ros.messages import build_status, read_status_values
from tests.live.scripted_monitor import SPEC


def test_conditions_round_trip_through_a_status_exactly():
    with Campaign.open(None, SPEC, seed=0) as campaign:
        for trial in campaign.propose_batch(20):
            texts = read_status_values(build_status("", "", trial.conditions))
            parsed = {name: parse_condition(SPEC, name, text) for name, text in texts.items()}
            assert repr(parsed) == repr(trial.conditions)
