"""The order in which a campaign proposes its trials."""

import pytest

from robogate_ros import Campaign, Comparison, Paused
from robogate_ros.campaign.scheduler import MAX_BATCH_SIZE, MIN_BATCH_SIZE

HARDWARE_KEYS = {
    "conditions": {"mass": {"range": [0, 10], "operating": [0, 2]}},
    "evidence": "hardware",
    "explore": {"trials": 40, "sampler": "lhs"},
}


def run_successful_trials(campaign, count):
    return [campaign.record(campaign.propose().id, True) for _ in range(count)]


def test_propose_ahead_keeps_at_most_two_explore_batches_pending(make_spec):
    spec = make_spec(explore={"trials": 2 * MAX_BATCH_SIZE + 10, "sampler": "lhs"})
    campaign = Campaign.open(None, spec, seed=0)
    assert [len(campaign.propose_ahead()) for _ in range(3)] == [MAX_BATCH_SIZE] * 2 + [0]
    assert campaign.preview_trials(5) == []
    for trial in campaign.pending[:MAX_BATCH_SIZE]:
        campaign.record(trial.id, True)
    assert [len(campaign.propose_ahead()) for _ in range(2)] == [10, 0]


def test_propose_ahead_returns_stored_pending_trials_but_no_new_draw(make_spec, tmp_path):
    with Campaign.open(tmp_path, make_spec()) as campaign:
        trials = campaign.propose_batch(3)
    with Campaign.open(tmp_path, make_spec()) as campaign:
        assert [campaign.propose_ahead() for _ in range(2)] == [trials, []]


def test_end_exploration_continues_with_certification(make_spec, run_to_completion):
    campaign = Campaign.open(None, make_spec(explore={"trials": 5, "sampler": "lhs"}))
    campaign.record(campaign.propose().id, True)
    campaign.end_exploration()
    assert campaign.stage == "certify"
    verdict = run_to_completion(campaign)
    assert (verdict.decision, verdict.counts.explore, verdict.counts.certify) == ("GO", 1, 44)


def test_comparison_never_offers_a_pending_draw_from_a_part(make_spec, tmp_path):
    gate = {"success_rate": 0.5, "parts": {"fast": {"where": {"speed": 2}, "success_rate": 0.8}}}
    specs = make_spec(policy="old", gate=gate), make_spec(policy="new", gate=gate)
    for side, spec in zip(("baseline", "candidate"), specs, strict=True):
        with Campaign.open(tmp_path / side, spec, seed=0) as campaign:
            while (trial := campaign.propose()).part is None:
                campaign.record(trial.id, True)
    with Comparison.open(tmp_path, *specs) as comparison:
        blind_trial = comparison.propose()
        campaign, trial_id = comparison.reveal(blind_trial.id)
        assert campaign.trial(trial_id).part is None
        assert campaign.trial(trial_id).conditions == blind_trial.conditions


def test_resumed_hardware_campaign_takes_the_same_steps_outward(make_spec, tmp_path):
    spec = make_spec(**HARDWARE_KEYS)
    expected = run_successful_trials(Campaign.open(None, spec, seed=0), 14)
    for count in (7, 7):
        with Campaign.open(tmp_path, spec, seed=0) as campaign:
            run_successful_trials(campaign, count)
    assert list(campaign.trials) == expected
    masses = [trial.conditions["mass"] for trial in expected]
    assert max(masses[:5]) <= 2 < 4 < max(masses)


def test_propose_ahead_on_hardware_waits_for_outcomes_to_extend_the_region(make_spec):
    campaign = Campaign.open(None, make_spec(**HARDWARE_KEYS), seed=0)
    assert [len(campaign.propose_ahead()) for _ in range(3)] == [MIN_BATCH_SIZE] * 2 + [0]


def test_stored_explore_trial_pauses_once_the_trials_that_permitted_it_are_void(make_spec):
    campaign = Campaign.open(None, make_spec(**HARDWARE_KEYS), seed=0)
    safe_trials = run_successful_trials(campaign, 5)
    trial = next(trial for trial in campaign.propose_batch(9) if trial.conditions["mass"] > 2)
    campaign.call_off(trial.id)
    assert campaign.propose() == trial
    campaign.call_off(trial.id)
    campaign.correct(safe_trials[0].id, None, "the gripper was empty")
    with pytest.raises(Paused, match="farther out than completed trials") as pause:
        campaign.propose()
    assert pause.value.trial == trial
    assert campaign.propose(accept=True) == trial


def test_hardware_reruns_no_baseline_failure_beyond_the_jobs(make_spec, tmp_path):
    keys = HARDWARE_KEYS | {
        "conditions": {"mass": {"range": [0, 10]}},
        "jobs": [{"mass": 1}, {"mass": 2}],
    }
    with Campaign.open(tmp_path, make_spec(**keys), seed=0) as baseline:
        for _ in range(15):
            baseline.record(baseline.propose().id, False, "drop")
        for trial in baseline.propose_batch(60, "certify"):
            baseline.record(trial.id, True)
    masses = [trial.conditions["mass"] for trial in baseline.trials[:15]]
    expected = [mass for mass in masses if 1 <= mass <= 2]
    assert 5 <= len(expected) < 15
    gate = {"success_rate": 0.5, "baseline": str(tmp_path)}
    campaign = Campaign.open(None, make_spec(**keys, policy="new", gate=gate), seed=0)
    assert campaign.remaining_explore_count == 40 + len(expected)
    assert [trial.conditions["mass"] for trial in campaign.propose_batch(15)] == expected


@pytest.mark.parametrize(("measures", "is_extended"), [({}, False), ({"peak_force": 5}, True)])
def test_trial_extends_the_region_only_if_its_limits_were_measured(
    make_spec, measures, is_extended
):
    campaign = Campaign.open(None, make_spec(**HARDWARE_KEYS, limits={"force": 60}), seed=0)
    for _ in range(12):
        campaign.record(campaign.propose().id, False, "drop", measures=measures)
    assert any(trial.conditions["mass"] > 2 for trial in campaign.trials) == is_extended
