"""Telling apart the three frames in which releases of UR's driver report the wrench.

Each convention puts the reference point of the torque elsewhere along the tool. Under the right
one, a force on the fingers or on a held object has almost no torque about the tool point.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.robot.sections import WrenchConvention
from robogate_ros.domain.units import GRAVITY, NS_PER_S, format_millimetres
from robogate_ros.recordings.bags.bag import BagReader
from robogate_ros.recordings.decoding import layouts
from robogate_ros.recordings.decoding.samples import decode_values
from robogate_ros.recordings.decoding.wire import BatchDecoder
from robogate_ros.recordings.preflight.calibration import (
    WrenchCalibration,
    WrenchReading,
    calibrate_wrench,
)
from robogate_ros.recordings.preflight.findings import PreflightFinding

CONVENTIONS: tuple[WrenchConvention, ...] = get_args(WrenchConvention)
# Every ROS 2 release with the first label reports at the TCP. Those with the second may not.
CURRENT_LABEL, OLDER_LABEL = "tool0_controller", "tool0"
MIN_TCP_OFFSET_M = 0.04  # Nearer to the flange, the conventions differ by less than a grasp's size.
MAX_LEVER_FRACTION = 0.4  # of the TCP's offset, from the tool point to the centre of a held weight
MAX_TORQUE_RATIO = 0.35  # of the best convention's torque to that of the next
MIN_LOAD_N, MIN_LOADED_SAMPLES, TARE_SAMPLE_COUNT = 5.0, 25, 50
MIN_TORQUE_NM = 0.4  # that the next best convention must show
MAX_INSPECTED_NS = 120 * NS_PER_S  # of a bag
_DECLARATION_FIX = "run `robogate doctor SPEC --weigh KG`, or set wrench.convention in your profile"


def has_conventions(profile: Profile) -> bool:
    """Return whether `profile` reads a UR's own sensor, with a TCP for which they differ."""
    sensor = profile.wrench
    return (
        profile.family == "ur"
        and sensor.compensated
        and sensor.frame.endswith((CURRENT_LABEL, OLDER_LABEL))
        and bool(np.linalg.norm(sensor.xyz) > MIN_TCP_OFFSET_M or any(sensor.rpy))
    )


def set_convention(profile: Profile, convention: WrenchConvention) -> Profile:
    """Return `profile` with `convention` as its `wrench.convention`."""
    return replace(profile, wrench=profile.wrench.model_copy(update={"convention": convention}))


def infer_convention(profile: Profile, wrenches: np.ndarray) -> WrenchConvention | None:
    """Return the only convention under which the loads act at the tool point, or None.

    Args:
        profile: A UR, with the pendant's TCP as its sensor's pose.
        wrenches: (N, 6) as published, in N and N m. The first are taken to be unloaded.
    """
    loads = wrenches - np.median(wrenches[:TARE_SAMPLE_COUNT], axis=0)
    loads = loads[np.linalg.norm(loads[:, :3], axis=1) > MIN_LOAD_N]
    if len(loads) < MIN_LOADED_SAMPLES:
        return None
    torques = np.array(
        [
            set_convention(profile, convention).transform_wrench_to_tool(loads, np.eye(4))[:, 3:]
            for convention in CONVENTIONS
        ]
    )
    # A force along the tool's axis has the same torque under all of them.
    is_informative = np.linalg.norm(np.ptp(torques, axis=0), axis=1) > 2 * MIN_TORQUE_NM
    if np.count_nonzero(is_informative) < MIN_LOADED_SAMPLES:
        return None
    norms = np.sqrt(np.square(torques[:, is_informative]).sum(axis=2).mean(axis=1))
    best, second, _ = norms.argsort()
    return CONVENTIONS[best] if norms[best] < MAX_TORQUE_RATIO * norms[second] else None


def detect_bag_convention(bag: BagReader, profile: Profile) -> Profile:
    """Return `profile`, with the convention that `bag` shows if an older driver recorded it.

    A declared convention is kept, and so is an undeclared one if no load tells them apart.
    """
    topic, sensor = profile.topics.wrench or "", profile.wrench
    is_stamped = bag.topic_types.get(topic) == layouts.WRENCH_STAMPED
    if sensor.convention or sensor.axes == "base" or not (is_stamped and has_conventions(profile)):
        return profile
    chunks, first_ns = [], None
    for batch in (batch for batches in bag.read_batches([topic]) for batch in batches):
        decoder = BatchDecoder(layouts.LAYOUT_PARSERS[layouts.WRENCH_STAMPED], batch.ros1)
        blocks = decoder.decode_blocks(batch.payloads)[0]
        if not batch.ros1 and any(block.layout.frame.endswith(CURRENT_LABEL) for block in blocks):
            return profile
        if samples := decode_values(blocks, np.array(batch.received_ns)):
            chunks.append(samples.drop_nonfinite()[0].values)
            first_ns = first_ns or batch.received_ns[0]
            if batch.received_ns[-1] - first_ns > MAX_INSPECTED_NS:
                break
    wrenches = np.concatenate([np.empty((0, 6)), *chunks])
    convention = infer_convention(profile, wrenches) if len(wrenches) else None
    return set_convention(profile, convention) if convention else profile


