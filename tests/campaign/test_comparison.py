"""`Comparison` and its paired test."""

import numpy as np
import pytest

from robogate_ros import BadInput, Campaign, Comparison, Refused
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.trial import SafetyViolation
from robogate_ros.gate.paired import PairedTest


@pytest.fixture
def specs(make_spec):
    return make_spec(policy="old"), make_spec(policy="new")


def run_comparison(comparison, get_outcome, max_trials=10_000):
    policy_order = []
    while not comparison.finished and len(policy_order) < max_trials:
        trial = comparison.propose()
        policy_order.append(comparison.reveal(trial.id)[0].spec.policy.name)
        comparison.record(trial.id, get_outcome(policy_order[-1], trial.conditions))
    return policy_order


def build_heavy_failure_model(failing_policy):
    return lambda policy, conditions: policy != failing_policy or conditions["mass"] < 0.3


@pytest.mark.parametrize(
    ("failing_policy", "finding", "exit_code"), [("old", "better", 0), ("new", "worse", 3)]
)
def test_comparison_decides_after_five_wins_and_locates_the_difference(
    specs, failing_policy, finding, exit_code
):
    comparison = Comparison.open(None, *specs, seed=0)
    run_comparison(comparison, build_heavy_failure_model(failing_policy))
    result = comparison.result()
    assert (result.finding, result.exit_code) == (finding, exit_code)
    assert result.only_baseline + result.only_candidate == 5
    assert result.regions[0].text.startswith("mass above 0.")
    for baseline, candidate in comparison.get_pairs():
        assert (baseline.conditions, baseline.seed) == (candidate.conditions, candidate.seed)


def test_equal_policies_are_no_worse_only_with_a_margin(specs):
    for margin, finding, exit_code in ((0.05, "no_worse", 0), (0, "undecided", 4)):
        comparison = Comparison.open(None, *specs, margin=margin, seed=0)
        policy_order = run_comparison(
            comparison, lambda policy, conditions: conditions["mass"] < 0.3
        )
        assert (comparison.result().finding, comparison.result().exit_code) == (finding, exit_code)
    assert 120 < policy_order[::2].count("old") < 180
    assert all(
        first != second for first, second in zip(policy_order[::2], policy_order[1::2], strict=True)
    )


def test_comparison_resumes_in_the_middle_of_a_pair(tmp_path, specs):
    uninterrupted = Comparison.open(None, *specs, seed=4)
    expected = run_comparison(uninterrupted, build_heavy_failure_model("old"))
    with Comparison.open(tmp_path, *specs, seed=4) as comparison:
        policy_order = run_comparison(comparison, build_heavy_failure_model("old"), max_trials=7)
        comparison.propose()
    with Comparison.open(tmp_path, *specs) as comparison:
        policy_order += run_comparison(comparison, build_heavy_failure_model("old"))
    assert policy_order == expected
    reloaded = Comparison(
        Campaign.read(tmp_path / "baseline"), Campaign.read(tmp_path / "candidate")
    )
    assert reloaded.result() == uninterrupted.result()


@pytest.mark.parametrize("unlabelled_policy", ["old", "new"])
def test_unknown_outcomes_give_no_finding(specs, unlabelled_policy):
    comparison = Comparison.open(None, *specs)
    run_comparison(
        comparison,
        lambda policy, conditions: (
            None if policy == unlabelled_policy else conditions["mass"] < 0.2
        ),
    )
    assert comparison.result().finding == "undecided"


def test_setup_outside_tolerance_counts_as_unknown(specs):
    comparison = Comparison.open(None, *specs)
    for _ in range(40):
        trial = comparison.propose()
        is_eased = comparison.reveal(trial.id)[0] is comparison.candidate
        comparison.record(trial.id, is_eased, achieved={"grip_force": 60} if is_eased else None)
    assert (comparison.result().finding, comparison.result().unknown) == ("undecided", 20)


def test_correction_reopens_the_finding(specs):
    comparison = Comparison.open(None, *specs)
    run_comparison(comparison, build_heavy_failure_model("old"))
    comparison.baseline.correct(comparison.get_pairs()[-1][0].id, True, "mislabelled")
    assert comparison.result().finding == "undecided"


def test_candidate_violation_exits_with_3(specs):
    comparison = Comparison.open(None, *specs)
    run_comparison(comparison, build_heavy_failure_model("old"))
    comparison.candidate.record(comparison.candidate.propose("certify").id, False, "collision")
    assert (comparison.result().finding, comparison.result().exit_code) == ("better", 3)


def test_suspected_candidate_violation_exits_with_4(specs):
    comparison = Comparison.open(None, *specs)
    run_comparison(comparison, build_heavy_failure_model("old"))
    trial = comparison.candidate.propose("certify")
    comparison.candidate.void(trial.id, "unseen", Assessment("failure", "collision"))
    assert comparison.result().exit_code == 4 and "suspects" in comparison.result().summary


def test_comparison_refuses_different_cells_and_invalid_margins(specs):
    with pytest.raises(Refused, match=r"robot\.family: ur -> franka"):
        Comparison.open(None, specs[0], specs[1].replace(robot="fr3"))
    with pytest.raises(BadInput, match="margin"):
        Comparison.open(None, *specs, margin=5)


@pytest.mark.parametrize(("margin", "candidate_rate"), [(0, 0.7), (0.1, 0.6)])
def test_paired_test_keeps_its_error_rate(margin, candidate_rate):
    rng, claim_count = np.random.default_rng(0), 0
    for _ in range(300):
        test, has_claimed = PairedTest(0.8, margin), False
        for baseline, candidate in (rng.random((120, 2)) < [0.7, candidate_rate]).tolist():
            test.add_pair(baseline, candidate)
            has_claimed |= test.bounds[0] >= -margin
        claim_count += has_claimed
    assert 15 < claim_count <= 60


