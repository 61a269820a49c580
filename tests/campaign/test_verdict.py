"""`compute_verdict`, against a table of its rules."""

import ast
from itertools import product
from pathlib import Path

import pytest

from robogate_ros import Campaign
from robogate_ros.campaign.verdict import (
    VerdictContext,
    VerdictDecision,
    VerdictFacts,
    build_comparison_facts,
    build_suite_facts,
    compute_verdict,
    get_denial_reason,
)

ROOT = Path(__file__).parents[2]
DECISIONS = ("GO", "NO_GO", "UNDECIDED")


def iter_all_inputs():
    for status, evidence, violation, suspected, withdrawal, own, inhibit, required in product(
        ("pass", "fail", "undecided"),
        ("sim", "hardware"),
        *[("", "a reason")] * 5,
        (None, "hardware"),
    ):
        facts = VerdictFacts(evidence, status, "criteria", violation, suspected)
        yield facts, VerdictContext([withdrawal] if withdrawal else [], own, inhibit, required)


def test_compute_verdict_gives_go_only_if_nothing_blocks_it():
    for facts, context in iter_all_inputs():
        is_blocked = (
            facts.criteria_status != "pass"
            or facts.safety_violation
            or facts.suspected_violation
            or context.withdrawals
            or context.cell_withdrawal
            or context.inhibit_reason
            or (context.required_evidence and facts.evidence == "sim")
        )
        verdict = compute_verdict(facts, context)
        assert (verdict.decision == "GO") == (verdict.exit_code == 0) == (not is_blocked)


@pytest.mark.parametrize(
    ("facts", "context", "decision", "summary"),
    [
        (("pass", "criteria"), {}, "GO", "criteria"),
        (("fail", "criteria", "violation"), {}, "NO_GO", "violation"),
        (("fail", "criteria", "", "suspected"), {}, "NO_GO", "criteria"),
        (("undecided", "criteria", "", "suspected"), {}, "UNDECIDED", "suspected"),
        (("undecided", "criteria"), {"withdrawals": ["a"]}, "UNDECIDED", "criteria"),
        (("fail", "criteria"), {"inhibit_reason": "latched"}, "NO_GO", "criteria"),
        (("pass",), {"inhibit_reason": "latched"}, "UNDECIDED", "No GO here: latched."),
        (("undecided",), {"cell_withdrawal": "stop"}, "NO_GO", "GO withdrawn: stop."),
        (
            ("pass",),
            {"withdrawals": ["a", "b"], "inhibit_reason": "latched"},
            "NO_GO",
            "It was certified, and its watcher has since withdrawn GO: a; b.",
        ),
        (
            ("fail",),
            {"required_evidence": "hardware"},
            "UNDECIDED",
            "Hardware evidence is required, and this NO_GO is simulated.",
        ),
    ],
)
def test_compute_verdict_applies_its_rules_in_order(facts, context, decision, summary):
    verdict = compute_verdict(VerdictFacts("sim", *facts), VerdictContext(**context))
    assert (verdict.decision, verdict.summary) == (decision, summary)
    assert bool(verdict.withdrawn) == ("withdrawn" in summary)


@pytest.mark.parametrize(
    ("outcomes", "decision"), [([True] * 44, "GO"), ([False] * 4, "NO_GO"), ([], "UNDECIDED")]
)
def test_suite_follows_its_campaign_unless_a_scenario_has_a_violation(
    make_spec, outcomes, decision
):
    campaign = Campaign.open(None, make_spec())
    for success in outcomes:
        campaign.record(campaign.propose().id, success)
    assert compute_verdict(build_suite_facts("", campaign.verdict())).decision == decision
    assert compute_verdict(build_suite_facts("violation", campaign.verdict())).decision == "NO_GO"
    assert compute_verdict(build_suite_facts("", None)).decision == "UNDECIDED"


@pytest.mark.parametrize(
    ("finding", "safety", "exit_code"),
    [
        ("better", "GO", 0),
        ("no_worse", "GO", 0),
        ("worse", "UNDECIDED", 3),
        ("undecided", "GO", 4),
        ("undecided", "NO_GO", 3),
        ("better", "NO_GO", 3),
        ("better", "UNDECIDED", 4),
    ],
)
def test_comparison_facts_give_the_exit_code(finding, safety, exit_code):
    facts = build_comparison_facts("sim", finding, VerdictDecision(safety, "the reason"))
    assert compute_verdict(facts).exit_code == exit_code


@pytest.mark.parametrize("evidence", ["sim", "hardware"])
@pytest.mark.parametrize("simulated_cell", [True, False])
def test_denial_reason_requires_go_on_evidence_that_fits_the_cell(
    make_spec, run_to_completion, evidence, simulated_cell
):
    campaign = Campaign.open(None, make_spec(), evidence=evidence)
    assert "UNDECIDED" in get_denial_reason(campaign.verdict(), simulated_cell)
    reason = get_denial_reason(run_to_completion(campaign), simulated_cell)
    assert bool(reason) == (evidence == "sim" and not simulated_cell)


def test_no_other_module_sets_a_decision():
    offenders = []
    for path in (*ROOT.glob("robogate_ros/**/*.py"), *ROOT.glob("sim_bridge/**/*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.keyword) and node.arg == "decision":
                values = {getattr(child, "value", None) for child in ast.walk(node.value)}
                is_offending = not values.isdisjoint(DECISIONS)
            else:
                is_offending = isinstance(node, ast.Call) and "VerdictDecision" in ast.dump(
                    node.func
                )
            if is_offending and path != ROOT / "robogate_ros/campaign/verdict.py":
                offenders.append(f"{path.relative_to(ROOT)}:{node.lineno}")
    assert offenders == []
