"""No file keeps a GO after its command fails or its campaign changes."""

import json
import shutil
from functools import partial
from xml.etree import ElementTree

import pytest

from robogate_ros import Campaign, Comparison, Spec
from robogate_ros.domain.errors import Refused
from robogate_ros.domain.trial import SafetyViolation
from robogate_ros.report import campaign_page
from robogate_ros.report.kit.page import Page
from robogate_ros.report.publication import OutputFile, publish_verdict
from robogate_ros.system.file_types import PAGE
from robogate_ros.system.verdict_files import invalidate_go, read_page_headline
from tests.cli.certified_campaign import SPEC_KEYS, certify_campaign, record_collision


def is_passing(junit_path):
    suite = ElementTree.parse(junit_path).find("testsuite")
    return (suite.get("failures"), suite.get("errors")) == ("0", "0")


def render_decision(campaign):
    return Page("report", "act", campaign.verdict().decision, "").render_html()


def publish_page(directory, path, render_text=render_decision):
    campaign = Campaign.read(directory)
    output = OutputFile(path, PAGE, partial(render_text, campaign))
    publish_verdict([output], [campaign], lambda: campaign.verdict().decision)
    return path


@pytest.fixture
def directory(tmp_path):
    return certify_campaign(tmp_path / "run")


@pytest.mark.parametrize(
    "arguments", [("absent",), (), ("run", "--require", "hardwear"), ("run", "--jsno")]
)
def test_failed_status_leaves_no_passing_junit_file(robogate, directory, monkeypatch, arguments):
    monkeypatch.chdir(directory.parent)
    assert robogate("status", "run", "--junit", "gate.xml").exit_code == 0
    assert robogate("status", "--junit", "gate.xml", "--help").exit_code == 0
    assert is_passing("gate.xml")
    assert robogate("status", *arguments, "--junit=gate.xml").exit_code == 2
    assert not is_passing("gate.xml")
    assert robogate("status", "run", "--junit", "gate.xml").exit_code == 0
    assert is_passing("gate.xml")


@pytest.mark.parametrize(
    "change_campaign",
    [
        lambda campaign: campaign.correct(1, False, "seen on video", "collision"),
        lambda campaign: campaign.safety.withdraw_go("cell 2", "drift"),
        lambda campaign: campaign.safety.record_violation("live", SafetyViolation("stop", "stop")),
    ],
)
def test_write_from_python_invalidates_every_go(robogate, directory, tmp_path, change_campaign):
    publish_page(directory, directory / "report.html")
    page_path = publish_page(directory, tmp_path / "review.html")
    archived_path = shutil.copy(page_path, tmp_path / "signed.html")
    robogate("status", directory, "--junit", tmp_path / "gate.xml")
    record_collision(shutil.copytree(directory, tmp_path / "copy"))
    with Campaign.open_for_review(directory.rename(tmp_path / "renamed")) as campaign:
        campaign.safety.save_cell_state("watch", {"cycles": 1})
        assert (read_page_headline(page_path), is_passing(tmp_path / "gate.xml")) == ("GO", True)
        change_campaign(campaign)
    assert read_page_headline(tmp_path / "renamed/report.html") == "OUT OF DATE"
    assert read_page_headline(page_path) == "OUT OF DATE"
    assert not is_passing(tmp_path / "gate.xml")
    assert read_page_headline(archived_path) == "GO"


def test_file_that_another_campaign_has_rewritten_is_kept(robogate, directory, tmp_path):
    robogate("status", directory, "--junit", tmp_path / "gate.xml")
    other_directory = certify_campaign(tmp_path / "other", policy="diffusion")
    robogate("status", other_directory, "--junit", tmp_path / "gate.xml")
    record_collision(directory)
    assert is_passing(tmp_path / "gate.xml")


