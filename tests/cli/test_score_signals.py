"""`robogate score` and `doctor --bag`, with a spec that names the cell's own signals."""

import json

import numpy as np
import pytest

from robogate_ros import Campaign, Spec
from robogate_ros.domain.robot import load_profile
from robogate_ros.monitoring.bag_scoring import score_bag
from robogate_ros.recordings.archive import save_recording
from robogate_ros.recordings.bags.bag import open_bag
from robogate_ros.recordings.file_names import format_trial_name
from tests.recordings.signal_messages import EPICK_STATUS, SignalMessageLog

PROFILE = load_profile("ur5e", gripper={"kind": "none"})
CYCLE_MS = 3000  # busy from 500 to 2000 ms
SPEC_TEXT = """
robot: cell.yaml
task: {name: tending, stages: [load], failure_modes: [not_seated]}
conditions: {mass: {range: [0.1, 1]}}
"""
CYCLE = "cycle: {topic: /busy}\n"
DETECTOR = "success_detector: {topic: /seated, timeout: 0.5}\n"
DETECTOR_SOURCE = """
class BrightnessDetector:
    def detect_outcome(self, episode):
        return bool(episode.images["/camera"][-1].mean() > 100)
"""


@pytest.fixture
def write_spec(tmp_path):
    def write_files(text, gripper="none"):
        (tmp_path / "cell.yaml").write_text(f"extends: ur5e\ngripper: {gripper}")
        (tmp_path / "spec.yaml").write_text(SPEC_TEXT + text)
        return tmp_path / "spec.yaml"

    return write_files


def write_bag(path, successes, is_stuck=False):
    """The arm moves while busy. The part is seated, and the image bright, for a second after."""
    log, rng = SignalMessageLog(PROFILE), np.random.default_rng(0)
    for time_ms in range(0, CYCLE_MS * len(successes), 20):
        index, phase_ms = divmod(time_ms, CYCLE_MS)
        stroke = np.sin(np.pi * np.clip((phase_ms - 500) / 1500, 0, 1)) ** 2
        log.add_joint_state(time_ms, PROFILE.home + 0.3 * stroke + rng.normal(0, 1e-5, 6))
        log.add_wrench(time_ms, rng.normal(0, [0.2] * 3 + [0.01] * 3))
        if time_ms % 100 == 0:
            is_seated = is_stuck or (successes[index] and 1500 <= phase_ms < 2600)
            log.add_levels("/busy", {time_ms: 500 <= phase_ms < 2000})
            log.add_levels("/seated", {time_ms: is_seated})
            log.add_message(time_ms, "/object_detection_status", EPICK_STATUS, status=3)
            add_image(log, time_ms, 200 * is_seated)
    return log.write_bag(path)


def add_image(log, time_ms, brightness):
    fields = {"height": 2, "width": 2, "encoding": "mono8", "step": 2}
    log.add_message(time_ms, "/camera", "sensor_msgs/msg/Image", **fields)
    received_ns, topic, type_name, payload = log.messages.pop()
    pixels = (4).to_bytes(4, "little") + bytes([brightness] * 4)
    log.messages.append((received_ns, topic, type_name, payload[:-4] + pixels))


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("bags") / "shift", [True, False, True])


def score_outcomes(robogate, bag, spec_path):
    result = robogate("score", bag, "--spec", spec_path, "--json")
    assert result.exit_code == 0, result.output
    assessments = [trial["assessment"] for trial in json.loads(result.stdout)["trials"]]
    return [(row["failure_mode"] or row["outcome"], row["needs_label"]) for row in assessments]


def list_problems(robogate, bag, spec_path):
    findings = json.loads(robogate("doctor", spec_path, "--bag", bag, "--json").stdout)["findings"]
    return " | ".join(
        f"{row['level']}: {row['text']}: {row['fix']}"
        for row in findings
        if row["level"] != "ok" and row["check"] != "rates"
    )


@pytest.mark.parametrize("cycle", [CYCLE, ""], ids=["busy signal", "motion"])
def test_topic_detector_decides_each_cycle(robogate, bag, write_spec, cycle):
    expected = [("success", False), ("not_seated", False), ("success", False)]
    assert score_outcomes(robogate, bag, write_spec(cycle + DETECTOR)) == expected


