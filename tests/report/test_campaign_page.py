import json
import re
from dataclasses import replace

import numpy as np
import pytest

from robogate_ros import Campaign
from robogate_ros.domain.assessment import Interval
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.task_definition import TASK_DEFINITIONS, TaskDefinition
from robogate_ros.report.campaign_page import write_report
from robogate_ros.report.sections.risk_figures import build_map_figure
from robogate_ros.report.sections.timelines import build_worst_trials_section
from tests.report.html_document import read_page
from tests.report.synthetic_campaign import build_assessment, build_spec, run_synthetic_campaign

MARKUP = (
    "<img src=x onerror=console.error(1)></svg></style><script>console.error(2)</script>\"'&lt;"
)


@pytest.fixture(scope="module")
def sim_campaign(tmp_path_factory):
    return run_synthetic_campaign(tmp_path_factory.mktemp("sim"), build_spec())


@pytest.fixture(scope="module")
def sim_report(sim_campaign, robogate):
    path = sim_campaign.directory / "report.html"
    result = robogate("report", sim_campaign.directory, "--json")
    assert json.loads(result.stdout) == {"report": str(path)}
    return read_page(path)


def test_first_screen_shows_the_verdict_its_evidence_and_its_conditions(sim_report, sim_campaign):
    success = sim_campaign.verdict().success
    for expected_text in (
        "GO (sim)",
        "not yet into production",
        f"{success.good} of {success.trials} certify trials",
        f"{success.lower:.1%}",
        "Simulation",
        "mass 0.05 to 0.4 kg",
        "one campaign, not for retrying until GO",
    ):
        assert expected_text in sim_report.first_screen


def test_report_contains_every_section(sim_report, sim_campaign):
    verdict = sim_campaign.verdict()
    drop_count = sum(trial.success is False for trial in sim_campaign.trials)
    for expected_text in (
        "Bounds over trials",
        "50% boundary",
        "logit(p) =",
        "Danger zone",
        "Suggested operating range conditions:",
        f"drop {drop_count} (100%)",
        f"approach 0 (0%) grasp 0 (0%) lift {drop_count} (100%)",
        "Success against speed",
        f"0 to 1 0 of {drop_count} (0%)",
        f"early {drop_count} ",
        "At 0.8 s: the load margin is thin",
        verdict.spec_hash,
        verdict.policy_hash,
    ):
        assert expected_text in sim_report.text


def test_report_references_no_external_resource(sim_report, sim_campaign):
    urls = [
        value
        for _, attributes in sim_report.tags
        for name, value in attributes.items()
        if name in ("href", "src")
    ]
    assert urls and all(url.startswith(("#", "data:")) for url in urls)
    html = (sim_campaign.directory / "report.html").read_text()
    assert not re.search(r"https?:|@import|url\((?!#)", html)


def test_map_figure_draws_the_contour_on_the_true_boundary(sim_campaign):
    (chart,) = build_map_figure(sim_campaign.risk_model(), "friction", "mass").charts
    (boundary,) = [mark for mark in chart.marks if mark.style == "boundary"]
    x, y = np.array(re.findall(r"([\d.]+) ([\d.]+)", boundary.path), dtype=float).T
    friction = 0.05 * 24 ** ((x - chart.left) / (chart.right - chart.left))
    mass = 0.05 * 40 ** ((chart.bottom - y) / (chart.bottom - chart.top))
    assert np.abs(np.log(2 * friction / mass)).mean() < 0.25


def test_headline_permits_shipping_on_hardware_until_go_is_withdrawn(tmp_path, sim_campaign):
    spec = build_spec(explore={"trials": 0})
    campaign = run_synthetic_campaign(tmp_path, spec, evidence="hardware", sim=sim_campaign)
    page = read_page(write_report(campaign))
    assert "It may ship" in page.first_screen and "Hardware" in page.first_screen
    assert "Simulation against hardware Over the conditions" in page.text

    with Campaign.open_for_review(tmp_path) as watcher:
        watcher.safety.withdraw_go("watch", "too heavy")
        watcher.safety.save_cell_state("watch", {"cycles": 9, "withdrawals": 1})
    first_screen = read_page(write_report(campaign)).first_screen
    assert "GO WITHDRAWN" in first_screen and "too heavy" in first_screen
    assert "It may ship" not in first_screen
    assert "9 cycles watched, 0 failed, 0 void, 1 withdrawal of GO" in first_screen


def test_no_go_headline_gives_the_verdict_summary(tmp_path):
    campaign = run_synthetic_campaign(tmp_path, build_spec(explore={"trials": 0}), lambda _: 0.5)
    page = read_page(write_report(campaign))
    assert f"NO GO It may not ship. {campaign.verdict().summary}" in page.first_screen
    assert "Certified for" not in page.text and "no boundary to draw" in page.text


def test_first_screen_names_an_excluded_region_as_untested(tmp_path):
    def compute_margin(conditions):
        return 0.5 if conditions["x"] > 0.97 else 2.0

    conditions = {"x": {"range": [0, 1]}, "y": {"range": [0, 1]}}
    guide_spec = build_spec(
        conditions=conditions, explore={"trials": 1000, "sampler": "lhs"}, gate={"max_trials": 0}
    )
    guide = run_synthetic_campaign(None, guide_spec, compute_margin)
    spec = build_spec(conditions=conditions, explore={"trials": 0}, evidence="hardware")
    campaign = run_synthetic_campaign(tmp_path, spec, compute_margin, sim=guide)
    region = campaign.verdict().untested[0]
    assert region.startswith("x above")
    assert f"Untested: {region}" in read_page(write_report(campaign)).first_screen


