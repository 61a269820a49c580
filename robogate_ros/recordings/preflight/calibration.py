"""Calibrating a wrench sensor's sign, axes, bias and payload with a known mass in several poses.

At rest, with g the gravity vector in the tool frame and k = 1 while the known mass is held,

    force  = b_f + (m + k w) g
    torque = b_t + (h + k c) x g

Both are linear in the unknowns: the bias b, the mass m and first moment h that the driver has not
compensated, and the mass w and first moment c of the held object. The sign is the one that makes w
positive.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import Signals
from robogate_ros.domain.units import GRAVITY

MIN_TILT_DEG = 20.0  # between any two of the three unloaded poses, and of the two loaded ones
MAX_REST_MOTION_RAD = 0.005  # the range of any joint while the arm is considered at rest
MIN_CALIBRATION_MASS_KG = 0.2  # A smaller load is comparable to the bias, which varies with pose.
MAX_RELATIVE_ERROR = 0.25  # of the known mass, for both its estimate and the fit's residual
_MIN_SAMPLE_COUNT = 10


@dataclass(frozen=True)
class WrenchReading:
    """The mean of the signals in one static pose."""

    joints: np.ndarray  # (dof,) rad
    wrench: np.ndarray  # (6,) N and N m, as published
    wrench_std: np.ndarray  # (6,) standard deviation
    loaded: bool

    @staticmethod
    def from_signals(signals: Signals, loaded: bool) -> "WrenchReading":
        """Average the signals of an arm at rest.

        Args:
            signals: The joints and the wrench in one pose.
            loaded: Whether the gripper holds the known mass.

        Raises:
            BadInput: There are too few samples, or the arm moved.
        """
        joints, wrench = signals.joints.values, signals.wrench.values
        if min(len(joints), len(wrench)) < _MIN_SAMPLE_COUNT:
            raise BadInput(
                f"expected {_MIN_SAMPLE_COUNT} or more joint and wrench samples, got {len(joints)} "
                f"and {len(wrench)}; check the driver, and move away from a singularity"
            )
        if (motion_rad := np.ptp(joints, axis=0).max()) > MAX_REST_MOTION_RAD:
            raise BadInput(
                f"the arm was moving: a joint moved {motion_rad:.3f} rad, over the limit of "
                f"{MAX_REST_MOTION_RAD} rad; let it come to rest, and do not touch it"
            )
        return WrenchReading(joints.mean(axis=0), wrench.mean(axis=0), wrench.std(axis=0), loaded)


@dataclass(frozen=True)
class WrenchCalibration:
    """The fitted parameters. `robogate doctor --weigh --json` prints these fields by name."""

    sign: Literal[1, -1]
    axes: Literal["sensor", "base"]
    bias: tuple[float, ...]  # N and N m, as published, along the sensor's axes
    payload: float  # kg
    payload_moment: tuple[float, ...]  # kg m, in the tool frame
    noise: tuple[float, float]  # N, N m
    weighed: float  # kg, the estimate of the known mass
    residual: float  # N, root mean square

    def to_profile_keys(self) -> dict[str, object]:
        """Return the keys for the `wrench` section of a profile."""
        rounded = {
            key: np.round(getattr(self, key), 5).tolist()
            for key in ("bias", "payload", "payload_moment", "noise")
        }
        return {"calibrated": True, "sign": self.sign, "axes": self.axes, **rounded}


def compute_tilt_deg(profile: Profile, first: WrenchReading, second: WrenchReading) -> float:
    """Return the angle in degrees between gravity in the tool frame at `first` and at `second`.

    `profile` supplies the kinematics.
    """
    first_up, second_up = profile.chain.tool_poses([first.joints, second.joints])[:, 2, :3]
    return float(np.degrees(np.arccos(np.clip(first_up @ second_up, -1, 1))))


def calibrate_wrench(
    profile: Profile, readings: Sequence[WrenchReading], known_mass_kg: float
) -> WrenchCalibration:
    """Fit the sensor model by least squares, for both conventions of axes, and return the better.

    Args:
        profile: The robot, with the pose of its sensor.
        readings: At least three unloaded and two loaded poses, each set `MIN_TILT_DEG` apart.
        known_mass_kg: The mass held in the loaded poses.

    Raises:
        BadInput: The poses are too similar, or the fit is off by over `MAX_RELATIVE_ERROR`.
    """
    for loaded, pose_count in ((False, 3), (True, 2)):
        group = [reading for reading in readings if reading.loaded == loaded]
        if not any(
            all(compute_tilt_deg(profile, *pair) >= MIN_TILT_DEG for pair in combinations(poses, 2))
            for poses in combinations(group, pose_count)
        ):
            load = "with the weight" if loaded else "with an empty gripper"
            raise BadInput(
                f"take {pose_count} poses {load}, tilted {MIN_TILT_DEG:.0f} degrees or more apart"
            )
    fits = [_fit_sensor_model(profile, readings, axes) for axes in ("sensor", "base")]
    best = min(fits, key=lambda fit: fit.residual)
    if best.residual > (max_residual := MAX_RELATIVE_ERROR * GRAVITY * known_mass_kg):
        raise BadInput(
            f"the readings do not follow gravity (the residual is {best.residual:.1f} N, over the "
            f"limit of {max_residual:.1f} N): check wrench.rpy and base_frame, keep clear of the "
            "arm, or use a heavier weight"
        )
    if abs(best.weighed - known_mass_kg) > MAX_RELATIVE_ERROR * known_mass_kg:
        raise BadInput(
            f"the sensor read {best.weighed:.2f} kg for a weight of {known_mass_kg:g} kg: check "
            "the weight and wrench.rpy, and do not zero the sensor or set a payload between poses"
        )
    return best


def _fit_sensor_model(
    profile: Profile, readings: Sequence[WrenchReading], axes: Literal["sensor", "base"]
) -> WrenchCalibration:
    def build_unsigned_profile(axes: str) -> Profile:
        return replace(profile, wrench=profile.wrench.model_copy(update={"sign": 1, "axes": axes}))

    poses = profile.chain.tool_poses([reading.joints for reading in readings])
    published = np.array([reading.wrench for reading in readings])
    wrenches = build_unsigned_profile(axes).transform_wrench_to_tool(published, poses)
    gravity = -GRAVITY * poses[:, 2, :3, None]
    loaded = np.array([reading.loaded for reading in readings])[:, None, None]
    identities = np.tile(np.eye(3), (len(readings), 1, 1))
    cross_gravity = np.cross(identities, gravity.swapaxes(1, 2)).swapaxes(1, 2)  # h -> h x g

    def solve_least_squares(
        regressors: np.ndarray, measured: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients (bias, payload, held object), and the residuals."""
        design = np.concatenate([identities, regressors, loaded * regressors], axis=2)
        flat_design = design.reshape(measured.size, -1)
        coefficients = np.linalg.lstsq(flat_design, measured.ravel(), rcond=None)[0]
        return coefficients, design @ coefficients - measured

    force, residuals = solve_least_squares(gravity, wrenches[:, :3])
    torque, _ = solve_least_squares(cross_gravity, wrenches[:, 3:])
    payload_mass, held_mass = force[3:]
    sign: Literal[1, -1] = 1 if held_mass > 0 else -1
    bias_at_tool = np.r_[force[:3], torque[:3]]
    bias = build_unsigned_profile("sensor").transform_wrench_to_sensor(bias_at_tool, poses[0])
    wrench_std = np.median([reading.wrench_std for reading in readings], axis=0)
    return WrenchCalibration(
        sign=sign,
        axes=axes,
        bias=tuple(bias.tolist()),
        payload=float(sign * payload_mass),
        payload_moment=tuple((sign * torque[3:6]).tolist()),
        noise=(float(wrench_std[:3].max()), float(wrench_std[3:].max())),
        weighed=float(abs(held_mass)),
        residual=float(np.sqrt((residuals**2).sum(axis=1).mean())),
    )
