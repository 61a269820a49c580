"""`robogate score`, on simulated trials and on public bags."""

import json
from dataclasses import replace

import numpy as np
import pytest
from mcap.reader import make_reader

from robogate_ros import Campaign, Spec
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import Signals
from robogate_ros.recordings.archive import save_recording
from robogate_ros.recordings.bags.bag import open_bag
from robogate_ros.recordings.decoding import layouts
from robogate_ros.recordings.decoding.assembler import SignalAssembler
from robogate_ros.recordings.decoding.wire import BatchDecoder
from robogate_ros.recordings.file_names import format_trial_name
from robogate_ros.scoring.scorer import score_trial
from sim_bridge.cell import Cell
from sim_bridge.expert import ScriptedExpert
from tests.recordings.driver_messages import DriverMessageLog, get_message_typestore

PROFILE = load_profile("ur5e")
NOMINAL_CONDITIONS = {"mass": 0.5, "friction": 0.8, "size": 0.04, "grip_force": 20}
SLIPPERY_CONDITIONS = NOMINAL_CONDITIONS | {"mass": 1.0, "friction": 0.1}
SPEC_TEXT = """
conditions: {mass: {range: [0.1, 2]}, friction: {range: [0.05, 1]}, size: 0.04, grip_force: 20}
explore: {trials: 0}
"""


@pytest.fixture(scope="module")
def cycles():
    """Three consecutive cycles, each as (the trial alone, the trial with rest and return)."""
    results = []
    with Cell(PROFILE) as cell:
        for conditions in (NOMINAL_CONDITIONS, SLIPPERY_CONDITIONS, NOMINAL_CONDITIONS):
            rest_signals = cell.advance(0.5)
            cell.begin(conditions, 0, ScriptedExpert())
            chunks = []
            while not cell.finished:
                chunks.append(cell.advance(0.1))
            cell.finish()
            trial = Signals.concatenate(chunks)
            while not cell.at_home:
                chunks.append(cell.advance(0.1))
            results.append((trial, Signals.concatenate([rest_signals, *chunks, cell.advance(1.0)])))
    return results


@pytest.fixture
def spec_path(tmp_path):
    (tmp_path / "spec.yaml").write_text(SPEC_TEXT)
    return tmp_path / "spec.yaml"