def test_report_lists_overruled_void_skipped_and_corrected_trials(tmp_path):
    with Campaign.open(tmp_path, build_spec(), seed=1) as campaign:
        trial_ids = [trial.id for trial in campaign.propose_batch(5, "certify")]
        campaign.record(trial_ids[0], True, assessment=build_assessment(0.5))
        campaign.record(trial_ids[1], False, "miss", assessment=build_assessment(2.0))
        campaign.void(trial_ids[2], "the camera fell")
        campaign.skip(trial_ids[3], "no such object")
        campaign.record(trial_ids[4], False)
        campaign.correct(trial_ids[4], True, "pressed the wrong key")
    page = read_page(write_report(campaign))
    assert "UNDECIDED It may not ship" in page.first_screen
    assert "1 void, 1 skipped, 1 corrected, 1 labelled a success" in page.first_screen
    for expected_text in (
        "agrees with the label in 0 of 2 trials",
        "Trial 1 certify success person failure (drop)",
        "took 1 labelled failure for a success",
        "the camera fell",
        "skipped 0 no such object",
        "success 1 pressed the wrong key",
    ):
        assert expected_text in page.text


def test_report_uses_the_stages_and_failure_modes_that_a_task_declares(tmp_path, monkeypatch):
    task = TaskDefinition("tending", ("open_door", "load", "close_door"), ("not_seated",))
    monkeypatch.setitem(TASK_DEFINITIONS, task.name, task)
    failure = replace(
        build_assessment(0.5),
        failure_mode="not_seated",
        intervals=(Interval("open_door", 0, 1), Interval("load", 1, 2), Interval("pause", 2, 3)),
    )
    with Campaign.open(tmp_path, build_spec(task=task.name), seed=1) as campaign:
        for trial in campaign.propose_batch(20, "explore"):
            if trial.conditions["mass"] > 0.3:
                campaign.record(trial.id, False, "not_seated", assessment=failure)
            else:
                campaign.record(trial.id, True)
    failure_count = sum(not trial.success for trial in campaign.trials)
    text = read_page(write_report(campaign)).text
    assert f"not seated {failure_count} (100%) mass above" in text
    assert f"open door 0 (0%) load {failure_count} (100%) close door 0 (0%)" in text
    assert "failure (not seated)" in text and "carry" not in text


def test_worst_trials_begin_with_failures_in_the_operating_range():
    campaign = Campaign.open(None, build_spec(), seed=1)
    for trial in campaign.propose_batch(8, "explore"):
        campaign.record(trial.id, assessment=build_assessment(0.1), achieved={"mass": 1.5})
    campaign.record(campaign.propose("certify").id, assessment=build_assessment(5.0))
    campaign.record(campaign.propose("certify").id, assessment=build_assessment(0.9))
    _, *figures = build_worst_trials_section(campaign).blocks
    titles = [figure.title.split(",")[0] for figure in figures[:3]]
    assert titles == ["Trial 10", "Trial 1", "Trial 9"]


@pytest.mark.parametrize(
    "overrides",
    [
        {"conditions": {"mass": 0.2}},
        {"conditions": {"mass": {"range": [0, 5], "integer": True, "operating": [2, 2]}}},
        {"conditions": {"a": {"choices": ["x"]}, "b": {"choices": [True, False]}}},
        {"catalogue": [{"name": "cup", "mass": 0.1}, {"name": "anvil", "mass": 2.0}]},
    ],
)
@pytest.mark.parametrize("trial_count", [0, 12])
def test_report_renders_degenerate_spaces_and_empty_campaigns(tmp_path, overrides, trial_count):
    with Campaign.open(tmp_path, build_spec(**overrides), seed=1) as campaign:
        for index in range(trial_count):
            campaign.record(campaign.propose().id, index % 3 > 0)
    path = write_report(campaign)
    first_screen = read_page(path).first_screen
    assert "UNDECIDED" in first_screen and "anvil" not in first_screen
    assert not re.search(r"\b(nan|inf|None)\b", path.read_text())


def test_report_escapes_markup_in_user_text(tmp_path, open_in_browser):
    conditions = {
        f"a{MARKUP}": {"range": [0, 1], "unit": MARKUP},
        f"b{MARKUP}": {"choices": [MARKUP, "plain"]},
        f"c{MARKUP}": MARKUP,
    }
    spec = build_spec(policy={"name": MARKUP}, conditions=conditions)
    with Campaign.open(tmp_path / "campaign", spec, seed=1) as campaign:
        for trial in campaign.propose_batch(40):
            a, b, _ = trial.conditions.values()
            margin = 0.5 if a > 0.7 or (b == MARKUP and a > 0.3) else 2.0
            campaign.record(trial.id, assessment=build_assessment(margin, alarm_text=MARKUP))
        campaign.void(campaign.propose().id, MARKUP)
    page, console_messages = open_in_browser(write_report(campaign))
    assert console_messages == []
    assert page.text.count(MARKUP) > 10 and "50% boundary" in page.text
    assert not {"img", "script"} & {tag for tag, _ in page.tags}
    assert not [name for _, attributes in page.tags for name in attributes if name.startswith("on")]


def test_browser_fixture_reports_an_invalid_svg_path(tmp_path, open_in_browser):
    (tmp_path / "invalid.html").write_text('<svg><path d="Mnan nan"/></svg>')
    _, console_messages = open_in_browser(tmp_path / "invalid.html")
    assert console_messages


def test_report_rejects_invalid_input_and_output_paths(tmp_path, robogate, sim_campaign):
    assert "holds no campaign" in robogate("report", tmp_path).stderr
    store_path = sim_campaign.directory / "campaign.db"
    assert robogate("report", sim_campaign.directory, "--out", store_path).exit_code == 2
    with pytest.raises(BadInput, match="in memory"):
        write_report(Campaign.open(None, build_spec()))
