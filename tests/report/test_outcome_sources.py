"""The user's own task, the sources of outcomes and open questions, in the report and exports."""

import csv
import io
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from robogate_ros import Campaign
from robogate_ros.domain.assessment import Assessment, Interval
from robogate_ros.report.campaign_page import build_campaign_page
from robogate_ros.report.exports import write_csv
from robogate_ros.report.junit import format_junit
from robogate_ros.report.sections.verdict import build_caveat_notes
from tests.report.html_document import ParsedHtml
from tests.report.review.reviewed_campaign import ASSESSMENTS, build_hardware_spec, run_trials


def read_export(campaign, *columns):
    write_csv(campaign, stream := io.StringIO())
    rows = csv.DictReader(io.StringIO(stream.getvalue()))
    return [tuple(row[column] for column in columns) for row in rows]


def read_junit_properties(campaign):
    root = ElementTree.fromstring(format_junit(campaign.verdict(), campaign.trials))
    return {element.get("name"): element.get("value") for element in root.iter("property")}


@pytest.fixture(scope="module")
def tending_campaign():
    task = {"name": "tending", "stages": ["open", "load", "close"], "failure_modes": ["not_seated"]}
    spec = build_hardware_spec(task=task, success_detector={"topic": "/plc/seated"})
    # The policy closed the door, and went back to load the part again.
    intervals = tuple(Interval(k, t, t + 1) for t, k in enumerate(["load", "close", "load"]))
    success = Assessment("success", detector_outcome="success", is_detector_decision=True)
    failure = replace(success, outcome="failure", detector_outcome="failure", intervals=intervals)
    campaign = Campaign.open(None, spec, seed=0)
    for assessment in (
        replace(success, scorer_outcome="success"),
        replace(failure, failure_mode="not_seated", scorer_outcome="success"),
        Assessment("success", needs_label=True, detector_outcome="unknown", doubt="PLC is silent"),
        ASSESSMENTS["collision"],
        ASSESSMENTS["collision"],
    ):
        campaign.record(campaign.propose(accept=True).id, assessment=assessment)
    campaign.record(4, True, note="a cable pulled")
    return campaign


def test_export_has_the_source_the_stage_and_the_open_questions(tending_campaign):
    assert read_export(
        tending_campaign, "source", "detector_outcome", "failure_mode", "failure_stage"
    )[:4] == [
        ("detector", "success", "", ""),
        ("detector", "failure", "not_seated", "load"),
        ("", "unknown", "", ""),
        ("operator", "", "", ""),
    ]
    columns = "awaits_label", "label_reason", "collision_status", "dismissal_note", "breaches"
    assert read_export(tending_campaign, *columns)[2:] == [
        ("true", "PLC is silent", "", "", ""),
        ("false", "", "dismissed", "a cable pulled", ""),
        ("true", "inferred collision: the tool ran into something", "inferred", "", ""),
    ]


def test_junit_has_the_sources_and_the_dismissed_collision(tending_campaign):
    properties = read_junit_properties(tending_campaign)
    assert properties["outcome_sources"] == "detector 2, person 1"
    assert properties["awaiting_label"] == "2"
    junit = format_junit(tending_campaign.verdict(), tending_campaign.trials)
    assert 'name="collision_in_trial_4"' in junit


def test_report_has_the_own_task_the_sources_and_the_open_questions(tending_campaign):
    html = build_campaign_page(tending_campaign).render_html()
    text = " ".join(ParsedHtml(html).text.split())
    for expected in (
        "not seated 1 (100%)",
        "no stage 0 (0%) open 0 (0%) load 1 (100%) close 0 (0%)",
        "detector 1 1 0 person 1 0 0",
        "Trial 3 certify no prediction PLC is silent",
        "Trial 5, certify the tool ran into something ! unanswered",
        "Trial 4, certify the tool ran into something \N{EN DASH} dismissed a cable pulled",
        "Success detector /plc/seated",
    ):
        assert expected in text
    assert "In deployment nobody labels" not in text


def test_each_output_says_why_the_scorer_stopped_deciding():
    campaign = Campaign.open(None, build_hardware_spec(), seed=0)
    run_trials(campaign, "success", "success", "success")
    for trial_id in (1, 2):
        campaign.correct(trial_id, False, "the part is outside its nest")
    reason = campaign.verdict().scorer_unreliability
    assert "labels contradict 2" in reason
    assert reason in build_caveat_notes(campaign.verdict(), campaign.trials)[0].text
    assert read_export(campaign, "outcome", "label_reason")[2] == ("", reason)
    assert read_junit_properties(campaign)["scorer_unreliability"] == reason