def test_slow_page_is_rebuilt_if_a_label_overtakes_it(directory):
    def render_before_label(campaign):
        text = render_decision(campaign)
        if campaign.verdict().decision == "GO":
            record_collision(directory)
        return text

    path = publish_page(directory, directory / "report.html", render_before_label)
    assert read_page_headline(path) == "NO_GO"


def test_report_of_an_old_snapshot_states_the_current_verdict(directory):
    snapshot = Campaign.read(directory)
    record_collision(directory)
    assert read_page_headline(campaign_page.write_report(snapshot)) == "NO GO"


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError, Refused])
def test_page_that_cannot_be_built_leaves_no_go(directory, error):
    def raise_error(campaign):
        raise error

    path = publish_page(directory, directory / "report.html")
    with pytest.raises(error):
        publish_page(directory, path, raise_error)
    assert read_page_headline(path) == "OUT OF DATE"


@pytest.mark.parametrize("command", ["status", "report"])
def test_unreadable_store_invalidates_the_report(robogate, directory, command):
    path = publish_page(directory, directory / "report.html")
    assert robogate(command, directory, "--jsno").exit_code == 2
    assert read_page_headline(path) == "GO"
    (directory / "campaign.db").write_text("damaged")
    assert robogate(command, directory).exit_code == 2
    assert read_page_headline(path) == "OUT OF DATE"


def test_status_invalidates_the_report_of_changed_weights(robogate, tmp_path):
    (weights_path := tmp_path / "weights.bin").write_bytes(b"certified")
    policy = {"name": "act", "files": [str(weights_path)]}
    directory = certify_campaign(tmp_path / "run", policy=policy)
    path = publish_page(directory, directory / "report.html")
    weights_path.write_bytes(b"fine-tuned")
    assert robogate("status", directory).exit_code == 4
    assert read_page_headline(path) == "OUT OF DATE"


def test_withdrawal_invalidates_and_overrules_a_comparison_page(robogate, tmp_path):
    specs = [Spec.from_dict(SPEC_KEYS | {"policy": name}) for name in ("old", "new")]
    with Comparison.open(tmp_path, *specs, seed=0) as comparison:
        while not comparison.finished:
            trial = comparison.propose()
            comparison.record(trial.id, comparison.reveal(trial.id)[0] is comparison.candidate)
    arguments = ("compare", tmp_path / "baseline", tmp_path / "candidate", "--out", tmp_path)
    assert robogate(*arguments).exit_code == 0
    robogate("status", tmp_path / "baseline")
    assert read_page_headline(tmp_path / "report.html") == "BETTER"
    with Campaign.open_for_review(tmp_path / "candidate") as campaign:
        campaign.safety.withdraw_go("watch", "drift")
    assert read_page_headline(tmp_path / "report.html") == "OUT OF DATE"
    assert robogate(*arguments).exit_code == 3
    assert read_page_headline(tmp_path / "report.html") == "NO GO"


def test_failed_suite_invalidates_its_go_and_keeps_its_scenarios(robogate, tmp_path):
    result = {"decision": "GO", "test_hash": "1f", "scorecard": {}, "scenarios": [{"name": "a"}]}
    (tmp_path / "suite.json").write_text(json.dumps(result))
    Page("scenario suite", "act", "GO (sim)", "").write(tmp_path / "suite.html")
    assert robogate("suite", tmp_path / "absent.yaml", "--out", tmp_path).exit_code == 2
    assert read_page_headline(tmp_path / "suite.html") == "OUT OF DATE"
    stored = json.loads((tmp_path / "suite.json").read_text())
    assert (stored["decision"], stored["scenarios"]) == ("UNDECIDED", [{"name": "a"}])


@pytest.mark.parametrize("headline", ["NO GO", "GO WITHDRAWN", "UNDECIDED", "WORSE"])
def test_page_without_go_is_not_invalidated(tmp_path, headline):
    path = Page("report", "GO: act", headline, "").write(tmp_path / "report.html")
    invalidate_go(path)
    assert read_page_headline(path) == headline