def run_score(robogate, *arguments):
    result = robogate("score", *arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_bag_gives_the_scores_of_the_same_messages(robogate, cycles, spec_path, tmp_path, storage):
    message_log = DriverMessageLog(PROFILE, "ros1" if storage == "ros1" else "jazzy").add_signals(
        cycles[0][0]
    )
    expected = score_trial(
        Spec.load(spec_path),
        PROFILE,
        NOMINAL_CONDITIONS,
        message_log.assemble_signals(range(0, 9000, 500)),
    )
    bag = message_log.write_bag(tmp_path / "trial.bag", storage)
    arguments = "--spec", spec_path, "--set", "mass=0.5", "--set", "friction=0.8"
    (trial,) = run_score(robogate, bag, *arguments)["trials"]
    assert trial["assessment"]["outcome"] == expected.outcome == "success"
    assert {"load_margin", "tracking_error"} <= set(expected.measures)
    assert trial["assessment"]["measures"] == pytest.approx(expected.measures, rel=1e-9)


def test_goal_follows_the_conditions_that_are_set(robogate, cycles, spec_path, tmp_path):
    bag = DriverMessageLog(PROFILE).add_signals(cycles[0][0]).write_bag(tmp_path / "bag")
    spec_path.write_text(
        "conditions: {goal_y: {range: [-0.3, 0.3]}}\nmonitor: {goal: [0.467, goal_y, 0.02]}"
    )
    results = [
        run_score(robogate, bag, "--spec", spec_path, f"--set=goal_y={y}") for y in (0.18, -0.18)
    ]
    modes = [result["trials"][0]["assessment"]["failure_mode"] for result in results]
    assert modes == [None, "misalignment"]


def test_long_bag_is_segmented_into_cycles(robogate, cycles, tmp_path):
    signals = Signals.concatenate([cycle for _, cycle in cycles])
    bag = (
        DriverMessageLog(PROFILE)
        .add_signals(replace(signals, events=()))
        .write_bag(tmp_path / "shift")
    )
    outcomes = [trial["assessment"]["outcome"] for trial in run_score(robogate, bag)["trials"]]
    assert outcomes == ["success", "failure", "success"]
    assert "2 success, 1 failure, 0 void" in robogate("score", bag).stdout
    assert len(run_score(robogate, bag, "--cut", "whole")["trials"]) == 1


def test_partial_first_cycle_is_reported_as_unscored(robogate, cycles, tmp_path):
    signals = Signals.concatenate([cycle for _, cycle in cycles[:2]]).between(1.0, 99)
    result = run_score(
        robogate, DriverMessageLog(PROFILE).add_signals(signals).write_bag(tmp_path / "shift")
    )
    (trial,) = result["trials"]
    assert trial["assessment"]["outcome"] == "failure"
    assert result["left_out_until"] == pytest.approx(trial["start"], abs=0.05)


def test_every_second_is_in_a_trial_or_reported_with_the_faults_of_doctor(
    robogate, cycles, tmp_path
):
    signals = Signals.concatenate([cycle for _, cycle in cycles])
    gap_start, gap_end = cycles[1][1].joints.t[[0, -1]]
    signals = Signals.concatenate([signals.between(0, gap_start), signals.between(gap_end, 99)])
    bag = DriverMessageLog(PROFILE).add_signals(signals).write_bag(tmp_path / "shift")
    result = run_score(robogate, bag)
    spans = sorted((row["start"], row["end"]) for row in result["trials"] + result["unscored"])
    boundaries = np.array([0, *np.ravel(spans), np.ptp(signals.joints.t)]).reshape(-1, 2)
    assert np.ptp(boundaries, axis=1).max() < 0.011  # one sample period
    (gap,) = (row for row in result["unscored"] if row["reason"] == "gap")
    assert gap["end"] - gap["start"] == pytest.approx(gap_end - gap_start, abs=0.02)
    findings = json.loads(robogate("doctor", "--bag", bag, "--json").stdout)["findings"]
    assert result["findings"] == [finding for finding in findings if finding["level"] != "ok"]
    assert result["faults"] == 2
    text = " ".join(robogate("score", bag).stdout.split())
    assert f"may be missing: {gap['start']:.1f} to {gap['end']:.1f} s" in text
    assert "longest gap" in text


def test_work_after_a_timeout_and_a_wrench_without_joints_are_unscored(
    robogate, spec_path, tmp_path
):
    message_log = DriverMessageLog(PROFILE)
    for time_ms in range(0, 20_000, 100):
        message_log.add_wrench(time_ms, np.full(6, time_ms * 1e-6))
        if time_ms < 15_000:
            message_log.add_joint_state(time_ms, PROFILE.home + max(time_ms - 1000, 0) / 10_000)
    spec_path.write_text(SPEC_TEXT + "monitor: {timeout: 3}")
    bag = message_log.write_bag(tmp_path / "bag")
    result = run_score(robogate, bag, "--spec", spec_path, "--cut", "cycles")
    actual = [(row["reason"], round(row["end"])) for row in result["unscored"]]
    assert actual == [("rest", 1), ("motion", 15), ("gap", 20)]


def test_campaign_is_rescored_and_left_unchanged(robogate, cycles, spec_path, tmp_path):
    directory = tmp_path / "campaign"
    with Campaign.open(directory, Spec.load(spec_path), seed=0) as campaign:
        for signals, _ in cycles:
            trial, message_log = campaign.propose(), DriverMessageLog(PROFILE).add_signals(signals)
            expected = score_trial(
                campaign.spec, PROFILE, trial.conditions, message_log.assemble_signals()
            )
            campaign.record(trial.id, success=True, assessment=expected)
            if trial.id < 3:
                save_recording(
                    directory / "recordings",
                    format_trial_name(trial.id),
                    message_log.build_batches(),
                    10**8,
                )
    stored_trials = Campaign.read(directory).trials
    result = run_score(robogate, directory)
    assert (result["changed"], result["unrecorded"]) == ([], 1)
    assert result["trials"][0]["assessment"]["measures"] == pytest.approx(stored_trials[0].measures)
    spec_path.write_text(SPEC_TEXT + "monitor: {timeout: 1}")
    assert 1 in run_score(robogate, directory, "--spec", spec_path)["changed"]
    assert "1 have no recording" in robogate("score", directory).stdout
    assert Campaign.read(directory).trials == stored_trials


def test_success_with_a_limit_violation_is_counted_separately(
    robogate, cycles, spec_path, tmp_path
):
    bag = DriverMessageLog(PROFILE).add_signals(cycles[0][0]).write_bag(tmp_path / "bag")
    spec_path.write_text(SPEC_TEXT + "limits: {force: 3}")
    assert "1 broke a hard limit" in robogate("score", bag, "--spec", spec_path).stdout


@pytest.fixture(scope="module")
def drifting_bag(tmp_path_factory):
    """An hour at rest with 0.01 N/s of drift and sensor noise, and then a push of 35 N."""
    message_log, rng = DriverMessageLog(PROFILE), np.random.default_rng(0)
    for t in np.arange(0, 3602, 0.5):
        wrench = rng.normal(0, 1, 6) * [0.3, 0.3, 0.3, 0.015, 0.015, 0.015]
        wrench[2] += 0.01 * t + 35 * (t == 3601)
        message_log.add_joint_state(1000 * t, PROFILE.home)
        message_log.add_wrench(1000 * t, wrench)
    return message_log.write_bag(tmp_path_factory.mktemp("bags") / "idle")


@pytest.mark.parametrize("mode", ["auto", "cycles"])
def test_sensor_drift_is_no_violation_and_a_push_is(robogate, drifting_bag, spec_path, mode):
    spec_path.write_text(SPEC_TEXT + "limits: {force: 30}")
    result = run_score(robogate, drifting_bag, "--spec", spec_path, "--cut", mode)
    assert not result["trials"]
    assert [(alarm["t"], alarm["name"]) for alarm in result["between_cycles"]] == [(3601, "force")]


def test_gap_in_a_bag_voids_the_trial(robogate, cycles, tmp_path):
    trial = cycles[0][0]
    signals_with_gap = Signals.concatenate([trial.between(0, 2.5), trial.between(3, 99)])
    (trial,) = run_score(
        robogate,
        DriverMessageLog(PROFILE).add_signals(signals_with_gap).write_bag(tmp_path / "bag"),
    )["trials"]
    assert trial["assessment"]["outcome"] == "void"


def test_bag_without_joint_states_is_refused_with_the_fix(robogate, spec_path, tmp_path):
    bag = (
        DriverMessageLog(load_profile("ur5e", namespace="left"))
        .add_idle_period(0, 50)
        .write_bag(tmp_path / "bag")
    )
    result = robogate("score", bag, "--spec", spec_path)
    assert result.exit_code == 2
    assert "namespace: /left" in result.stderr
    assert robogate("score", bag, "--set", "mas=1").exit_code == 2
    assert robogate("score", bag, "--set", "mass=heavy").exit_code == 2
    assert "above 0" in robogate("score", bag, "--set", "mass=nan").stderr


def test_public_panda_bag_decodes_as_with_rosbags(robogate, public_data_directory):
    path = public_data_directory / "robot_bags/panda_exciting_trajectory.db3"
    panda = load_profile("panda", {"joints": "/joint_states"})
    with open_bag(path) as bag:
        signals = Signals.concatenate(
            [*map(SignalAssembler(panda).assemble_signals, bag.read_batches(bag.topic_types))]
        )
        payloads = [p for step in bag.read_batches(["/joint_states"]) for p in step[0].payloads]
    messages = [
        get_message_typestore("jazzy").deserialize_cdr(payload, layouts.JOINT_STATE)
        for payload in payloads
    ]
    expected = [[m.position[m.name.index(f"fer_joint{n}")] for n in range(1, 8)] for m in messages]
    np.testing.assert_array_equal(signals.joints.values, expected)
    assert not signals.events
    result = run_score(robogate, path)
    assert result["robot"] == "panda"
    assert result["trials"][0]["assessment"]["needs_label"]  # it has no gripper and no wrench


def test_public_ur_trajectory_decodes_as_with_rosbags(public_data_directory):
    with open_bag(public_data_directory / "robot_bags/ur10_validation_trajectory") as bag:
        ((batch,),) = bag.read_batches(bag.topic_types)
        assert "absent" in bag.data_losses[0]
    (block,), _ = BatchDecoder(layouts.LAYOUT_PARSERS[layouts.TRAJECTORY]).decode_blocks(
        batch.payloads
    )
    points = (
        get_message_typestore("jazzy").deserialize_cdr(batch.payloads[0], layouts.TRAJECTORY).points
    )
    assert block.read_field("positions")[0].tolist() == [
        value for point in points for value in point.positions
    ]


@pytest.mark.parametrize(
    "name", ["empty_bag", "mcap/talker", "mcap/wbag", "mcap/reindex_test_bags/multiple_files"]
)
def test_rosbag2_fixtures_are_read_completely(robogate, public_data_directory, name):
    path = public_data_directory / "rosbag2_fixtures" / name
    with open_bag(path) as bag:
        count = sum(
            len(batch.payloads) for step in bag.read_batches(bag.topic_types) for batch in step
        )
        assert not bag.data_losses
    expected = 0
    for file in path.glob("*.mcap"):
        with file.open("rb") as stream:
            expected += sum(1 for _ in make_reader(stream).iter_messages())
    assert count == expected
    assert "no joint states" in robogate("score", path).stderr
