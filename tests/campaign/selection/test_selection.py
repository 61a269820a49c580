"""Certifying one of several checkpoints."""

import json
import math
import random
import shutil

import pytest

from robogate_ros import BadInput, Campaign, Refused, Selection
from robogate_ros.domain.assessment import Assessment
from robogate_ros.gate.forecast import compute_forecasts

RATES = {"early": 0.6, "middle": 0.85, "late": 1.0}


@pytest.fixture
def make_specs(make_spec):
    def build_specs(names=tuple(RATES), **overrides):
        return [make_spec(policy=name, **overrides) for name in names]

    return build_specs


def run_trials(selection, rates=RATES, max_count=math.inf):
    """Run trials whose outcome depends on their seed alone, and return the policy of each."""
    names = []
    while not selection.finished and len(names) < max_count:
        trial = selection.propose()
        names.append(selection.reveal(trial.id)[0].spec.policy.name)
        selection.start(trial.id)
        selection.record(trial.id, random.Random(trial.seed).random() < rates[names[-1]])
    return names


def build_guides(specs, rates):
    guides = [Campaign.open(None, spec, seed=0) for spec in specs]
    for guide, rate in zip(guides, rates, strict=True):
        for trial in guide.propose_batch(100, "certify"):
            guide.record(trial.id, trial.id <= 100 * rate)
    return guides


def test_winner_is_an_ordinary_campaign_that_names_the_selection(make_specs, tmp_path):
    with Selection.open(tmp_path / "run", make_specs(), budget=300, seed=0) as selection:
        names = run_trials(selection)
        result = selection.result()
    assert (result.decision, result.selected_policy, result.exit_code) == ("GO", "late", 0)
    assert result == Selection.read(tmp_path / "run").result()
    verdict = Campaign.read(result.selected_directory).verdict()
    assert (verdict.decision, verdict.checkpoint_count) == ("GO", 3)
    assert "one of 3 checkpoints" in verdict.summary
    # Every one of its trials counts, and they suffice at a third of the error rate.
    assert verdict.success.trials == names.count("late")
    assert 0.92**verdict.success.trials < 0.05 / 3
    with pytest.raises(Refused, match="finished"):
        selection.propose()


@pytest.mark.parametrize("guide_rates", [None, (0.5, 0.99, 0.7)])
def test_exact_false_go_is_within_the_error_rate(make_specs, guide_rates):
    """Each checkpoint is given unlimited trials, which no order of trials can improve on."""
    specs = make_specs()
    selection = Selection.open(None, specs, sim=guide_rates and build_guides(specs, guide_rates))
    tests = [campaign.state.gate.tests[0] for campaign in selection.campaigns]
    chances = [compute_forecasts(test, 1000, [0.92])[0].go for test in tests]
    assert 0.04 < 1 - math.prod(1 - chance for chance in chances) <= 0.05


def test_simulated_false_go_is_within_the_error_rate(make_specs):
    specs = make_specs(gate={"success_rate": 0.5, "confidence": 0.8, "max_trials": 40})
    go_count = 0
    for seed in range(60):
        selection = Selection.open(None, specs, seed=seed)
        run_trials(selection, dict.fromkeys(RATES, 0.5))
        go_count += selection.result().decision == "GO"
    assert 2 <= go_count <= 0.2 * 60


def test_violation_eliminates_only_its_checkpoint(make_specs):
    selection = Selection.open(None, make_specs(evidence="hardware"), seed=0)
    rates = dict.fromkeys(RATES, 1.0)
    leader = run_trials(selection, rates, max_count=30)[-1]
    selection.record(selection.propose().id, False, "collision")
    assert leader not in run_trials(selection, rates)
    result = selection.result()
    assert result.selected_policy not in (None, leader)
    assert (result.checkpoints[-1].policy, result.checkpoints[-1].verdict.decision) == (
        leader,
        "NO_GO",
    )


def test_selection_with_every_checkpoint_eliminated_is_no_go(make_specs):
    selection = Selection.open(None, make_specs(), seed=0)
    assert len(run_trials(selection, dict.fromkeys(RATES, 0.0))) <= 6
    result = selection.result()
    assert (result.decision, result.selected_policy, result.exit_code) == ("NO_GO", None, 3)


def test_selection_stops_when_no_checkpoint_can_pass_and_resumes(make_specs, tmp_path):
    with Selection.open(tmp_path / "run", make_specs(), budget=70, seed=3) as selection:
        run_trials(selection, dict.fromkeys(RATES, 1.0), max_count=40)
        selection.record(selection.propose().id, False)
        assert selection.finished
        result = selection.result()
    best = result.checkpoints[0]
    assert (result.decision, result.trials, best.verdict.success.good) == ("UNDECIDED", 41, 40)
    assert all(checkpoint.min_trials_left > 70 - 41 for checkpoint in result.checkpoints)
    assert f"cheapest to continue is {best.policy}" in result.summary
    budget = 41 + best.min_trials_left
    assert result.suggested_budget >= budget
    with Selection.open(tmp_path / "run", make_specs(), budget=budget - 1) as selection:
        assert selection.finished
    with Selection.open(tmp_path / "run", make_specs(), budget=budget) as selection:
        run_trials(selection, dict.fromkeys(RATES, 1.0))
        assert selection.result().selected_policy == best.policy