def check_convention(profile: Profile, frame_ids: Collection[str]) -> Iterator[PreflightFinding]:
    """Yield a finding on the convention of `profile`, given the wrench's `frame_ids`."""
    if not has_conventions(profile):
        return
    convention, topic = profile.wrench.convention, profile.topics.wrench or ""
    is_current_driver = "broadcaster" in topic and any(
        frame_id.endswith(CURRENT_LABEL) for frame_id in frame_ids
    )
    if convention is None and any(frame_id.endswith(OLDER_LABEL) for frame_id in frame_ids):
        text = (
            f"{topic} is labelled {OLDER_LABEL}, as by a UR driver that may report at the flange "
            "or apply the TCP backwards, so torques may be wrong"
        )
        yield PreflightFinding("fault", "convention", text, _DECLARATION_FIX)
    elif is_current_driver and convention not in (None, "tcp"):
        text = (
            f"wrench.convention is {convention}, but a UR driver that labels the wrench "
            f"{CURRENT_LABEL} reports at the TCP"
        )
        yield PreflightFinding("fault", "convention", text, _DECLARATION_FIX)
    elif convention:
        yield PreflightFinding("ok", "convention", f"the wrench's convention is {convention}")


def calibrate_with_convention(
    profile: Profile, readings: Sequence[WrenchReading], known_mass_kg: float
) -> tuple[WrenchCalibration, WrenchConvention | None]:
    """Calibrate under the convention that puts the known mass nearest to the tool point.

    Args:
        profile: The robot. The convention is None unless it `has_conventions`.
        readings: As for `calibrate_wrench`.
        known_mass_kg: The mass held in the loaded poses.

    Raises:
        BadInput: No convention fits the readings, or puts the mass near the tool point.
    """
    if not has_conventions(profile):
        return calibrate_wrench(profile, readings, known_mass_kg), None
    fits, errors = [], []
    for convention in CONVENTIONS:
        variant = set_convention(profile, convention)
        try:
            calibration = calibrate_wrench(variant, readings, known_mass_kg)
        except BadInput as error:  # With a turned TCP, a wrong convention also turns the force.
            errors.append(error)
            continue
        fits.append((_locate_weight(variant, readings, calibration), calibration, convention))
    if not fits:
        raise errors[0]
    lever_m, calibration, convention = min(fits, key=lambda fit: fit[0])
    max_lever_m = max(MAX_LEVER_FRACTION * np.linalg.norm(profile.wrench.xyz), MIN_TCP_OFFSET_M)
    if lever_m > max_lever_m:
        raise BadInput(
            f"the torques put the weight's centre {format_millimetres(lever_m)} from the tool "
            f"point, over the limit of {format_millimetres(max_lever_m)}: grip the weight at its "
            "centre, and check that wrench.xyz is the pendant's TCP"
        )
    return calibration, convention


def _locate_weight(
    profile: Profile, readings: Sequence[WrenchReading], calibration: WrenchCalibration
) -> float:
    """Return the distance in m from the tool point to the weight's centre c: torque = c x w g."""
    sensor = profile.wrench.model_copy(update=calibration.to_profile_keys())
    profile = replace(profile, wrench=sensor)
    loaded = [reading for reading in readings if reading.loaded]
    poses = profile.chain.tool_poses([reading.joints for reading in loaded])
    wrenches = profile.transform_wrench_to_tool(np.array([row.wrench for row in loaded]), poses)
    torques = (wrenches - profile.bias_at_tool - profile.compute_unloaded_wrench(poses))[:, 3:]
    weights = -GRAVITY * calibration.weighed * poses[:, 2, :3]
    design = np.cross(weights[:, None], np.eye(3)).reshape(-1, 3)  # (c x w)[i] = c . (w x e_i)
    return float(np.linalg.norm(np.linalg.lstsq(design, torques.ravel(), rcond=None)[0]))
