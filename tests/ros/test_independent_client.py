"""Another vendor's DDS, with message types written from their definitions, as the whole cell."""

import json

import pytest

from robogate_ros import Campaign


def test_cyclone_dds_client_feeds_agent_and_reads_verdict(
    start_robogate, start_script, write_spec, tmp_path
):
    spec = write_spec(conditions={"mass": {"range": [0.4, 0.8]}}, evidence="hardware")
    agent = start_robogate("live", spec, "--out", tmp_path / "run", "--trials", "cycling")
    client = start_script("cyclone_cell")
    assert client.wait_for_exit() == 0
    agent.send_interrupt()

    published_verdict = json.loads(client.output.partition("verdict:")[2].splitlines()[0])
    campaign = Campaign.read(tmp_path / "run")
    verdict = campaign.verdict()
    assert (published_verdict["decision"], published_verdict["spec_hash"]) == (
        "GO",
        verdict.spec_hash,
    )
    assert int(published_verdict["trials"]) == verdict.success.trials
    # The agent can have weighed the object only from the client's joints, gripper and wrench.
    weighed_trials = [trial for trial in campaign.trials if "mass" in trial.measures]
    assert weighed_trials
    for trial in weighed_trials:
        assert trial.measures["mass"] == pytest.approx(trial.conditions["mass"], abs=0.1)
