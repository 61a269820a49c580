"""The user's own task, from a spec file and bags through to the commands' output."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest

from examples import custom_task
from robogate_ros import Campaign, Spec
from robogate_ros.campaign.reference import reference_for
from robogate_ros.domain.errors import Refused
from robogate_ros.offline.critical_frames import detect_critical_frames
from robogate_ros.offline.signals.layout_inference import infer_layout
from robogate_ros.recordings.decoding import layouts
from robogate_ros.recordings.demonstrations.dataset import ReadOptions
from robogate_ros.recordings.demonstrations.formats import read_dataset
from tests.recordings.driver_messages import DriverMessageLog
from tests.scoring.simulated_trial import simulate_trial

SPEC_TEXT = """
task: {name: tending, stages: [fetch, load], failure_modes: [not_seated]}
conditions: {mass: {range: [0.1, 1.0]}}
explore: {trials: 0}
gate: {success_rate: 0.3, failure_rates: {not_seated: 0.05}}
"""
MARKS = (0.5, "fetch"), (2.0, "load"), (3.8, "")


@pytest.fixture(scope="module")
def marked_bags(tmp_path_factory):
    trial, directory = simulate_trial(), tmp_path_factory.mktemp("bags")
    log = DriverMessageLog(trial.profile).add_signals(trial.signals)
    for t, name in MARKS:
        log.add_message(1000 * t, trial.profile.topics.marks, layouts.STRING, data=name)
    log.write_bag(directory / "take_0")
    for number in range(1, 5):
        shutil.copytree(directory / "take_0", directory / f"take_{number}")
    return directory


@pytest.fixture
def spec_path(tmp_path):
    (tmp_path / "spec.yaml").write_text(SPEC_TEXT)
    return tmp_path / "spec.yaml"


def test_score_applies_the_limit_of_a_stage_that_a_bag_marks(robogate, marked_bags, spec_path):
    spec_path.write_text(SPEC_TEXT + "limits: {phases: {load: {z: 3}}}")
    result = robogate("score", marked_bags / "take_0", "--spec", spec_path, "--json")
    (row,) = json.loads(result.stdout)["trials"]
    assert row["assessment"]["needs_label"]
    assert row["assessment"]["breaches"][0]["text"].startswith("load z force")


def test_marked_bags_are_demonstrations_of_each_stage(marked_bags, spec_path):
    spec_path.write_text(SPEC_TEXT + f"monitor: {{demonstrations: {marked_bags}}}")
    with Campaign.open(None, Spec.load(spec_path)) as campaign:
        assert reference_for(campaign).paths.keys() == {"fetch", "load"}


def test_marked_stages_are_the_critical_frames_of_a_dataset(marked_bags):
    dataset = read_dataset(marked_bags / "take_0", ReadOptions(profile=simulate_trial().profile))
    (mask,) = detect_critical_frames(dataset, infer_layout(dataset, {}))
    critical_times = dataset.episodes[0].t[mask]
    assert critical_times[[0, -1]] == pytest.approx([MARKS[0][0], MARKS[-1][0]], abs=0.06)


def test_own_failure_mode_reaches_the_criteria_risk_model_report_and_export(
    robogate, spec_path, tmp_path
):
    directory = tmp_path / "campaign"
    with Campaign.open(directory, Spec.load(spec_path), seed=0) as campaign:
        while not campaign.finished:
            trial = campaign.propose()
            is_seated = trial.conditions["mass"] < 0.7
            campaign.record(trial.id, is_seated, None if is_seated else "not_seated")
        assert campaign.verdict().decision == "NO_GO"
        assert "not_seated" in campaign.verdict().summary.replace(" ", "_")
        assert set(campaign.risk_model().failure_modes) == {None, "not_seated"}
    rows = csv.DictReader(io.StringIO(robogate("export", directory).stdout))
    assert {row["failure_mode"] for row in rows} == {"", "not_seated"}
    robogate("report", directory)
    assert "not seated" in (directory / "report.html").read_text()


def test_python_task_scores_a_bag_and_is_frozen_by_its_content(robogate, marked_bags, tmp_path):
    source_path, spec_path = tmp_path / "cup_task.py", tmp_path / "spec.yaml"
    source_path.write_text(Path(custom_task.__file__).read_text())
    spec_path.write_text("task: cup_task.py:ServeCupTask\nconditions: {mass: {range: [0.1, 1]}}")
    result = robogate("score", marked_bags / "take_0", "--spec", spec_path, "--json")
    assert "slosh_margin" in json.loads(result.stdout)["trials"][0]["assessment"]["measures"]
    Campaign.open(tmp_path / "campaign", Spec.load(spec_path)).close()
    source_path.write_text(source_path.read_text().replace("=15.0", "=45.0"))
    with pytest.raises(Refused, match="task"):
        Campaign.open(tmp_path / "campaign", Spec.load(spec_path))
