"""Each output shows violations outside a trial, withdrawals, retries and missing evidence."""

import csv
import json
from xml.etree import ElementTree

from robogate_ros import Campaign, Spec
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.trial import SafetyViolation
from robogate_ros.system.verdict_files import read_page_headline
from tests.cli.certified_campaign import SPEC_KEYS, certify_campaign


def test_violation_blocks_go_until_it_is_dismissed_with_a_reason(robogate, tmp_path):
    certify_campaign(tmp_path / "first")
    directory = certify_campaign(tmp_path / "second", retry_reason="the fixture was loose")
    with Campaign.open_for_review(directory) as campaign:
        campaign.safety.record_violation("live", SafetyViolation("stop", "a protective stop"))
    junit_path, report_path = tmp_path / "gate.xml", directory / "report.html"
    result = robogate("status", directory, "--junit", junit_path)
    assert (result.exit_code, "Not dismissed." in " ".join(result.stdout.split())) == (4, True)
    suite = ElementTree.parse(junit_path).find("testsuite")
    failed_cases = [case.get("name") for case in suite.findall("testcase[failure]")]
    assert failed_cases == ["verdict", "violation_1"]
    properties = {entry.get("name"): entry.get("value") for entry in suite.iter("property")}
    assert (properties["attempts"], properties["retry_reason"]) == ("2", "the fixture was loose")
    robogate("report", directory)
    assert "Safety violations outside a trial" in report_path.read_text()

    for arguments in ([1], [1, "--reason", " "], [2, "--reason", "a trolley"]):
        assert robogate("dismiss", directory, *arguments).exit_code == 2
    result = robogate("dismiss", directory, 1, "--reason", "a trolley", "--json")
    assert json.loads(result.stdout)["violations"][0]["dismissal"] == "a trolley"
    assert read_page_headline(report_path) == "GO"
    assert all(text in report_path.read_text() for text in ("a trolley", "Reason for the retry"))
    result = robogate("status", directory, "--junit", junit_path)
    assert (result.exit_code, "a trolley" in " ".join(result.stdout.split())) == (0, True)
    assert "Dismissed: a trolley" in junit_path.read_text()


def test_label_adds_a_missing_measure_while_the_driver_is_open(robogate, tmp_path):
    directory, spec = tmp_path / "run", Spec.from_dict(SPEC_KEYS | {"limits": {"force": 60}})
    with Campaign.open(directory, spec) as driver:
        assessment = Assessment("success", unmeasured_limits={"force": "no wrench arrived"})
        driver.record(driver.propose().id, True, assessment=assessment)
        driver.safety.withdraw_go("cell 2", "drift")
        (row,) = csv.DictReader(robogate("export", directory).stdout.splitlines())
        assert "no wrench arrived" in row["missing_evidence"]
        assert "Withdrawal by cell 2, not cleared: drift." in robogate("status", directory).stdout
        arguments = ("label", directory, 1, "success", "--reason", "read from the logger")
        assert robogate(*arguments, "--measure", "peak_force=high").exit_code == 2
        assert robogate(*arguments, "--measure", "peak_force=72").exit_code == 0
        assert driver.verdict().decision == "NO_GO"