def test_finding_ends_when_later_pairs_contradict_it():
    test, findings = PairedTest(0.95, 0.0), []
    for candidate_wins in [True] * 5 + [False] * 6:
        test.add_pair(not candidate_wins, candidate_wins)
        findings.append(test.finding)
    assert findings[4:] == ["better"] * 6 + ["undecided"]


def test_pairs_share_conditions_whatever_the_order_in_the_specs(make_spec, tmp_path):
    conditions = {"mass": {"range": [0.1, 2]}, "size": {"range": [1, 3]}, "x": {"range": [0, 1]}}
    catalogue = [{"name": "a", "mass": 0.2, "size": 1}, {"name": "b", "mass": 0.9, "size": 2}]
    baseline = make_spec(
        policy="old",
        conditions=conditions | {"shape": {"choices": ["box", "can"], "weights": [3, 1]}},
        catalogue=catalogue,
    )
    candidate = make_spec(
        policy="new",
        conditions={"shape": {"choices": ["can", "box"], "weights": [1, 3]}}
        | dict(reversed(conditions.items())),
        catalogue=[dict(reversed(row.items())) for row in reversed(catalogue)],
    )
    for _ in range(2):
        with Comparison.open(tmp_path, baseline, candidate, seed=0) as comparison:
            run_comparison(comparison, lambda *_: True, max_trials=10)
    expected = Campaign.open(None, baseline, seed=0).propose_batch(10)
    for pair, draw in zip(comparison.get_pairs(), expected, strict=True):
        for trial in pair:
            assert [*trial.conditions.items(), trial.seed] == [*draw.conditions.items(), draw.seed]


def test_choices_with_swapped_weights_are_not_comparable(make_spec):
    specs = (
        make_spec(conditions={"shape": {"choices": choices, "weights": [3, 1]}})
        for choices in (["box", "can"], ["can", "box"])
    )
    with pytest.raises(Refused, match=r"shape\.weights"):
        Comparison.open(None, *specs)


@pytest.mark.parametrize("completed_count", [0, 3])
def test_crash_in_a_loop_without_start_voids_the_trial(tmp_path, specs, completed_count):
    with Comparison.open(tmp_path, *specs, seed=0) as comparison:
        run_comparison(comparison, lambda *_: True, max_trials=completed_count)
        crashed_id = comparison.propose().id
        comparison.reveal(crashed_id)
    with Comparison.open(tmp_path, *specs) as comparison:
        campaign, trial_id = comparison.reveal(crashed_id)
        assert campaign.trial(trial_id).outcome == "void"
        assert comparison.propose().id == crashed_id + 1


@pytest.mark.parametrize("cause", ["uses_start", "called_off", "repeatable"])
def test_revealed_trial_that_cannot_have_run_is_offered_again(tmp_path, specs, cause):
    with Comparison.open(tmp_path, *specs, repeatable=cause == "repeatable") as comparison:
        first_id = comparison.propose().id
        if cause == "uses_start":
            comparison.start(first_id)
        comparison.record(first_id, True)
        campaign, trial_id = comparison.reveal(comparison.propose().id)
        if cause == "called_off":
            campaign.call_off(trial_id)
    with Comparison.open(tmp_path, *specs) as comparison:
        assert comparison.propose().id == 2


@pytest.mark.parametrize(
    ("policy", "event", "exit_code"),
    [("new", "withdrawal", 3), ("new", "violation", 4), ("old", "withdrawal", 0)],
)
def test_safety_record_of_the_candidate_decides(tmp_path, specs, policy, event, exit_code):
    with Comparison.open(tmp_path, *specs, seed=0) as comparison:
        run_comparison(comparison, lambda name, _: name == "new")
        safety = comparison.campaigns[policy == "new"].safety
        if event == "withdrawal":
            safety.withdraw_go("cell 2", "protective stop")
        else:
            safety.record_violation("cell 2", SafetyViolation("stop", "protective stop"))
    result = Comparison(*(Campaign.read(tmp_path / n) for n in ("baseline", "candidate"))).result()
    assert (result.finding, result.exit_code) == ("better", exit_code)
    assert ("protective stop" in result.denial) == ("protective stop" in result.summary)
    assert ("protective stop" in result.summary) == (policy == "new")


def test_unrecorded_trial_does_not_let_the_loop_exceed_its_budget(make_spec):
    specs = (make_spec(policy=name, gate={"max_trials": 44}) for name in ("old", "new"))
    comparison = Comparison.open(None, *specs, seed=0)
    comparison.propose()
    with pytest.raises(Refused, match="trial 1 has not ended"):
        run_comparison(comparison, lambda *_: True)
    assert len(comparison.trial_ids) == 88


@pytest.mark.parametrize(("changed_policy", "exit_code"), [("new", 4), ("old", 0)])
def test_changed_weights_deny_only_the_candidate(make_spec, tmp_path, changed_policy, exit_code):
    specs = []
    for name in ("old", "new"):
        (tmp_path / name).write_text(f"weights of {name}")
        specs.append(make_spec(policy={"name": name, "files": [str(tmp_path / name)]}))
    with Comparison.open(tmp_path / "ab", *specs, seed=0) as comparison:
        run_comparison(comparison, lambda name, _: name == "new")
    (tmp_path / changed_policy).write_text("retrained weights")
    campaigns = (Campaign.read(tmp_path / "ab" / name) for name in ("baseline", "candidate"))
    result = Comparison(*campaigns).result()
    assert (result.finding, result.exit_code) == ("better", exit_code)