def test_resumed_selection_repeats_the_uninterrupted_one(make_specs, tmp_path):
    rates = {"early": 0.9, "middle": 0.93, "late": 0.98}
    expected = run_trials(Selection.open(None, make_specs(), seed=5, switch_cost=2), rates)
    actual, specs = [], make_specs()
    while len(actual) < len(expected):
        with Selection.open(tmp_path / "run", specs, seed=5, switch_cost=2) as selection:
            actual += run_trials(selection, rates, max_count=23)
            if not selection.finished:
                assert selection.propose().id == len(actual) + 1
        specs.reverse()
    assert actual == expected and len(set(expected)) == 3


@pytest.mark.parametrize("calls_start", [True, False])
def test_interrupted_trial_counts_against_its_checkpoint(make_specs, tmp_path, calls_start):
    with Selection.open(tmp_path / "run", make_specs(), seed=0) as selection:
        trial = selection.propose()
        (selection.start if calls_start else selection.reveal)(trial.id)
    with Selection.open(tmp_path / "run", make_specs()) as selection:
        campaign, trial_id = selection.reveal(1)
        assert (campaign.trial(trial_id).outcome, selection.propose().id) == ("void", 2)


def test_switch_cost_gives_fewer_switches(make_specs):
    rates = dict(zip("abcdef", (0.88, 0.9, 0.91, 0.93, 0.95, 0.97), strict=True))

    def count_switches(switch_cost, seed):
        selection = Selection.open(None, make_specs(rates), seed=seed, switch_cost=switch_cost)
        run_trials(selection, rates)
        return selection.result().switches

    free_count, costly_count = (sum(count_switches(c, seed) for seed in range(3)) for c in (0, 50))
    assert costly_count < 0.7 * free_count


def test_checkpoint_that_misses_another_criterion_is_not_selected(make_specs):
    selection = Selection.open(None, make_specs(gate={"cycle_time": 5}), seed=0)
    while not selection.finished:
        trial = selection.propose()
        is_slow = selection.reveal(trial.id)[0].spec.policy.name != "middle"
        selection.record(trial.id, True, measures={"cycle_time": 9 if is_slow else 4})
    result = selection.result()
    assert result.selected_policy == "middle" and result.trials < 70


def test_simulated_prior_sets_the_fractions_and_the_order(make_specs):
    specs = make_specs()
    guides = build_guides(specs, (0.6, 0.8, 0.98))
    selection = Selection.open(None, specs, sim=guides[::-1], seed=0)  # matched by name
    assert set(run_trials(selection)) == {"late"}
    fractions = [checkpoint.error_fraction for checkpoint in selection.result().checkpoints]
    assert sum(fractions) == pytest.approx(1) and fractions[0] > 0.7 and min(fractions) >= 0.1


def test_wrong_prior_still_certifies_the_good_checkpoint(make_specs):
    guides = build_guides(make_specs(("x", "y", "z")), (1.0, 0.9, 0.2))
    selection = Selection.open(None, make_specs(), sim=guides, seed=0)
    assert run_trials(selection)[0] == "early"
    assert selection.result().selected_policy == "late"


def test_ranking_is_a_prior(make_specs, tmp_path):
    ranks = {"late": 1, "other": 2, "middle": 3, "early": 4}
    entries = [{"name": n, "rank": r, "possible_ranks": [r, r]} for n, r in ranks.items()]
    (tmp_path / "rank.json").write_text(json.dumps({"checkpoints": entries}))
    assert run_trials(Selection.open(None, make_specs(), ranking=tmp_path))[0] == "late"
    with pytest.raises(BadInput, match="does not rank new"):
        Selection.open(None, make_specs(("late", "new")), ranking=tmp_path)
    (tmp_path / "rank.json").write_text("[1]")
    with pytest.raises(BadInput, match=r"is not the rank\.json"):
        Selection.open(None, make_specs(), ranking=tmp_path)


def test_labels_can_be_given_afterwards_from_another_writer(make_specs, tmp_path):
    with Selection.open(tmp_path / "run", make_specs(evidence="hardware"), seed=0) as selection:
        while not selection.finished:
            trial = selection.propose()
            selection.record(trial.id, assessment=Assessment("success", needs_label=True))
        assert selection.is_waiting_for_review and selection.result().selected_policy is None
        with Campaign.open_for_review(selection.reveal(1)[0].directory) as campaign:
            for trial_id in campaign.list_review_ids():
                campaign.record(trial_id, True)
        assert selection.result().decision == "GO" and not selection.is_waiting_for_review


