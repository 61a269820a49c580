"""Files that release 0.2.0 wrote read and resume as they did under it."""

import json
import lzma
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from robogate_ros import Campaign
from robogate_ros.campaign import reference
from robogate_ros.domain.signals import Signals
from robogate_ros.ros.watch.watcher import Watcher
from tests.fixtures.release_0_2_0 import reader

FIXTURE_DIRECTORY = Path(reader.__file__).parent
RECORD_KINDS = {
    *("opened", "amended", "guided", "simulated", "written_off", "proposed", "finished"),
    *("started", "skipped", "breached", "corrected", "reset", "called_off", "accepted"),
}
SIGNAL_MEASURES = ("peak_force", "peak_torque", "tracking_error", "cycle_time")
UNTIMED_SUCCESSES = {"regression": "1 success lacks", "regression_resumed": "10 successes lack"}


@pytest.fixture
def stored_directory(tmp_path):
    return shutil.copytree(FIXTURE_DIRECTORY / "stored", tmp_path / "stored")


def load_expected(name):
    return json.loads((FIXTURE_DIRECTORY / "expected" / f"{name}.json").read_text())


def load_expected_campaign(name):
    """Return what 0.2.0 gave, changed where its verdict lacked evidence or did not say so."""
    expected = load_expected(name)
    verdict = expected["verdict"]
    if verdict["evidence"] == "hardware":
        verdict["summary"] += " No file identifies the policy (`policy.files`), only its name."
    if subject := UNTIMED_SUCCESSES.get(name):
        verdict["summary"] = (
            f"For baseline_cycle_time, {subject} a cycle time: record each success with "
            f"measures={{'cycle_time': SECONDS}}. {verdict['summary']}"
        )
    if name.startswith("violated"):  # Five successes have no peak force, so they are unknown.
        success, _, hard_limits = verdict["criteria"]
        for criterion in (success, hard_limits):
            criterion |= {"good": criterion["good"] - 5, "unknown": 5}
        estimate, lower = (None, 0.0) if name == "violated" else (0.9, 0.27112017)
        success |= {"estimate": estimate, "lower": lower}
        verdict["counts"]["void"] = 5
    return expected


def assert_matches(actual, expected, path="$"):
    """Compare JSON data. `actual` may have further keys, and floats may differ by rounding."""
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys(), path
        for key, value in expected.items():
            assert_matches(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, value in enumerate(expected):
            assert_matches(actual[index], value, f"{path}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-6, abs=1e-12), path
    else:
        assert actual == expected, path


def query_store(directory, query):
    with closing(sqlite3.connect(directory / "campaign.db")) as connection:
        return connection.execute(query).fetchall()


def test_fixtures_contain_every_record_kind(stored_directory):
    directories = [stored_directory / name for name in reader.CAMPAIGN_NAMES]
    kinds = {kind for path in directories for (kind,) in query_store(path, "SELECT kind FROM log")}
    assert kinds == RECORD_KINDS


@pytest.mark.parametrize("name", reader.CAMPAIGN_NAMES)
def test_campaign_reads_the_same_and_is_not_modified(stored_directory, name):
    assert_matches(reader.read_campaign(stored_directory / name), load_expected_campaign(name))
    copy, original = stored_directory / name, FIXTURE_DIRECTORY / "stored" / name
    assert (copy / "campaign.db").read_bytes() == (original / "campaign.db").read_bytes()


@pytest.mark.parametrize("name", reader.CAMPAIGN_NAMES)
def test_campaign_resumes_with_the_same_trials_and_verdict(stored_directory, name):
    actual = reader.resume_campaign(stored_directory / name)
    assert_matches(actual, load_expected_campaign(f"{name}_resumed"))


def test_assessments_keep_every_stored_field(stored_directory):
    directory = stored_directory / "certified"
    query = "SELECT trial, attachment.data FROM log JOIN attachment USING (seq)"
    campaign, rows = Campaign.read(directory), query_store(directory, query)
    assert len(rows) == len(campaign.trials)
    for trial_id, text in rows:
        assert_matches(reader.to_json_data(campaign.assessment(trial_id)), json.loads(text))


def test_comparison_reads_and_resumes_the_same(stored_directory):
    directory = stored_directory / "comparison"
    assert_matches(reader.read_comparison(directory), load_expected("comparison"))
    assert_matches(reader.resume_comparison(directory), load_expected("comparison_resumed"))


def test_reference_file_is_used_without_training(stored_directory, monkeypatch):
    monkeypatch.setattr(reference, "fit_nominal_model", lambda *_: pytest.fail("trained again"))
    actual = reader.read_reference(stored_directory / "certified")
    assert_matches(actual, load_expected("reference"))


def test_stored_episodes_train_the_same_reference(stored_directory):
    (stored_directory / "certified/reference.json").unlink()
    actual = reader.read_reference(stored_directory / "certified")
    assert_matches(actual, load_expected("reference"))


def test_recordings_give_the_same_outcomes_and_signal_measures(stored_directory):
    actual, expected = (
        reader.read_recordings(stored_directory / "certified"),
        load_expected("recordings"),
    )
    for actual_trial, expected_trial in zip(actual, expected, strict=True):
        measures = expected_trial["measures"]
        assert measures.keys() <= actual_trial["measures"].keys()
        # The others are estimates, which depend on the version of the scoring rules.
        expected_trial["measures"] = {name: measures[name] for name in SIGNAL_MEASURES}
    assert_matches(actual, expected)


def test_risk_model_of_format_2_predicts_the_same(stored_directory):
    path = stored_directory / "risk_model.json"
    path.write_bytes(lzma.decompress(path.with_suffix(".json.xz").read_bytes()))
    assert json.loads(path.read_text())["format"] == "robogate risk model 2"
    assert_matches(reader.read_risk_model(path), load_expected("risk_model"))


def test_watcher_resumes_from_its_stored_state(stored_directory):
    directory = stored_directory / "certified"
    expected = json.loads((directory / "watch/state.json").read_text())
    with closing(Watcher(directory)) as watcher:
        watcher.feed(Signals())
        assert watcher.go and watcher.state.cycles > 0
        assert_matches(watcher.state.model_dump(), expected)


def test_stored_withdrawals_block_go_until_each_watcher_clears_its_own(stored_directory):
    directory = stored_directory / "withdrawn"
    for output_directory, reason in (
        (None, "emergency stop"),
        (stored_directory / "cell_2", "protective stop"),
    ):
        verdict = Campaign.read(directory).verdict()
        assert verdict.decision == "NO_GO" and reason in verdict.withdrawn
        with closing(Watcher(directory, output_directory)) as watcher:
            watcher.feed(Signals())
            assert not watcher.go
            assert reason in watcher.clear()
    assert Campaign.read(directory).verdict().decision == "GO"
