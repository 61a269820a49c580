"""A parallel gripper in Bullet: two geared fingers, limited in speed and force."""

import math

import numpy as np

from robogate_ros.domain.robot.gripper import GripperConfig
from sim_bridge import poses
from sim_bridge.bullet.client import SOFT_CONTACT, BulletClient
from sim_bridge.bullet.gripper import ContactForces, FailureCauses, create_gripper_body
from sim_bridge.bullet.layout import SceneItem
from sim_bridge.bullet.parameters import SceneParameters

FINGER_MASS = 1.0  # kg: mostly the geared motor's reflected inertia
PAD_THICKNESS = 0.01  # m
RIDGE_DIAMETER = 0.006  # m
STALL_SPEED_FRACTION = 0.3  # of the closing speed
WIDTH_TOLERANCE = 0.001  # m
FINGER_NAMES = ("left finger", "right finger")


def build_fingertips(config: GripperConfig, width: float) -> list[SceneItem]:
    """Build the fingertips of `config`, open by `width` (m), in the tool frame."""
    size = np.array([config.pad[0], PAD_THICKNESS, min(config.pad)])
    offset = (width + PAD_THICKNESS) / 2
    return [
        SceneItem(name, "box", size, np.array([0, side * offset, 0, *poses.IDENTITY_QUATERNION]))
        for name, side in zip(FINGER_NAMES, (1, -1), strict=True)
    ]


def compute_finger_torque(
    widths: np.ndarray, angular_velocity: np.ndarray, angular_acceleration: np.ndarray
) -> np.ndarray:
    """Compute the torque (N, 3), in N m, that rotates the two `FINGER_MASS` about the tool point.

    That mass represents a motor's rotor, and real fingers do not load a wrist sensor with it.

    Args:
        widths: (N,) openings in m.
        angular_velocity: (N, 3) in rad/s, along the tool's axes, as is the result.
        angular_acceleration: (N, 3) in rad/s^2.
    """
    moments = 2 * FINGER_MASS * np.outer(((widths + PAD_THICKNESS) / 2) ** 2, [1, 0, 1])
    gyroscopic_torque = poses.compute_cross_product(angular_velocity, moments * angular_velocity)
    return moments * angular_acceleration + gyroscopic_torque


class ParallelFingers:
    """A `SimulatedGripper` that holds the object by friction alone."""

    link_names: tuple[str, ...] = ("palm", *FINGER_NAMES)
    causes = FailureCauses(
        miss="the fingers closed on nothing",
        drop="the object left the closed fingers",
        early_release="the fingers opened",
        slip="the object moved in the fingers",
    )

    def __init__(
        self,
        bullet: BulletClient,
        config: GripperConfig,
        pose: np.ndarray,
        parameters: SceneParameters,
    ) -> None:
        """Add the gripper `config` to `bullet` at `pose`, open, with the grip of `parameters`."""
        self._bullet, self._speed, self._grip_force = bullet, config.speed, parameters.grip_force
        self.body = _create_hand_body(bullet, config, pose, parameters)
        self._width, self._width_rate = config.max_width, 0.0
        self._drive_fingers(config.max_width, is_squeezing=False)

    def apply_command(self, commanded_width: float, object_body: int) -> None:
        """Drive the fingers towards `commanded_width` (m). `object_body` is not needed."""
        # Fingers whose close command is new have not stalled: they have yet to move.
        is_squeezing = (
            self._width - WIDTH_TOLERANCE > max(commanded_width, self.commanded_width)
            and self._width_rate > -STALL_SPEED_FRACTION * self._speed
        )
        if commanded_width != self.commanded_width or is_squeezing != self._is_squeezing:
            self._drive_fingers(commanded_width, is_squeezing)

    def read_width(self) -> tuple[float, float]:
        """Return the opening (m) and its rate (m/s)."""
        half_width, half_width_rate, _, _ = self._bullet.getJointState(self.body, 0)
        self._width, self._width_rate = 2 * half_width, 2 * half_width_rate
        return self._width, self._width_rate

    def is_closing(self) -> bool:
        """Return whether the commanded width is below the actual one."""
        return self.commanded_width < self._width - WIDTH_TOLERANCE

    def is_gripping(self, contact_forces: ContactForces) -> bool:
        """Return whether `contact_forces` has both fingers on the object."""
        return all((name, "object") in contact_forces for name in FINGER_NAMES)

    def _drive_fingers(self, commanded_width: float, is_squeezing: bool) -> None:
        """Move at the gripper's speed, and apply the full grip force once stalled.

        A speed-limited motor reaches its force limit only over many solver iterations, and lets
        heavy objects slide. One with a far higher speed target reaches it in one iteration.
        """
        self.commanded_width, self._is_squeezing = commanded_width, is_squeezing
        bullet = self._bullet
        for finger in (0, 1):
            bullet.setJointMotorControl2(
                self.body,
                finger,
                bullet.POSITION_CONTROL,
                targetPosition=-1.0 if is_squeezing else commanded_width / 2,
                positionGain=0.5,
                maxVelocity=10.0 if is_squeezing else self._speed / 2,
                force=self._grip_force,
            )