def test_single_cycle_is_decided_at_its_end_and_not_after_the_reset(robogate, write_spec, tmp_path):
    bag = write_bag(tmp_path / "bag", [True])
    assert score_outcomes(robogate, bag, write_spec(DETECTOR)) == [("success", False)]


def test_python_detector_sees_the_images_of_each_cycle(robogate, bag, write_spec, tmp_path):
    (tmp_path / "detector.py").write_text(DETECTOR_SOURCE)
    detector = "success_detector: {object: detector.py:BrightnessDetector}\n"
    spec_path = write_spec(CYCLE + detector + "recording: {topics: [camera]}")
    outcomes = [outcome for outcome, _ in score_outcomes(robogate, bag, spec_path)]
    assert outcomes == ["success", "not_seated", "success"]


def test_stuck_detector_gives_unknown_outcomes_and_a_finding(robogate, write_spec, tmp_path):
    bag, spec_path = (
        write_bag(tmp_path / "bag", [True], is_stuck=True),
        write_spec(CYCLE + DETECTOR),
    )
    assert score_outcomes(robogate, bag, spec_path) == [("unknown", True)]
    text = " ".join(robogate("score", bag, "--spec", spec_path).stdout.split())
    assert "0 success, 0 failure, 0 void, 1 unknown" in text
    assert "/seated is true throughout" in text


def test_bag_without_the_cycle_topic_is_refused_with_the_fix(robogate, bag, write_spec):
    result = robogate("score", bag, "--spec", write_spec("cycle: {topic: /cell/busy}"))
    assert (result.exit_code, "perhaps to /busy" in " ".join(result.stderr.split())) == (2, True)


@pytest.mark.parametrize(
    ("text", "gripper", "expected"),
    [
        ("cycle: {topic: /running}", "none", "fault: no cycle on /running"),
        ("success_detector: {topic: /seatd}", "none", "fault: no success_detector on /seatd"),
        ("success_detector: {object: absent.py:Detector}", "none", "absent.py"),
        ("recording: {topics: [/wrist]}", "none", "warning: nothing on /wrist"),
        ("", "ur_digital_vacuum", "fault: no grasp_signal on /io_and_status_controller/io_states"),
        ("", "{kind: vacuum}", "warning: the profile has no grasp_signal"),
        (
            "",
            "{extends: robotiq_epick, grasp_signal: {field: state}}",
            "fault: grasp_signal cannot be read",
        ),
    ],
)
def test_doctor_reports_a_signal_that_is_absent_or_unreadable(
    robogate, bag, write_spec, text, gripper, expected
):
    assert expected in list_problems(robogate, bag, write_spec(text, gripper))


def test_doctor_accepts_sound_signals(robogate, bag, write_spec):
    spec_path = write_spec(CYCLE + DETECTOR + "recording: {topics: [/camera]}", "robotiq_epick")
    problems = list_problems(robogate, bag, spec_path)
    assert not any(word in problems for word in ("fault", "/busy", "/seated", "/camera", "grasp"))


def test_detector_failure_of_an_arm_in_motion_is_rescored_unchanged(robogate, write_spec, tmp_path):
    log, spec = SignalMessageLog(PROFILE), Spec.load(write_spec(DETECTOR))
    for time_ms in range(0, 1000, 20):
        log.add_joint_state(time_ms, PROFILE.home + time_ms / 5000)
    log.add_levels("/seated", dict.fromkeys(range(0, 1500, 100), False))
    directory = tmp_path / "campaign"
    with Campaign.open(directory, spec, seed=0) as campaign:
        trial = campaign.propose()
        name = format_trial_name(trial.id)
        save_recording(directory / "recordings", name, log.build_batches(), 10**8)
        with open_bag(directory / "recordings" / f"{name}.mcap") as recording:
            scores = score_bag(recording, spec, PROFILE, trial.conditions, mode="whole")
        campaign.record(trial.id, assessment=scores.trials[0].assessment)
        assert campaign.trial(trial.id).failure_mode == "not_seated"
    assert json.loads(robogate("score", directory, "--json").stdout)["changed"] == []
    spec_path = write_spec("success_detector: {topic: /seated, invert: true}")
    result = robogate("score", directory, "--spec", spec_path, "--json")
    assert json.loads(result.stdout)["changed"] == [trial.id]
