import json
from collections import Counter

import pytest

from robogate_ros import BadInput, Spec
from sim_bridge.bench import Bench
from sim_bridge.executors import open_executor
from sim_bridge.suites.pages import build_suite_page
from sim_bridge.suites.scenarios import Scenario, Suite, resolve_scenarios
from sim_bridge.suites.suite import run_suite
from tests.sim_bridge.threshold_simulator import ThresholdSimulator, build_threshold_spec

EASY_SUITE = "scenarios:\n- {name: easy, category: edge, conditions: {mass: 0.3}}\n"


@pytest.fixture
def run_suite_command(robogate, tmp_path):
    def run_command(spec_path, suite_text, *options):
        (tmp_path / "suite.yaml").write_text(suite_text)
        return robogate("suite", spec_path, tmp_path / "suite.yaml", *options)

    return run_command


def build_suite(**conditions_by_name):
    return Suite(
        scenarios=[
            Scenario(name=name, conditions=conditions)
            for name, conditions in conditions_by_name.items()
        ]
    )


def run_on_threshold_simulator(suite):
    conditions = {
        "x": {"range": [0, 1], "operating": [0, 0.6]},
        "y": {"range": [-1, 1]},
        "lighting": {"range": [0, 1], "operating": [0, 0.5]},
    }
    spec = build_threshold_spec(conditions=conditions)
    with open_executor(spec, simulator_factory=ThresholdSimulator) as executor:
        return run_suite(spec, suite, executor)


@pytest.mark.parametrize(("robot", "task"), [("ur3e", "pick_place"), ("fr3", "insert")])
def test_standard_suite_has_published_category_counts(write_spec, robot, task):
    suite, spec = Suite.read_file(), Spec.load(write_spec(robot=robot, task=task))
    counts = Counter(scenario.category for scenario in suite.scenarios)
    assert counts == {"nominal": 20, "edge": 15, "adversarial": 10, "randomised": 23}
    with Bench(spec) as bench:
        assert len(resolve_scenarios(bench, spec, suite)) == 68


def test_suite_gives_go_only_with_matching_campaign(
    run_suite_command, reference_run, write_spec, tmp_path
):
    spec_path, campaign_option = reference_run.spec_path, ("--campaign", reference_run.directory)
    uncertified = run_suite_command(spec_path, EASY_SUITE, "--json", "--out", tmp_path / "a")
    assert json.loads(uncertified.stdout)["scorecard"]["grade"] == "pass"
    assert uncertified.exit_code == 4
    assert (tmp_path / "a/suite.html").exists()

    baseline_option = ("--baseline", tmp_path / "a/suite.json")
    certified = run_suite_command(
        spec_path, EASY_SUITE, *campaign_option, *baseline_option, "--out", tmp_path / "b"
    )
    assert (certified.exit_code, "95 of 100" in certified.stdout) == (0, True)
    assert 'class="answer plain"' in (tmp_path / "b/suite.html").read_text()
    assert run_suite_command(spec_path, EASY_SUITE, "--seed", 1, *baseline_option).exit_code == 2
    tight_spec_path = write_spec(monitor={"goal_tolerance": 0.01})
    assert run_suite_command(tight_spec_path, EASY_SUITE, *baseline_option).exit_code == 2
    assert run_suite_command(write_spec(robot="panda"), EASY_SUITE, *campaign_option).exit_code == 2


def test_safety_violation_gives_no_go_only_inside_operating_range(run_suite_command, write_spec):
    spec_path = write_spec(limits={"force": 0.5})
    assert run_suite_command(spec_path, EASY_SUITE).exit_code == 3
    assert run_suite_command(spec_path, EASY_SUITE.replace("0.3", "0.5")).exit_code == 4


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({}, True),
        ({"mass": 0.4, "obstacles": 0}, True),
        ({"mass": 0.41}, False),
        ({"obstacles": 2}, False),
        ({"shape": "sphere"}, False),
    ],
)
def test_scenario_is_in_operating_range_only_if_draw_can_match(conditions, expected):
    spec_conditions = {
        "mass": {"range": [0.1, 2], "operating": [0.1, 0.4]},
        "shape": {"choices": ["box", "cylinder"]},
        "lighting": {"range": [0, 1]},
    }
    spec = Spec.from_dict({"conditions": spec_conditions})
    with Bench(spec) as bench:
        (resolved,) = resolve_scenarios(bench, spec, build_suite(only=conditions))
    assert resolved.in_operating_range == expected


@pytest.mark.parametrize(
    ("suite_text", "message"),
    [
        ("scenarios: [{name: a, conditions: {mas: 1}}]", "did you mean 'mass'"),
        ("scenarios: [{name: a, conditions: {mass: -1}}]", "scenario 'a'"),
        ("scenarios: [{name: a}, {name: a}]", "2 scenarios are named"),
        ("scenarios: [{name: a, category: hard}]", "adversarial"),
    ],
)
def test_invalid_scenario_error_names_its_cause(run_suite_command, write_spec, suite_text, message):
    result = run_suite_command(write_spec(), suite_text)
    assert (result.exit_code, message in result.stderr) == (2, True)


@pytest.mark.parametrize(("x", "decision"), [(0.5, "NO_GO"), (0.9, "UNDECIDED")])
def test_suite_on_custom_simulator_counts_collision_without_cause(x, decision):
    # `lighting` is outside its operating range, but has no effect.
    suite = build_suite(
        easy={"x": 0.1, "y": 0.5, "lighting": 0}, blocked={"x": x, "y": -0.5, "lighting": 1}
    )
    result = run_on_threshold_simulator(suite)
    assert result.decision == decision
    metrics = result.metrics
    assert (metrics.success_rate, metrics.collisions, metrics.cycle_time) == (0.5, 1, 2.0)
    (failure_table,) = build_suite_page(result).sections[-1].blocks
    assert [row[0] for row in failure_table.rows] == ["blocked"]


def test_suite_on_simulator_without_defaults_requires_every_condition():
    with pytest.raises(BadInput, match="scenario 'partial': no value for y"):
        run_on_threshold_simulator(build_suite(partial={"x": 0.1, "lighting": 0}))
