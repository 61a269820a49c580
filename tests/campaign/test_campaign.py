"""The rules of a verdict, through the public interface."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import kstest

from robogate_ros import BadInput, Campaign, Paused, Refused
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.trial import SafetyViolation

FORCE_VIOLATION = SafetyViolation("limit", "force 80 N over the limit of 60 N", 1.5)


@pytest.fixture
def campaign(make_spec):
    return Campaign.open(None, make_spec(), seed=0)


def record_certify_trials(campaign, outcomes, **keywords):
    trials = [campaign.propose("certify") for _ in outcomes]
    for trial, success in zip(trials, outcomes, strict=True):
        campaign.record(trial.id, success, **keywords)
    return trials


def test_verdict_is_go_after_exactly_44_successes(campaign):
    record_certify_trials(campaign, [True] * 43)
    assert campaign.verdict().decision == "UNDECIDED"
    assert not campaign.finished
    near_threshold = replace(campaign.verdict().success, lower=0.9196, upper=0.9991)
    assert (
        near_threshold.format_value(near_threshold.lower),
        near_threshold.format_value(near_threshold.upper),
    ) == ("91.9%", "100.0%")
    record_certify_trials(campaign, [True])
    verdict = campaign.verdict()
    assert (verdict.decision, verdict.evidence, verdict.exit_code) == ("GO", "sim", 0)
    assert verdict.success.lower >= 0.92
    assert campaign.finished


def test_verdict_is_no_go_with_the_failed_requirement(campaign, run_to_completion):
    verdict = run_to_completion(campaign, lambda trial: trial.id % 2 == 0)
    assert (verdict.decision, verdict.exit_code) == ("NO_GO", 3)
    assert "success rate at least 92% fails" in verdict.summary
    assert verdict.success.upper <= 0.92


def test_later_failures_overturn_go(campaign):
    record_certify_trials(campaign, [True] * 44 + [False] * 20)
    assert campaign.verdict().decision == "NO_GO"


def test_spent_budget_is_undecided(make_spec, run_to_completion):
    campaign = Campaign.open(None, make_spec(gate={"max_trials": 60}))
    verdict = run_to_completion(campaign, lambda trial: trial.id % 12 != 0)
    assert (verdict.decision, verdict.exit_code, verdict.budget_left) == ("UNDECIDED", 4, 0)
    assert "spent" in verdict.summary
    with pytest.raises(Refused, match="budgets are spent"):
        campaign.propose()


def test_insufficient_budget_is_refused_with_the_minimum(make_spec, run_to_completion):
    with pytest.raises(BadInput, match="the smallest budget that could is 44"):
        Campaign.open(None, make_spec(gate={"max_trials": 43}))
    assert (
        run_to_completion(Campaign.open(None, make_spec(gate={"max_trials": 44}))).decision == "GO"
    )
    assert Campaign.open(None, make_spec(gate={"max_trials": 0})).finished


@pytest.mark.parametrize("success", [True, False])
def test_explore_trials_never_count(campaign, success):
    for trial in [campaign.propose("explore") for _ in range(60)]:
        campaign.record(trial.id, success)
    verdict = campaign.verdict()
    assert (verdict.decision, verdict.success.trials) == ("UNDECIDED", 0)
    assert verdict.counts.explore == 60


def test_certify_draws_follow_the_operating_distribution_whatever_the_outcomes(make_spec):
    succeeding, failing = (Campaign.open(None, make_spec(), seed=1) for _ in range(2))
    failing.record(failing.propose("explore").id, False)
    rows = [trial.conditions for trial in record_certify_trials(succeeding, [True] * 600)]
    assert rows == [trial.conditions for trial in record_certify_trials(failing, [False] * 600)]
    assert len({row["mass"] for row in rows}) == 600
    assert kstest([np.log(row["mass"] / 0.05) / np.log(8) for row in rows], "uniform").pvalue > 0.01
    assert kstest([row["speed"] - 1 for row in rows], "uniform").pvalue > 0.01


def test_seed_is_random_by_default(make_spec):
    assert len({Campaign.open(None, make_spec()).seed for _ in range(3)}) == 3


def test_trials_count_in_proposal_order(campaign):
    first_trial, *later_trials = campaign.propose_batch(80)
    for trial in reversed(later_trials):
        campaign.record(trial.id, True)
    verdict = campaign.verdict()
    assert (verdict.decision, verdict.success.trials) == ("UNDECIDED", 0)
    assert "trial 1 has not ended" in verdict.summary
    campaign.record(first_trial.id, True)
    assert campaign.verdict().decision == "GO"


def test_call_off_requeues_only_an_unstarted_trial(campaign):
    trial = campaign.propose()
    campaign.call_off(trial.id)
    assert campaign.propose() == trial
    campaign.start(trial.id)
    for action in (campaign.call_off, campaign.skip, campaign.start):
        with pytest.raises(Refused, match="already started"):
            action(trial.id)
    assert campaign.propose().id == 2


def test_skipped_trial_gets_an_outcome_only_after_unskip(campaign):
    trial = campaign.propose()
    campaign.skip(trial.id)
    record_certify_trials(campaign, [True] * 43)
    with pytest.raises(Refused, match="never ran"):
        campaign.correct(trial.id, True, "it would have worked")
    campaign.unskip(trial.id, "wrong key")
    assert campaign.verdict().success.trials == 0
    assert campaign.propose().conditions == trial.conditions
    campaign.record(trial.id, True)
    verdict = campaign.verdict()
    assert (verdict.decision, verdict.counts.skipped, verdict.counts.relabelled) == ("GO", 0, 1)


@pytest.mark.parametrize("censoring", ["skip", "void", "unlabelled", "easier", "corrected"])
def test_censoring_hard_trials_gives_no_decision(campaign, censoring):
    while not campaign.finished:
        trial = campaign.propose()
        if trial.conditions["mass"] < 0.25:
            campaign.record(trial.id, True)
        elif censoring == "unlabelled":
            campaign.record(trial.id)
        elif censoring == "easier":
            campaign.record(trial.id, True, achieved={"mass": 0.1})
        elif censoring == "corrected":
            campaign.record(trial.id, False)
            campaign.correct(trial.id, None, "the table was bumped")
        else:
            getattr(campaign, censoring)(trial.id, "too hard")
    verdict = campaign.verdict()
    assert (verdict.decision, verdict.success.bad) == ("UNDECIDED", 0)
    assert verdict.success.unknown > (10 if censoring == "unlabelled" else 40)


@pytest.mark.parametrize(
    ("achieved", "is_counted"),
    [
        (lambda row: {"mass": row["mass"] * 1.05, "grip_force": 20.5}, True),
        (lambda row: {"mass": row["mass"] * 0.8}, False),
        (lambda row: {"grip_force": 40}, False),
        (lambda row: {"shape": {"box": "cylinder", "cylinder": "box"}[row["shape"]]}, False),
    ],
)
def test_achieved_conditions_count_only_within_tolerance(campaign, achieved, is_counted):
    trial = campaign.propose()
    recorded = campaign.record(trial.id, True, achieved=achieved(trial.conditions))
    assert recorded.actual_conditions == trial.conditions | achieved(trial.conditions)
    assert campaign.verdict().success.good == is_counted


def test_correction_needs_a_reason_and_is_counted(campaign):
    first, *_ = record_certify_trials(campaign, [True] * 44)
    assert campaign.verdict().decision == "GO"
    assert campaign.record(first.id, True).corrections == 0
    with pytest.raises(Refused, match="correction with a reason"):
        campaign.record(first.id, False)
    with pytest.raises(Refused, match="needs a reason"):
        campaign.correct(first.id, False, " ")
    for _ in range(2):
        campaign.correct(first.id, False, "found it on the floor", "drop")
    verdict = campaign.verdict()
    assert (verdict.decision, verdict.counts.relabelled, verdict.success.bad) == ("UNDECIDED", 1, 1)


@pytest.mark.parametrize("success", ["failure", "False", 0.3, 2, float("nan"), [False]])
def test_record_accepts_only_a_boolean_outcome(campaign, success):
    trial = campaign.propose()
    with pytest.raises(BadInput, match="True or False"):
        campaign.record(trial.id, success)
    assert campaign.record(trial.id, np.float64(1) > 0).success is True


@pytest.mark.parametrize("trial_id", [0, -1, 2, "1", None])
def test_record_refuses_an_unknown_trial_id(campaign, trial_id):
    campaign.propose()
    with pytest.raises(BadInput, match="there is no trial"):
        campaign.record(trial_id, True)


VIOLATION_RECORDERS = {
    "collision": lambda campaign, trial_id: campaign.record(trial_id, False, "collision"),
    "stop": lambda campaign, trial_id: campaign.record(trial_id, False, "stop"),
    "exceeded limit in a success": lambda campaign, trial_id: campaign.record(
        trial_id, True, assessment=Assessment("success", breaches=(FORCE_VIOLATION,))
    ),
    "measured force": lambda campaign, trial_id: campaign.record(
        trial_id, True, measures={"peak_force": 61}
    ),
    "measured torque": lambda campaign, trial_id: campaign.record(
        trial_id, True, measures={"peak_torque": 6}
    ),
    "voided": lambda campaign, trial_id: campaign.void(
        trial_id, "noise", Assessment("void", breaches=(FORCE_VIOLATION,))
    ),
    "still running": lambda campaign, trial_id: campaign.record_violation(
        trial_id, FORCE_VIOLATION
    ),
    "reported late": lambda campaign, trial_id: [
        campaign.record(trial_id, True, measures={"peak_force": force, "peak_torque": 1})
        for force in (5, 99)
    ],
    "collision voided later": lambda campaign, trial_id: [
        campaign.record(trial_id, False, "collision"),
        campaign.correct(trial_id, None, "never mind"),
    ],
    "collision corrected in another respect": lambda campaign, trial_id: [
        campaign.record(trial_id, False, "collision"),
        campaign.correct(trial_id, False, "read the dial again", achieved={"grip_force": 20.5}),
    ],
}


@pytest.mark.parametrize("violation", VIOLATION_RECORDERS)
@pytest.mark.parametrize("is_inside", [True, False])
def test_violation_is_no_go_only_inside_the_operating_range(make_spec, violation, is_inside):
    campaign = Campaign.open(None, make_spec(limits={"force": 60, "torque": 5}), seed=0)
    record_certify_trials(campaign, [True] * 44, measures={"peak_force": 9, "peak_torque": 1})
    trial = next(
        proposed
        for proposed in campaign.propose_batch(40, "explore")
        if (proposed.conditions["mass"] <= 0.4 and proposed.conditions["speed"] <= 2) == is_inside
    )
    VIOLATION_RECORDERS[violation](campaign, trial.id)
    verdict = campaign.verdict()
    assert verdict.decision == ("NO_GO" if is_inside else "GO")
    assert (f"Trial {trial.id} broke" in verdict.summary) == is_inside


@pytest.mark.parametrize("mass", [0.403, 1.5])
def test_violation_of_a_draw_counts_whatever_its_achieved_conditions(campaign, mass):
    trial = next(
        proposed for proposed in campaign.propose_batch(300) if proposed.conditions["mass"] > 0.38
    )
    campaign.record(trial.id, False, "collision", achieved={"mass": mass})
    assert campaign.verdict().decision == "NO_GO"


def test_suspected_violation_blocks_go_until_it_is_labelled(make_spec):
    campaign = Campaign.open(None, make_spec(), evidence="hardware")
    record_certify_trials(campaign, [True] * 44)
    trial = campaign.propose("certify")
    campaign.record(trial.id, assessment=Assessment("failure", "collision", needs_label=True))
    assert campaign.verdict().decision == "UNDECIDED"
    campaign.void(trial.id, "did not see it")
    assert campaign.verdict().decision == "UNDECIDED"
    assert campaign.finished, "no further trial can resolve the suspicion"
    campaign.correct(trial.id, False, "the object is not in the tray")
    assert campaign.verdict().decision == "UNDECIDED", "a failure without a mode resolves nothing"
    for success, mode in ((False, "miss"), (True, None)):
        campaign.correct(trial.id, success, "the video shows no contact", mode)
        assert campaign.verdict().decision == "GO"


def test_late_setup_change_or_void_with_a_mode_is_refused(campaign):
    (trial,) = record_certify_trials(campaign, [True])
    campaign.record(trial.id, True, achieved=trial.conditions)
    with pytest.raises(Refused, match="another set-up"):
        campaign.record(trial.id, True, achieved={"grip_force": 60})
    with pytest.raises(BadInput, match="only a failure"):
        campaign.correct(trial.id, None, "it hit the rig", "collision")


@pytest.mark.parametrize(
    ("evidence", "assessment", "outcome"),
    [
        ("hardware", Assessment("success"), "success"),
        ("hardware", Assessment("success", needs_label=True), None),
        ("sim", Assessment("success", needs_label=True), "success"),
        ("sim", Assessment("void", void_reason="gap"), None),
    ],
)
def test_assessment_decides_only_if_it_is_conclusive(make_spec, evidence, assessment, outcome):
    campaign = Campaign.open(None, make_spec(), evidence=evidence)
    trial = campaign.record(campaign.propose().id, assessment=assessment)
    assert (trial.outcome, trial.monitor_outcome) == (outcome, assessment.outcome)
    assert campaign.verdict().success.good == (outcome == "success")


def test_label_is_stored_beside_the_assessment(make_spec):
    campaign = Campaign.open(None, make_spec(), evidence="hardware")
    uncertain, unscored = campaign.propose_batch(2)
    campaign.record(uncertain.id, assessment=Assessment("success", needs_label=True))
    campaign.record(uncertain.id, False, "misalignment")
    campaign.record(unscored.id, True, assessment=Assessment("void", void_reason="gap"))
    verdict = campaign.verdict()
    assert (verdict.success.good, verdict.success.bad) == (1, 1)
    assert (verdict.counts.disagreements, verdict.counts.relabelled) == (1, 0)
    assert campaign.assessment(uncertain.id).needs_label


def test_no_go_ends_exploration_on_hardware_only(make_spec):
    spec = make_spec(explore={"trials": 5, "sampler": "lhs"})
    for evidence in ("hardware", "sim"):
        campaign = Campaign.open(None, spec, evidence=evidence)
        campaign.record(campaign.propose("certify").id, False, "collision")
        assert campaign.finished == (evidence == "hardware")


def test_hazardous_draw_pauses_and_is_not_replaced(make_spec):
    spec = make_spec(explore={"trials": 200, "sampler": "lhs"})
    guide = Campaign.open(None, spec, seed=0)
    for trial in guide.propose_batch(200):
        collides = trial.conditions["mass"] > 0.25
        guide.record(trial.id, not collides, "collision" if collides else None)
    campaign = Campaign.open(None, make_spec(), evidence="hardware", sim=guide, seed=0)
    assert campaign.state.candidate_exclusion is None
    with pytest.raises(Paused, match="chance of a collision") as pause:
        for _ in range(40):
            campaign.record(campaign.propose().id, True)
    draw = pause.value.trial
    assert draw.conditions["mass"] > 0.18
    with pytest.raises(Paused):
        campaign.propose()
    assert campaign.propose(accept=True) == draw


def test_error_rates_hold_when_the_verdict_is_read_after_every_trial(make_spec, run_to_completion):
    spec = make_spec(gate={"success_rate": 0.7, "confidence": 0.8, "max_trials": 60})
    rng = np.random.default_rng(0)
    decisions = [
        run_to_completion(
            Campaign.open(None, spec, seed=seed), lambda trial: rng.random() < 0.7
        ).decision
        for seed in range(250)
    ]
    assert 10 < decisions.count("GO") <= 50
    assert 10 < decisions.count("NO_GO") <= 50


def test_unknown_failure_mode_is_refused_with_the_valid_ones(campaign):
    (ended,) = record_certify_trials(campaign, [True])
    with pytest.raises(BadInput, match=r"unknown failure mode 'dorp'.*did you mean 'drop'"):
        campaign.record(campaign.propose().id, False, "dorp")
    with pytest.raises(BadInput, match="unknown failure mode 'dorp'"):
        campaign.correct(ended.id, False, "seen on video", "dorp")
    assert (campaign.trial(1).success, campaign.trial(2).is_pending) == (True, True)
