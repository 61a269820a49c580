"""A small hardware campaign that reads GO, for the tests of outputs."""

from robogate_ros import Campaign, Spec

SPEC_KEYS = {
    "conditions": {"mass": {"range": [0.1, 0.4]}},
    "explore": {"trials": 0},
    "gate": {"success_rate": 0.5},
    "evidence": "hardware",
    "policy": "act",
}


def certify_campaign(directory, retry_reason="", **spec_keys):
    spec = Spec.from_dict(SPEC_KEYS | spec_keys)
    with Campaign.open(directory, spec, seed=0, retry_reason=retry_reason) as campaign:
        while not campaign.finished:
            campaign.record(campaign.propose().id, True)
    assert campaign.verdict().decision == "GO"
    return directory


def record_collision(directory):
    with Campaign.open_for_review(directory) as campaign:
        campaign.correct(1, False, "seen on video", "collision")
