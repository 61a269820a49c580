"""The `Experiment` contract, for each implementation."""

import pytest

from robogate_ros import BadInput, Campaign, Comparison, Paused
from robogate_ros.campaign.experiment import Experiment
from robogate_ros.campaign.scheduler import TrialScheduler
from robogate_ros.domain.trial import SafetyViolation


@pytest.fixture(params=[Campaign, Comparison])
def open_experiment(request, make_spec, tmp_path):
    """A function that starts or resumes one experiment, with the options of `open`."""
    policy_names = ["old"] if request.param is Campaign else ["old", "new"]
    specs = [make_spec(policy=name, gate={"max_trials": 50}) for name in policy_names]
    return lambda **options: request.param.open(tmp_path, *specs, seed=1, **options)


@pytest.fixture
def experiment(open_experiment):
    with open_experiment() as opened:
        yield opened


def get_stored_trial(experiment, trial_id):
    campaign, campaign_trial_id = experiment.reveal(trial_id)
    return campaign.trial(campaign_trial_id)


def test_experiment_numbers_trials_from_1_and_stores_each_in_a_campaign(experiment):
    assert isinstance(experiment, Experiment)
    trials = [experiment.propose() for _ in range(5)]
    assert [trial.id for trial in trials] == list(experiment.trial_ids) == [1, 2, 3, 4, 5]
    for trial in trials:
        stored = get_stored_trial(experiment, trial.id)
        assert (stored.conditions, stored.seed) == (trial.conditions, trial.seed)
        assert experiment.reveal(trial.id)[0] in experiment.campaigns
    assert experiment.max_trial_count == 50 * len(experiment.campaigns)


@pytest.mark.parametrize("trial_id", [0, -1, 2, 3, "1", None])
def test_reveal_refuses_an_unknown_id(experiment, trial_id):
    experiment.propose()
    with pytest.raises(BadInput, match=r"there is no trial .*; 1 were proposed"):
        experiment.reveal(trial_id)


def test_record_and_void_store_all_their_arguments(experiment):
    first, second = experiment.propose(), experiment.propose()
    details = {"measures": {"cycle_time": 4.0}, "termination": "late", "source": "plc", "note": "x"}
    recorded = experiment.record(first.id, False, "drop", achieved={"speed": 1.5}, **details)
    experiment.void(second.id, "bumped", achieved={"speed": 1.2})
    assert recorded == get_stored_trial(experiment, first.id)
    assert (recorded.failure_mode, recorded.achieved) == ("drop", {"speed": 1.5})
    assert {key: getattr(recorded, key) for key in details} == details
    voided = get_stored_trial(experiment, second.id)
    assert (voided.outcome, voided.note, voided.achieved) == ("void", "bumped", {"speed": 1.2})


@pytest.mark.parametrize("repeatable", [False, True])
def test_reopening_voids_a_started_trial_unless_it_is_repeatable(open_experiment, repeatable):
    with open_experiment(repeatable=repeatable) as experiment:
        experiment.record(experiment.propose().id, True)
        started, unstarted = experiment.propose(), experiment.propose()
        experiment.start(started.id)
    with open_experiment(repeatable=repeatable) as experiment:
        assert list(experiment.trial_ids) == [1, 2, 3]
        assert get_stored_trial(experiment, started.id).outcome == (None if repeatable else "void")
        expected = [started, unstarted] if repeatable else [unstarted]
        assert [experiment.propose() for _ in expected] == expected
        assert experiment.propose().id == 4


def test_reopening_keeps_the_violation_of_an_interrupted_trial(open_experiment):
    violation = SafetyViolation("limit", "force 80 N over the limit of 60 N", 1.5)
    with open_experiment() as experiment:
        experiment.start(experiment.propose().id)
        campaign, campaign_trial_id = experiment.reveal(1)
        campaign.record_violation(campaign_trial_id, violation)
    with open_experiment() as experiment:
        assert get_stored_trial(experiment, 1).breaches == (violation,)
        assert experiment.reveal(1)[0].verdict().decision == "NO_GO"


@pytest.mark.parametrize("trial_id", [1, 2, 3])
@pytest.mark.parametrize("action", ["call_off", "unskip"])
def test_propose_repeats_a_requeued_trial_under_its_id(experiment, action, trial_id):
    trials = [experiment.propose() for _ in range(3)]
    campaign, campaign_trial_id = experiment.reveal(trial_id)
    if action == "call_off":
        campaign.call_off(campaign_trial_id)
    else:
        campaign.skip(campaign_trial_id)
        campaign.unskip(campaign_trial_id, "wrong key")
    trial, expected = experiment.propose(), trials[trial_id - 1]
    assert (trial.id, trial.conditions) == (expected.id, expected.conditions)
    assert experiment.propose().id == 4


def test_pause_names_the_experiment_id_until_it_is_accepted(experiment, monkeypatch):
    for _ in range(4):
        experiment.record(experiment.propose().id, True)
    monkeypatch.setattr(TrialScheduler, "predict_hazard", lambda *_: 0.9)
    for _ in range(2):
        with pytest.raises(Paused, match=r"^trial 5 has a 90% chance") as pause:
            experiment.propose()
    assert pause.value.trial.id == 5
    assert get_stored_trial(experiment, 5).conditions == pause.value.trial.conditions
    assert experiment.propose(accept=True).id == 5


@pytest.mark.parametrize("proposed_count", [0, 1, 2])
def test_preview_predicts_the_proposals_and_stores_nothing(experiment, proposed_count):
    for _ in range(proposed_count):
        experiment.propose()
    preview = experiment.preview_trials(7)
    assert (len(preview), len(experiment.trial_ids)) == (7, proposed_count)
    assert len(experiment.preview_trials(1000)) == experiment.max_trial_count - proposed_count
    for campaign, trial in preview:
        trial_id = experiment.propose().id
        assert experiment.reveal(trial_id) == (campaign, trial.id)
        assert get_stored_trial(experiment, trial_id) == trial


def test_subclass_without_the_required_methods_cannot_be_created():
    class IncompleteExperiment(Experiment):
        finished = True

    with pytest.raises(TypeError, match=r"campaigns.*propose.*reveal"):
        IncompleteExperiment()
