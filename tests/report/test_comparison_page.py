from robogate_ros.campaign.comparison import Comparison
from robogate_ros.report.comparison_page import write_comparison_report
from tests.report.html_document import read_page
from tests.report.synthetic_campaign import build_spec


def run_comparison(max_masses):
    """Compare two policies, each of which drops objects over its mass in `max_masses`."""
    specs = [build_spec(policy={"name": name}) for name in max_masses]
    comparison = Comparison.open(None, *specs, seed=1)
    while not comparison.finished:
        trial = comparison.propose()
        campaign, _ = comparison.reveal(trial.id)
        success = trial.conditions["mass"] < max_masses[campaign.spec.policy.name]
        comparison.record(trial.id, success, failure_mode=None if success else "drop")
    return comparison


def render_text(comparison, directory):
    return read_page(write_comparison_report(comparison, directory / "comparison.html")).text


def test_comparison_page_shows_the_better_policy_and_the_region(tmp_path):
    comparison = run_comparison({"old": 0.25, "<b>new</b>": 1.0})
    result, text = comparison.result(), render_text(comparison, tmp_path)
    assert f"<b>new</b> against old ✓ BETTER {result.summary}" in text
    assert f"Only the candidate {result.only_candidate} Only the baseline 0" in text
    assert f"drop 0 (0%) {result.only_candidate} (" in text
    assert result.regions[0].text.startswith("mass") and result.regions[0].text in text


def test_comparison_page_shows_a_worse_candidate(tmp_path):
    assert "✕ WORSE" in render_text(run_comparison({"old": 1.0, "new": 0.1}), tmp_path)


def test_comparison_page_renders_without_pairs(tmp_path):
    comparison = Comparison.open(None, build_spec(), build_spec(), seed=1)
    assert "UNDECIDED" in render_text(comparison, tmp_path)