def test_correction_or_withdrawal_of_the_winner_resumes_the_selection(make_specs):
    selection = Selection.open(None, make_specs(), seed=0)
    run_trials(selection)
    winner = selection.campaigns[-1]
    winner.correct(3, False, "the video shows a drop")
    assert not selection.finished and selection.result().selected_policy is None
    run_trials(selection)
    winner.safety.withdraw_go("cell", "drift")
    assert selection.result().selected_policy is None and not selection.finished


def test_trials_of_a_campaign_resumed_alone_keep_its_fraction(make_specs, tmp_path):
    specs = make_specs()
    Selection.open(tmp_path / "run", specs, seed=0).close()
    with Campaign.open(tmp_path / "run/late", specs[-1]) as campaign:
        for trial in campaign.propose_batch(44):
            campaign.record(trial.id, True)
        assert campaign.verdict().decision == "UNDECIDED"
    with Selection.open(tmp_path / "run", specs) as selection:
        assert selection.trial_ids == list(range(1, 45)) and selection.propose().id == 45


def test_checkpoints_cannot_be_added_or_started_anew(make_specs, tmp_path):
    with Selection.open(tmp_path / "run", make_specs(), seed=0) as selection:
        run_trials(selection, max_count=20)
    with pytest.raises(Refused, match="divided its error rate among early, middle, late"):
        Selection.open(tmp_path / "run", make_specs((*RATES, "new")))
    with pytest.raises(Refused, match="holds a selection"):
        Campaign.open(tmp_path / "run", make_specs()[0])
    with pytest.raises(Refused, match="holds a campaign"):
        Selection.open(tmp_path / "run/late", make_specs())
    shutil.rmtree(tmp_path / "run/early")
    with pytest.raises(Refused, match="early is missing"):
        Selection.open(tmp_path / "run", make_specs())


def test_repeating_a_failed_hardware_selection_needs_a_reason(make_specs, tmp_path):
    specs = make_specs(evidence="hardware")
    with Selection.open(tmp_path / "first", specs, seed=0) as selection:
        run_trials(selection, dict.fromkeys(RATES, 0.5))
    with pytest.raises(Refused, match="this would be a retry"):
        Selection.open(tmp_path / "second", specs)
    with pytest.raises(Refused, match="this would be a retry"):
        Campaign.open(tmp_path / "second", specs[0])
    assert not (tmp_path / "second").exists()
    with Selection.open(tmp_path / "second", specs, retry_reason="a loose fixture") as selection:
        assert selection.result().checkpoints[0].verdict.attempts == 2


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ((), {}, "1 to 200 checkpoints"),
        (("a", "a"), {}, "give each its own"),
        (("a", "b"), {"budget": 44}, "the smallest that could is 5"),
        (("a", "b"), {"budget": -1}, "budget should be"),
        (("a", "b"), {"switch_cost": math.nan}, "switch cost"),
        (("a", "b"), {"sim": []}, "expected 2 simulated campaigns"),
    ],
)
def test_bad_input_leaves_no_directory(make_specs, tmp_path, names, options, message):
    with pytest.raises(BadInput, match=message):
        Selection.open(tmp_path / "run", make_specs(names), **options)
    assert not (tmp_path / "run").exists()


def test_specs_must_share_their_requirement(make_spec):
    specs = [make_spec(policy="a"), make_spec(policy="b", gate={"success_rate": 0.5})]
    with pytest.raises(Refused, match=r"gate\.success_rate"):
        Selection.open(None, specs)


def test_any_policy_name_gets_a_directory_inside_the_selection(make_specs, tmp_path):
    names = ("../up", "UP", "ckpt/40k", "report.html", "...")
    with Selection.open(tmp_path / "run", make_specs(names)) as selection:
        directories = {campaign.directory.resolve() for campaign in selection.campaigns}
    assert len(directories) == 5 and {path.parent.name for path in directories} == {"run"}
    assert [c.spec.policy.name for c in Selection.read(tmp_path / "run").campaigns] == list(names)


def test_simulated_selection_guides_some_of_its_checkpoints_by_name(make_specs, tmp_path):
    with Selection.open(tmp_path, make_specs((*RATES, "untried")), seed=0) as simulated:
        for name, success in (("early", False), ("middle", True), ("late", True)):
            campaign = simulated.get_campaign(name)
            campaign.record(campaign.propose("certify").id, success)
    guided = Selection.open(None, make_specs(("late", "untried", "early")), sim=tmp_path)
    fractions = {c.policy: c.error_fraction for c in guided.result().checkpoints}
    assert fractions["late"] > fractions["untried"] > fractions["early"]
    with pytest.raises(Refused, match="no trial of these checkpoints"):
        Selection.open(None, make_specs(("untried",)), sim=tmp_path)
