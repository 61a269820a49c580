"""A spec that an earlier release accepted, and that a new campaign would refuse."""

import pytest

from robogate_ros import Campaign, Spec


@pytest.mark.parametrize(("max_allowed_mass", "decision"), [(0.35, "UNDECIDED"), (0.5, "GO")])
def test_stored_go_needs_every_job_to_be_drawn(tmp_path, monkeypatch, max_allowed_mass, decision):
    document = {
        "conditions": {"mass": {"range": [0.05, 2.0], "operating": [0.1, 0.4]}},
        "jobs": [{"mass": 0.15, "frequency": 1}, {"mass": 0.38, "frequency": 9}],
        "forbidden": [{"mass": [max_allowed_mass, 2.0]}],
        "explore": {"trials": 0},
    }
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Spec, "_iter_problems", lambda spec: iter(()))
        with Campaign.open(tmp_path / "run", Spec.from_dict(document), seed=0) as campaign:
            while not campaign.finished:
                campaign.record(campaign.propose().id, True)
    verdict = Campaign.read(tmp_path / "run").verdict()
    assert verdict.decision == decision
    assert ("would never be certified" in verdict.summary) == (decision == "UNDECIDED")