def _create_pad_shape(
    bullet: BulletClient, pad: SceneItem, parameters: SceneParameters, side: int
) -> int:
    """Create a finger pad's collision shape, which is two ridges if the object is a cylinder.

    Bullet finds a flat pad's line of contact with a cylinder at one point for each step, and the
    cylinder rocks and slides meanwhile. Two ridges touch it at two stable points.
    """
    if parameters.shape != "cylinder":
        return bullet.create_collision_shape(pad)
    lower = (pad.size[2] - RIDGE_DIAMETER) / 2  # along the tool's z, which points down
    # Only the pad's lower part reaches a short cylinder, so the ridges move together.
    upper = min(max(-lower, 0.018 - parameters.height), lower - 0.002)
    face = side * (RIDGE_DIAMETER - PAD_THICKNESS) / 2
    return bullet.createCollisionShapeArray(
        [bullet.GEOM_CAPSULE] * 2,
        radii=[RIDGE_DIAMETER / 2] * 2,
        lengths=[pad.size[0]] * 2,
        collisionFramePositions=[(0, face, upper), (0, face, lower)],
        collisionFrameOrientations=[poses.build_axis_quaternion(1, math.pi / 2).tolist()] * 2,
    )


def _create_hand_body(
    bullet: BulletClient, config: GripperConfig, pose: np.ndarray, parameters: SceneParameters
) -> int:
    left, right = build_fingertips(config, 0.0)
    body = create_gripper_body(
        bullet,
        config,
        pose,
        linkMasses=[FINGER_MASS] * 2,
        linkCollisionShapeIndices=[
            _create_pad_shape(bullet, left, parameters, side) for side in (1, -1)
        ],
        linkPositions=[left.pose[:3], right.pose[:3]],
        linkJointTypes=[bullet.JOINT_PRISMATIC] * 2,
        linkJointAxis=[(0, 1, 0), (0, -1, 0)],
    )
    for finger in (0, 1):
        bullet.resetJointState(body, finger, config.max_width / 2)
        bullet.changeDynamics(
            body,
            finger,
            lateralFriction=parameters.friction,
            # A sphere has one contact for each pad, which represents a patch of this radius.
            spinningFriction=parameters.friction * left.size[2] / 3
            if parameters.shape == "sphere"
            else 0.0,
            frictionAnchor=1,  # without it, a held object creeps
            jointLowerLimit=0.0,
            jointUpperLimit=config.max_width / 2,
            **SOFT_CONTACT,
        )
    gear = bullet.createConstraint(
        body, 0, body, 1, bullet.JOINT_GEAR, (1, 0, 0), (0, 0, 0), (0, 0, 0)
    )
    bullet.changeConstraint(gear, gearRatio=-1, erp=0.2, maxForce=1000)
    return body
