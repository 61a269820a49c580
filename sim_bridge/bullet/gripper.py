"""The interface of a simulated gripper, and what all grippers share."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from robogate_ros.domain.robot.gripper import GripperConfig
from sim_bridge import poses
from sim_bridge.bullet.client import SOFT_CONTACT, BulletClient
from sim_bridge.bullet.layout import SceneItem

EFFECTIVE_MASS = 8.0  # kg: the arm's effective mass at the tool, the gripper included
EFFECTIVE_INERTIA = 0.1  # kg m^2 about the tool point

ContactForces = dict[tuple[str, str], float]
"""Normal force in N by pair of names. The hand comes first in a pair, and the object next."""


@dataclass(frozen=True)
class FailureCauses:
    """The ground truth's causes that name a part of the gripper."""

    miss: str
    drop: str
    early_release: str
    slip: str


class SimulatedGripper(Protocol):
    """A Bullet body whose base frame is the tool frame.

    Attributes:
        body: Its id in Bullet.
        link_names: The palm's name, then that of each Bullet link.
        commanded_width: The last command, in m.
        causes: The wording of its failures.
    """

    body: int
    link_names: tuple[str, ...]
    commanded_width: float
    causes: FailureCauses

    def apply_command(self, commanded_width: float, object_body: int) -> None:
        """Drive the next step towards `commanded_width` (m), to grasp `object_body`."""

    def read_width(self) -> tuple[float, float]:
        """Return the opening (m) and its rate (m/s). Call it once after each step."""

    def is_closing(self) -> bool:
        """Return whether the gripper is commanded to grasp."""

    def is_gripping(self, contact_forces: ContactForces) -> bool:
        """Return whether it grips the object, given the current `contact_forces`."""


def build_palm(config: GripperConfig) -> SceneItem:
    """Build the palm of the gripper `config`, in the tool frame."""
    offset = config.finger_length + config.palm[2] / 2
    pose = np.array([0, 0, -offset, *poses.IDENTITY_QUATERNION])
    return SceneItem("palm", "box", np.array(config.palm), pose)


def create_gripper_body(
    bullet: BulletClient, config: GripperConfig, pose: np.ndarray, **links: Any
) -> int:
    """Add a palm with links to the world of `bullet`, and return the body's id.

    Args:
        bullet: The world.
        config: The gripper.
        pose: (7,) of the tool frame, in the base frame.
        **links: The arguments of `createMultiBody` that give each link's mass, collision shape,
            position, joint type and joint axis.
    """
    palm, link_count = build_palm(config), len(links["linkMasses"])
    body = bullet.createMultiBody(
        EFFECTIVE_MASS - sum(links["linkMasses"]),
        bullet.createCollisionShape(
            bullet.GEOM_BOX, halfExtents=palm.size / 2, collisionFramePosition=palm.pose[:3]
        ),
        basePosition=pose[:3],
        baseOrientation=pose[3:],
        linkVisualShapeIndices=[-1] * link_count,
        linkOrientations=[poses.IDENTITY_QUATERNION] * link_count,
        linkInertialFramePositions=[(0, 0, 0)] * link_count,
        linkInertialFrameOrientations=[poses.IDENTITY_QUATERNION] * link_count,
        linkParentIndices=[0] * link_count,
        **links,
    )
    bullet.changeDynamics(
        body,
        -1,
        localInertiaDiagonal=[EFFECTIVE_INERTIA] * 3,
        linearDamping=0,
        angularDamping=0,
        **SOFT_CONTACT,
    )
    return body
