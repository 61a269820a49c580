"""A campaign runs on provisional outcomes, and takes its labels afterwards."""

import random

import pytest

from robogate_ros import Campaign, Comparison
from robogate_ros.domain.assessment import Assessment

LIKELY_SUCCESS = Assessment("success", needs_label=True)
LIKELY_DROP = Assessment("failure", "drop", needs_label=True)


def run_unlabelled(experiment, predict_outcome=lambda trial: LIKELY_SUCCESS):
    while not experiment.finished:
        trial = experiment.propose()
        experiment.record(trial.id, assessment=predict_outcome(trial))


def label_all(experiment, get_success=lambda trial_id: True):
    for trial_id in experiment.list_review_ids():
        experiment.record(trial_id, get_success(trial_id))


@pytest.fixture
def open_campaign(make_spec):
    def open_on_hardware(directory=None, seed=0, **overrides):
        return Campaign.open(directory, make_spec(evidence="hardware", **overrides), seed=seed)

    return open_on_hardware


@pytest.mark.parametrize("assessment", [LIKELY_SUCCESS, None])
@pytest.mark.parametrize("spare_count", [0, 5])
def test_trials_end_where_provisional_outcomes_decide(open_campaign, assessment, spare_count):
    campaign = open_campaign(gate={"spare_trials": spare_count})
    run_unlabelled(campaign, lambda trial: assessment)
    verdict = campaign.verdict()
    assert (verdict.decision, verdict.counts.certify) == ("UNDECIDED", 44 + spare_count)
    assert f"{44 + spare_count} certify trials await a label" in verdict.summary
    assert campaign.is_waiting_for_review
    label_all(campaign)
    assert campaign.verdict().decision == "GO" and not campaign.is_waiting_for_review


def test_go_names_the_spare_trials_that_have_no_label(open_campaign):
    campaign = open_campaign(gate={"spare_trials": 2})
    run_unlabelled(campaign)
    for trial_id in range(1, 45):
        campaign.record(trial_id, True)
    verdict = campaign.verdict()
    assert verdict.decision == "GO" and "succeeded; no label yet for 2)" in verdict.summary


def test_provisional_failures_give_no_verdict(open_campaign):
    campaign = open_campaign()
    run_unlabelled(campaign, lambda trial: LIKELY_DROP)
    assert len(campaign.trials) < 10 and campaign.verdict().decision == "UNDECIDED"
    label_all(campaign, lambda trial_id: False)
    assert campaign.verdict().decision == "NO_GO"


def test_contradicting_label_resumes_the_trials_after_a_restart(open_campaign, tmp_path):
    with open_campaign(tmp_path / "run") as campaign:
        run_unlabelled(campaign)
    with Campaign.open_for_review(tmp_path / "run") as review:
        label_all(review, lambda trial_id: trial_id != 7)
    with open_campaign(tmp_path / "run") as campaign:
        assert not campaign.finished
        run_unlabelled(campaign)
        label_all(campaign)
        verdict = campaign.verdict()
    assert (verdict.decision, verdict.success.bad) == ("GO", 1)


def test_provisional_success_needs_its_evidence(open_campaign):
    campaign = open_campaign(gate={"max_trials": 60})
    run_unlabelled(campaign, lambda trial: Assessment("success", needs_label=True, has_moved=False))
    assert len(campaign.trials) == 60


def test_parts_get_their_draws_before_any_label(open_campaign):
    parts = {"fast": {"where": {"speed": 2}, "success_rate": 0.8}}
    campaign = open_campaign(gate={"parts": parts})
    run_unlabelled(campaign)
    assert any(trial.part for trial in campaign.trials) and len(campaign.trials) < 80
    label_all(campaign)
    assert campaign.verdict().decision == "GO"


def test_exploration_follows_provisional_outcomes(open_campaign):
    def list_conditions(needs_label):
        campaign = open_campaign(explore={"trials": 12, "sampler": "lhs"}, gate={"max_trials": 0})
        run_unlabelled(campaign, lambda trial: Assessment("success", needs_label=needs_label))
        return [trial.conditions for trial in campaign.trials]

    assert list_conditions(needs_label=True) == list_conditions(needs_label=False)


def test_comparison_ends_where_provisional_outcomes_decide(make_spec):
    specs = [make_spec(evidence="hardware", policy={"name": name}) for name in ("old", "new")]
    comparison = Comparison.open(None, *specs, seed=0)

    def is_candidate(trial_id):
        return comparison.reveal(trial_id)[0] is comparison.candidate

    run_unlabelled(comparison, lambda t: LIKELY_SUCCESS if is_candidate(t.id) else LIKELY_DROP)
    result = comparison.result(regions=False)
    assert (result.finding, result.pairs) == ("undecided", 5 + 3)
    assert comparison.is_waiting_for_review
    label_all(comparison, is_candidate)
    assert comparison.result(regions=False).finding == "better"
    assert not comparison.is_waiting_for_review


def test_late_labels_give_go_only_where_immediate_labels_would(open_campaign):
    """So the error rate is at most that of immediate labels, whatever the scorer predicts."""
    gate, go_count = {"success_rate": 0.6, "confidence": 0.8, "max_trials": 30}, 0
    for seed in range(60):
        generator = random.Random(seed)
        truth = [generator.random() < 0.6 for _ in range(31)]
        immediate, late = open_campaign(seed=seed, gate=gate), open_campaign(seed=seed, gate=gate)
        while not immediate.finished:
            trial = immediate.propose()
            immediate.record(trial.id, truth[trial.id])
        has_shown_go = False
        while not late.finished:
            run_unlabelled(late)
            # The successes are labelled first, and the verdict is read after each label.
            for trial_id in sorted(late.list_review_ids(), key=truth.__getitem__, reverse=True):
                late.record(trial_id, truth[trial_id])
                has_shown_go |= late.state.gate.status == "pass"
        go_count += has_shown_go
        assert not has_shown_go or immediate.verdict().decision == "GO"
    assert 0 < go_count <= 0.2 * 60


def test_label_preview_says_whether_it_would_decide(open_campaign):
    campaign = open_campaign()
    for expected in [False] * 43 + [True]:
        trial = campaign.propose()
        assert campaign.would_label_decide(trial.id, True, None) is expected
        assert not campaign.would_label_decide(trial.id, False, "drop")
        assert campaign.would_label_decide(trial.id, False, "collision")
        campaign.record(trial.id, True)
    assert campaign.verdict().decision == "GO"


def test_achieved_values_survive_a_restart(open_campaign, tmp_path):
    with open_campaign(tmp_path / "run") as campaign:
        campaign.note_achieved(campaign.propose().id, {"mass": 0.2})
    with open_campaign(tmp_path / "run") as campaign:
        assert campaign.propose().achieved == {"mass": 0.2}
