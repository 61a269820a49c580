"""Scores the spec's demonstrations as if they were trials, to train the nominal model."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import Profile, load_profile
from robogate_ros.domain.signals import EMPTY_STREAM, Signals, Stream
from robogate_ros.domain.spec import Spec
from robogate_ros.recordings.demonstrations.dataset import Demonstration, ReadOptions
from robogate_ros.recordings.demonstrations.formats import HDF5_SUFFIXES, read_dataset
from robogate_ros.scoring.anomaly.training import MIN_TRAINING_EPISODES
from robogate_ros.scoring.anomaly.training_episode import TrainingEpisode
from robogate_ros.scoring.scorer import score_trial
from robogate_ros.scoring.signals.resampler import STEP_PERIOD_S

MAX_TRAINING_EPISODES = 100


def load_training_episodes(spec: Spec) -> list[TrainingEpisode]:
    """Return the first demonstrations in `spec.monitor.demonstrations` that score as successes.

    Where the scorer cannot judge the outcome, as in the user's own task, it keeps each episode in
    which it finds no failure.

    Raises:
        BadInput: A dataset lacks a field that the task needs, or too few episodes succeed.
    """
    profile = load_profile(spec.robot, spec.topics)
    # The limits and the timeout bind only the policy, and a recording may have no wrench.
    monitor = spec.monitor.model_dump(exclude={"timeout"}, exclude_none=True)
    spec_without_limits = spec.replace(limits={}, monitor=monitor)
    massless_profile = replace(profile, gripper=profile.gripper.model_copy(update={"mass": 0.0}))
    episodes = []
    needs_width = spec.task_section.is_builtin and bool(profile.topics.gripper)
    paths = map(Path, spec.monitor.demonstrations)
    datasets = (_read_demonstrations(path, profile, needs_width) for path in paths)
    for demonstration in chain.from_iterable(datasets):
        # A bag's `force` includes the tool's inertia, and the simulator's `wrench` does not.
        episode_profile = profile if "force" in demonstration.fields else massless_profile
        signals = _convert_to_signals(demonstration, episode_profile)
        assessment = score_trial(spec_without_limits, episode_profile, {}, signals)
        # Without a goal, a release above the height of the grasp may be the task itself.
        is_raised = assessment.failure_mode == "early_release" and assessment.needs_label
        if (assessment.outcome == "success" or is_raised) and assessment.lesson:
            episodes.append(TrainingEpisode.from_json(assessment.lesson))
        if len(episodes) == MAX_TRAINING_EPISODES:
            break
    if len(episodes) < MIN_TRAINING_EPISODES:
        raise BadInput(
            f"monitor.demonstrations: {len(episodes)} episodes show a success of {spec.task}; "
            f"give at least {MIN_TRAINING_EPISODES}, or omit the key to train on trials"
        )
    return episodes


def _read_demonstrations(path: Path, profile: Profile, needs_width: bool) -> list[Demonstration]:
    options = ReadOptions()
    if path.suffix.lower() not in HDF5_SUFFIXES and not (path / "meta").is_dir():  # ROS bags
        options = ReadOptions("joints", rate=1 / STEP_PERIOD_S, profile=profile)
    dataset = read_dataset(path, options)
    expected_widths = {"joints": profile.chain.dof} | ({"gripper_width": 1} if needs_width else {})
    for field, expected_width in expected_widths.items():
        if (width := dataset.field_widths.get(field, 0)) != expected_width:
            raise BadInput(
                f"monitor.demonstrations: {path} needs a field {field} of {expected_width} "
                f"columns, got {width}; give bags of this {profile.name}, "
                "or a file from `robogate demos`"
            )
    return list(dataset.episodes)


def _convert_to_signals(demonstration: Demonstration, profile: Profile) -> Signals:
    t, fields = demonstration.t.astype(float), demonstration.fields
    gripper, marks = EMPTY_STREAM, demonstration.marks
    if (widths := fields.get("gripper_width")) is not None and profile.topics.gripper:
        is_held = widths < 0.75 * profile.gripper.max_width
        gripper = Stream(t, (is_held if profile.gripper.grasp_signal else widths).astype(float))
    if len(t) < 2:
        return Signals(gripper=gripper)
    # Linear interpolation of a low sample rate would add accelerations that the arm never had.
    upsampled_t = np.arange(t[0], t[-1], STEP_PERIOD_S / 2)
    joints = Stream(upsampled_t, CubicSpline(t, fields["joints"])(upsampled_t))
    base = EMPTY_STREAM
    if "rail_position" in fields:
        base = Stream(upsampled_t, CubicSpline(t, fields["rail_position"])(upsampled_t))
    signals = Signals(joints, gripper=gripper, base=base, events=marks)
    force_in_base = fields.get("force", fields.get("wrench"))
    if force_in_base is None:
        return signals
    poses = profile.chain.tool_poses(fields["joints"])
    force_in_tool = (force_in_base[:, None, :3] @ poses[:, :3, :3])[:, 0]
    wrench_in_tool = np.pad(force_in_tool, ((0, 0), (0, 3)))
    wrench_in_sensor = profile.transform_wrench_to_sensor(
        wrench_in_tool + profile.compute_unloaded_wrench(poses), poses
    )
    return replace(signals, wrench=Stream(t, wrench_in_sensor))
