"""The scorer stops deciding in a campaign whose labels show it to be unreliable."""

import pytest

from robogate_ros import Campaign
from robogate_ros.campaign.labels import apply_label
from robogate_ros.domain.assessment import Assessment

CONFIDENT_SUCCESS = Assessment("success")


@pytest.fixture
def campaign(make_spec, tmp_path):
    with Campaign.open(tmp_path / "run", make_spec(evidence="hardware"), seed=0) as campaign:
        yield campaign


def record_trials(campaign, count, assessment, success=None):
    for trial in campaign.propose_batch(count):
        campaign.record(trial.id, success, assessment=assessment)


def test_one_wrong_prediction_leaves_the_scorer_deciding(campaign):
    record_trials(campaign, 1, CONFIDENT_SUCCESS, success=False)
    record_trials(campaign, 1, CONFIDENT_SUCCESS)
    assert campaign.trial(2).success and not campaign.verdict().scorer_unreliability


@pytest.mark.parametrize(
    ("assessment", "label", "count", "expected_text"),
    [
        (CONFIDENT_SUCCESS, False, 2, "2 of the 2 confident predictions"),
        (Assessment("failure", "drop"), True, 2, "2 of the 2 confident predictions"),
        (Assessment("failure", "miss", needs_label=True), True, 5, "5 of its 12 predictions"),
    ],
)
def test_contradicted_scorer_stops_deciding(campaign, assessment, label, count, expected_text):
    record_trials(campaign, 6, CONFIDENT_SUCCESS)
    record_trials(campaign, count, assessment, success=label)
    record_trials(campaign, 1, CONFIDENT_SUCCESS)
    assert campaign.trials[-1].awaits_label
    verdict = Campaign.read(campaign.directory).verdict()
    assert expected_text in verdict.scorer_unreliability
    assert verdict.scorer_unreliability in verdict.summary


def test_wrong_doubts_in_a_few_trials_leave_the_scorer_deciding(campaign):
    record_trials(campaign, 30, CONFIDENT_SUCCESS)
    record_trials(campaign, 6, Assessment("failure", "miss", needs_label=True), success=True)
    assert not campaign.verdict().scorer_unreliability


def test_go_that_rests_on_an_unreliable_scorer_needs_labels(campaign):
    record_trials(campaign, 150, CONFIDENT_SUCCESS)
    apply_label(campaign, 120, False, "drop", "the video shows it")
    assert campaign.verdict().decision == "GO"
    apply_label(campaign, 130, False, "drop", "the video shows it")
    verdict = campaign.verdict()
    assert (verdict.decision, verdict.counts.awaiting_label) == ("UNDECIDED", 148)
    assert campaign.is_waiting_for_review
    for trial_id in range(1, 98):
        apply_label(campaign, trial_id, True, None, "")
    assert campaign.verdict().counts.awaiting_label == 51
    for trial_id in (98, 99):  # 2 wrong in 101 is within 2%
        apply_label(campaign, trial_id, True, None, "")
    verdict = Campaign.read(campaign.directory).verdict()
    assert (verdict.decision, verdict.counts.awaiting_label) == ("GO", 0)


def test_agreeing_labels_count_as_checks(campaign):
    record_trials(campaign, 110, CONFIDENT_SUCCESS)
    for trial_id in range(1, 106):
        apply_label(campaign, trial_id, True, None, "")
    for trial_id in (106, 107):
        apply_label(campaign, trial_id, False, None, "the video shows it")
    verdict = campaign.verdict()
    assert (verdict.scorer_unreliability, verdict.counts.relabelled) == ("", 2)
    assert [campaign.trial(trial_id).source for trial_id in (1, 110)] == ["operator", "monitor"]


def test_declared_task_has_no_prediction_to_disagree_with(make_spec):
    spec = make_spec(evidence="hardware", task={"name": "tending", "stages": ["load"]})
    campaign = Campaign.open(None, spec, seed=0)
    record_trials(campaign, 6, Assessment("success", needs_label=True), success=False)
    verdict = campaign.verdict()
    assert (verdict.counts.disagreements, verdict.scorer_unreliability) == (0, "")
