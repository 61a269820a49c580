"""The hours that `robogate plan` forecasts."""

import json

import pytest
import yaml


@pytest.mark.parametrize(
    ("keys", "options", "expected_seconds"),
    [
        ({}, ("--trial-time", 36), 36),
        ({}, (), 60),
        ({"gate": {"cycle_time": 8}, "cycle": {"topic": "/busy"}}, (), 18),
    ],
)
def test_hours_cover_the_explore_and_certify_trials(
    robogate, tmp_path, keys, options, expected_seconds
):
    spec = {"conditions": {"mass": {"range": [0.1, 1]}}, "explore": {"trials": 56}} | keys
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(spec))
    plan = json.loads(
        robogate("plan", tmp_path / "spec.yaml", "--rate", 1, "--json", *options).stdout
    )
    (forecast,) = plan["forecasts"]
    trial_count = 56 + forecast["mean_trials"]
    assert forecast["mean_hours"] * 3600 == pytest.approx(trial_count * expected_seconds)
    assert plan["max_hours"] * 3600 == pytest.approx(356 * expected_seconds)
