"""Preflight checks of the wrench: liveness, frame, noise, bias and calibration."""

from collections.abc import Iterator

import numpy as np

from robogate_ros.domain.units import GRAVITY, format_grams, format_millimetres
from robogate_ros.recordings.preflight.calibration import MAX_REST_MOTION_RAD
from robogate_ros.recordings.preflight.findings import PreflightFinding
from robogate_ros.recordings.preflight.statistics import SMALL_SAMPLE_COUNT, PreflightStatistics
from robogate_ros.recordings.preflight.wrench_convention import (
    CURRENT_LABEL,
    OLDER_LABEL,
    check_convention,
    has_conventions,
)

BIAS_WARNING_N = 10.0
MIN_LATERAL_FORCE_N = 8.0  # well above a sensor's drift
MIN_PUSH_SAMPLE_COUNT = 3
MAX_LEVER_ARM_M = 0.1  # further than a fingertip or a held object reaches


def check_wrench(statistics: PreflightStatistics) -> Iterator[PreflightFinding]:
    """Yield the findings on the wrench in `statistics`, if it has both a wrench and joints."""
    profile = statistics.profile
    topic, sensor = profile.topics.wrench, profile.wrench
    messages, samples = statistics.topics[topic or ""], statistics.streams["wrench"]
    if not messages.count or not statistics.streams["joints"].count:
        return
    if sensor.zero_is_missing and samples.count < 0.9 * messages.count:
        missing_fraction = 1 - samples.count / messages.count
        text = f"{missing_fraction:.0%} of the wrenches are exactly zero, so missing"
        fix = "move the arm away from its singularity, for example by bending the elbow"
        yield PreflightFinding("warning" if samples.count > 1 else "fault", "wrench", text, fix)
    if samples.is_constant:
        text = f"every reading on {topic} is identical, so no sensor is connected"
        fix = "connect the sensor, and turn mock hardware off"
        yield PreflightFinding("fault", "wrench", text, fix)
        return
    frame_aliases = {
        sensor.frame.replace(profile.joint_prefix, prefix, 1) for prefix in profile.other_prefixes
    }
    # A UR's labels tell the convention, and franka_ros names the stiffness frame differently.
    known_suffixes = (CURRENT_LABEL, OLDER_LABEL) if has_conventions(profile) else ()
    unexpected = {
        frame_id
        for frame_id in messages.frame_ids - frame_aliases - {sensor.frame, ""}
        if not frame_id.endswith(("_K",) if profile.family == "franka" else known_suffixes)
    }
    yield from check_convention(profile, messages.frame_ids)
    if sensor.frame and unexpected:
        frame_ids = ", ".join(sorted(unexpected))
        text = f"{topic} is labelled {frame_ids}, where the profile has {sensor.frame}"
        fix = "set wrench.frame, with xyz, rpy and axes for the frame of the published values"
        yield PreflightFinding("warning", "wrench", text, fix)
    initial = statistics.initial_signals
    if len(initial.wrench) > SMALL_SAMPLE_COUNT and len(initial.joints):
        yield from _check_noise_and_bias(statistics)
    yield from _check_lever_arm(statistics)
    if not sensor.calibrated:
        text = "the wrench's sign, bias and payload have not been measured on this cell"
        fix = "run `robogate doctor SPEC --weigh KG`"
        yield PreflightFinding("warning", "calibration", text, fix)


def _check_lever_arm(statistics: PreflightStatistics) -> Iterator[PreflightFinding]:
    """Locate the lateral forces along the tool's z axis, from torque = (0, 0, z) x force."""
    fx, fy, _, tx, ty, _ = statistics.compute_loads().tool_wrenches.T
    squared_forces = fx**2 + fy**2
    is_pushed = squared_forces > MIN_LATERAL_FORCE_N**2
    if is_pushed.sum() < MIN_PUSH_SAMPLE_COUNT:
        return
    lever_arms = (fx * ty - fy * tx)[is_pushed] / squared_forces[is_pushed]
    if abs(lever_arm := float(np.median(lever_arms))) > MAX_LEVER_ARM_M:
        text = (
            f"the torques put the lateral forces {format_millimetres(abs(lever_arm))} "
            f"{'beyond' if lever_arm > 0 else 'behind'} the tool point"
        )
        key = "convention" if has_conventions(statistics.profile) else "xyz"
        fix = f"if they acted at the tool point, correct wrench.{key}, or run `doctor --weigh`"
        yield PreflightFinding("warning", "wrench", text, fix)


def _check_noise_and_bias(statistics: PreflightStatistics) -> Iterator[PreflightFinding]:
    profile, initial = statistics.assembler.geometry.profile, statistics.initial_signals
    positions, wrenches = initial.joints.values, initial.wrench.values
    is_at_rest = np.ptp(positions, axis=0).max() < MAX_REST_MOTION_RAD
    forces = wrenches[:, :3]
    # While the arm moves, differencing consecutive samples separates the noise from the load.
    force_std = forces.std(axis=0) if is_at_rest else np.diff(forces, axis=0).std(axis=0) / 2**0.5
    noise = float(force_std.max())
    min_mass = format_grams(3 * noise / GRAVITY)
    text = f"force noise {noise:.2f} N, so loads under about {min_mass} cannot be weighed"
    if noise > 3 * profile.wrench.noise[0]:
        fix = "look for vibration or a loose tool; if it is normal here, raise wrench.noise"
        yield PreflightFinding("warning", "noise", text, fix)
    else:
        yield PreflightFinding("ok", "noise", text)
    if not is_at_rest:
        return
    pose = profile.chain.tool_poses(positions.mean(axis=0))
    wrench = profile.transform_wrench_to_tool(wrenches.mean(axis=0), pose) - profile.bias_at_tool
    bias = float(np.linalg.norm((wrench - profile.compute_unloaded_wrench(pose))[:3]))
    text = f"force bias {bias:.1f} N at rest"
    if bias > BIAS_WARNING_N:
        fix = "empty the gripper, check the controller's payload setting, and zero the sensor"
        yield PreflightFinding("warning", "bias", text, fix)
    else:
        yield PreflightFinding("ok", "bias", f"{text}, which each trial's tare removes")
