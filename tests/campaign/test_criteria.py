"""Criteria beyond the success rate."""

import pytest

from robogate_ros import BadInput, Campaign


def get_criterion(verdict, name):
    return next(result for result in verdict.criteria if result.name == name)


def test_failure_rate_can_fail_while_the_success_rate_passes(make_spec, run_to_completion):
    spec = make_spec(gate={"success_rate": 0.5, "failure_rates": {"drop": 0.03}})
    for mode, decision in (("drop", "NO_GO"), ("miss", "GO"), (None, "UNDECIDED")):
        verdict = run_to_completion(
            Campaign.open(None, spec),
            lambda trial, mode=mode: trial.id % 10 > 0 or {"success": False, "failure_mode": mode},
        )
        assert (verdict.decision, verdict.success.status) == (decision, "pass")
        assert ("drop rate at most 3% fails" in verdict.summary) == (mode == "drop")
        drop_rate = get_criterion(verdict, "drop_rate")
        assert drop_rate.lower <= drop_rate.estimate <= drop_rate.upper


@pytest.mark.parametrize(
    ("measures", "decision"),
    [({"cycle_time": 5.9}, "GO"), ({"cycle_time": 6.1}, "NO_GO"), ({}, "UNDECIDED")],
)
def test_cycle_time_must_be_measured_and_within_the_limit(
    make_spec, run_to_completion, measures, decision
):
    campaign = Campaign.open(None, make_spec(gate={"cycle_time": 6}))
    verdict = run_to_completion(campaign, lambda trial: {"success": True, "measures": measures})
    assert verdict.decision == decision


def test_cycle_time_ignores_failed_trials(make_spec):
    campaign = Campaign.open(None, make_spec(gate={"cycle_time": 6}))
    campaign.record(campaign.propose().id, False, measures={"cycle_time": 1})
    assert get_criterion(campaign.verdict(), "cycle_time").trials == 0


@pytest.mark.parametrize(
    ("termination", "decision"), [("right", "GO"), ("late", "NO_GO"), (None, "UNDECIDED")]
)
def test_termination_must_be_known_and_right(make_spec, run_to_completion, termination, decision):
    campaign = Campaign.open(None, make_spec(gate={"termination_rate": 0.9}))
    verdict = run_to_completion(
        campaign, lambda trial: {"success": True, "termination": termination}
    )
    assert verdict.decision == decision


def test_part_of_zero_measure_gets_dedicated_draws(make_spec, run_to_completion):
    spec = make_spec(gate={"parts": {"fast": {"where": {"speed": 2}, "success_rate": 0.8}}})
    campaign = Campaign.open(None, spec)
    verdict = run_to_completion(campaign, lambda trial: trial.conditions["speed"] < 2)
    assert (verdict.decision, verdict.success.status, verdict.success.bad) == ("NO_GO", "pass", 0)
    assert "in fast (speed 2)" in verdict.summary
    assert get_criterion(verdict, "success_rate[fast]").good == 0
    assert run_to_completion(Campaign.open(None, spec)).decision == "GO"


def test_whole_range_draws_count_for_the_parts_that_contain_them(make_spec, run_to_completion):
    parts = {
        "heavy": {"where": {"mass": [0.3, 0.4]}, "success_rate": 0.9},
        "round": {"where": {"shape": "cylinder"}, "success_rate": 0.95},
    }
    campaign = Campaign.open(None, make_spec(gate={"parts": parts}), seed=0)
    verdict = run_to_completion(campaign)
    heavy_trials = [t for t in campaign.trials if t.conditions["mass"] >= 0.3 and t.part != "round"]
    assert verdict.decision == "GO"
    assert get_criterion(verdict, "success_rate[heavy]").trials == len(heavy_trials)
    assert {trial.part for trial in heavy_trials} == {None, "heavy"}


def test_min_budget_accounts_for_every_criterion(make_spec, run_to_completion):
    gate = {"parts": {"fast": {"where": {"speed": 2}, "success_rate": 0.92}}}
    with pytest.raises(BadInput, match="could is 88"):
        Campaign.open(None, make_spec(gate=gate | {"max_trials": 87}))
    assert (
        run_to_completion(Campaign.open(None, make_spec(gate=gate | {"max_trials": 88}))).decision
        == "GO"
    )


def test_criteria_divide_alpha_for_no_go_but_not_for_go(make_spec):
    failure_rates = {"drop": 0.5, "miss": 0.5, "jam": 0.5}
    single, multiple = (
        Campaign.open(None, make_spec(gate=gate)) for gate in ({}, {"failure_rates": failure_rates})
    )
    for campaign in (single, multiple):
        for trial in campaign.propose_batch(30):
            campaign.record(trial.id, trial.id % 5 > 0)
    assert multiple.verdict().success.lower == single.verdict().success.lower
    assert multiple.verdict().success.upper > single.verdict().success.upper


def test_catalogue_distinguishes_choices_that_differ_only_in_case(make_spec, tmp_path):
    (tmp_path / "screws.csv").write_text("thread\nM\nm\nWood\n")
    conditions = {"thread": {"choices": ["M", "m", "wood"]}}
    spec = make_spec(conditions=conditions, catalogue=str(tmp_path / "screws.csv"))
    assert [row["thread"] for row in spec.catalogue] == ["M", "m", "wood"]


@pytest.mark.parametrize("unknown", [False, True])
def test_pass_ends_when_the_observed_rate_falls_below_the_requirement(make_spec, unknown):
    campaign, decisions = Campaign.open(None, make_spec(), seed=0), []
    for success in [True] * 44 + [False] * 4 + [True] * 100:
        trial = campaign.propose("certify")
        if unknown and not success:
            campaign.void(trial.id)
        else:
            campaign.record(trial.id, success)
        verdict = campaign.verdict()
        assert (verdict.success.lower >= 0.92) == (verdict.decision == "GO")
        decisions.append(verdict.decision)
    # 44 of 47 is 93.6%, and 44 of 48 is 91.7%. A new pass needs the full evidence again.
    assert decisions[43:48] == ["GO"] * 4 + ["UNDECIDED"]
    assert decisions[48:100] == ["UNDECIDED"] * 52
    assert decisions[-1] == "GO"


def test_early_pass_does_not_last_until_another_criterion_passes(make_spec, run_to_completion):
    spec = make_spec(gate={"max_trials": 600, "failure_rates": {"drop": 0.02}})
    verdict = run_to_completion(
        Campaign.open(None, spec, seed=0),
        lambda trial: trial.id <= 50 or trial.id % 4 > 0 or {"failure_mode": "miss"},
    )
    assert (verdict.decision, verdict.success.status) == ("NO_GO", "fail")
