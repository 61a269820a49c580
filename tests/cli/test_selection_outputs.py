"""The other commands on a selection's directory, and the files that state its GO."""

import csv
import io
import json
from xml.etree import ElementTree

import pytest

from robogate_ros import BadInput, Campaign, Selection
from robogate_ros.domain.trial import SafetyViolation
from robogate_ros.recordings.trial_table import read_trials
from robogate_ros.report.review.experiment_source import ExperimentSource, open_experiment
from robogate_ros.report.selection_page import write_selection_report
from robogate_ros.system.verdict_files import OUT_OF_DATE_HEADLINE, read_page_headline
from tests.cli.certified_campaign import record_collision
from tests.cli.selection_files import open_selection, run_trials, write_project


@pytest.fixture
def directory(tmp_path):
    """A selection that has certified act-20k, with its page."""
    write_project(tmp_path)
    with open_selection(tmp_path) as selection:
        run_trials(selection)
    write_selection_report(selection, tmp_path / "out/report.html")
    assert read_page_headline(tmp_path / "out/report.html") == "GO"
    return tmp_path / "out"


def test_status_and_junit_give_the_selection_s_verdict(robogate, directory, tmp_path):
    process = robogate("status", directory, "--json", "--junit", tmp_path / "junit.xml")
    assert (process.exit_code, json.loads(process.stdout)["selected_policy"]) == (0, "act-20k")
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert (suite.get("failures"), suite.find("testcase").get("classname")) == ("0", "act-20k")
    assert robogate("status", directory / "act-10k").exit_code == 4
    assert read_page_headline(directory / "report.html") == "GO"


def test_command_for_one_campaign_is_told_of_the_selection(directory):
    with pytest.raises(BadInput, match="it is a selection"):
        Campaign.read(directory)


def test_status_can_require_hardware(robogate, tmp_path):
    write_project(tmp_path)
    with open_selection(tmp_path, evidence="sim") as selection:
        run_trials(selection)
    assert robogate("status", tmp_path / "out").exit_code == 0
    process = robogate("status", tmp_path / "out", "--require", "hardware")
    assert process.exit_code == 4 and "is certified after" not in process.stdout


def test_export_lists_the_trials_in_the_order_run(robogate, directory):
    rows = list(csv.DictReader(io.StringIO(robogate("export", directory).stdout)))
    selection = Selection.read(directory)
    assert [int(row["trial_id"]) for row in rows] == selection.trial_ids
    for row in rows:
        campaign, trial_id = selection.reveal(int(row["trial_id"]))
        assert row["checkpoint"] == campaign.spec.policy.name
        assert row["campaign_trial_id"] == str(trial_id)
        assert float(row["mass"]) == campaign.trial(trial_id).conditions["mass"]


def test_exported_ids_are_not_read_back_as_conditions(robogate, directory, tmp_path):
    (tmp_path / "trials.csv").write_text(robogate("export", directory).stdout)
    assert list(read_trials(tmp_path / "trials.csv").spec.conditions) == ["checkpoint", "mass"]


def withdraw_go(directory):
    with Campaign.open_for_review(directory) as campaign:
        campaign.safety.withdraw_go("cell 1", "drift")


@pytest.mark.parametrize("revoke_go", [record_collision, withdraw_go])
def test_record_in_the_winner_leaves_no_stale_go(robogate, directory, tmp_path, revoke_go):
    robogate("status", directory, "--junit", tmp_path / "junit.xml")
    robogate("report", directory, "--out", tmp_path / "copy.html")
    revoke_go(directory / "act-20k")
    for path in (directory / "report.html", tmp_path / "copy.html"):
        assert read_page_headline(path) == OUT_OF_DATE_HEADLINE
    assert OUT_OF_DATE_HEADLINE in (tmp_path / "junit.xml").read_text()
    assert robogate("status", directory).exit_code == 4


def test_writer_with_another_cache_finds_the_page(directory, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "other_user"))
    withdraw_go(directory / "act-20k")
    assert read_page_headline(directory / "report.html") == OUT_OF_DATE_HEADLINE
    assert "GO of act-20k was withdrawn: drift" in Selection.read(directory).result().summary


def test_changed_weights_take_go_from_the_page(robogate, directory, tmp_path):
    (tmp_path / "checkpoints/act-20k.pt").write_text("retrained")
    assert robogate("status", directory).exit_code == 4
    assert read_page_headline(directory / "report.html") == OUT_OF_DATE_HEADLINE


def test_label_in_a_member_rewrites_the_page(robogate, directory):
    robogate("label", directory / "act-20k", 1, "failure", "--mode", "stop", "--reason", "video")
    assert read_page_headline(directory / "report.html") == "UNDECIDED"
    assert "eliminated: safety violation" in (directory / "report.html").read_text()


def test_dismissal_reaches_every_checkpoint(robogate, directory):
    with Selection.open_for_review(directory) as selection:
        for campaign in selection.campaigns:
            campaign.safety.record_violation("cell", SafetyViolation("stop", "protective stop"))
    process = robogate("status", directory)
    assert process.exit_code == 4 and "Violation 1" in process.stdout
    assert robogate("dismiss", directory, 2, "--reason", "a cart").exit_code == 2
    assert "act-20k is certified" in robogate("dismiss", directory, 1, "--reason", "a cart").stdout
    assert all(c.verdict().violations[0].dismissal for c in Selection.read(directory).campaigns)
    assert read_page_headline(directory / "report.html") == "GO"


def test_label_and_review_keep_a_running_selection_blind(robogate, tmp_path):
    write_project(tmp_path)
    with open_selection(tmp_path) as selection:
        run_trials(selection, 3)
        refusal = robogate("label", tmp_path / "out", 3, "void")
        assert refusal.exit_code == 2 and "trial 3" in refusal.stderr
        process = robogate("label", tmp_path / "out", 3, "void", "--reason", "wrong object")
        assert process.exit_code == 0 and "act-" not in process.output
    with open_experiment(tmp_path / "out") as experiment:
        source = ExperimentSource(experiment)
        rows = source.list_rows()
        assert len(rows) == 3 and "act-" not in repr([source.get_overview(), rows])
        assert "wrong object" in repr(source.get_detail(3))


def test_page_shows_each_tried_checkpoint_and_its_failures(directory):
    text = (directory / "report.html").read_text()
    for checkpoint in Selection.read(directory).result().checkpoints:
        success = checkpoint.verdict.success
        assert f"<h3>{checkpoint.policy}: {success.good} of {success.trials}</h3>" in text
    assert "act-20k has no failure" in text and "By mode: drop 1" in text


def test_page_of_a_selection_without_trials(robogate, tmp_path):
    write_project(tmp_path)
    open_selection(tmp_path).close()
    robogate("report", tmp_path / "out")
    assert read_page_headline(tmp_path / "out/report.html") == "UNDECIDED"
