"""Suction cups in Bullet.

While the cups are sealed, the suction presses the object on their lips, which are rings of contact
points with Coulomb friction. Pull-off, shear and peel follow from that contact: the scorer's closed
form is not used here, so each is a check of the other.
"""

import math

import numpy as np

from robogate_ros.domain.robot.gripper import GripperConfig
from sim_bridge import poses
from sim_bridge.bullet.client import BulletClient
from sim_bridge.bullet.gripper import ContactForces, FailureCauses, create_gripper_body
from sim_bridge.bullet.layout import SceneItem
from sim_bridge.bullet.parameters import SceneParameters
from sim_bridge.vacuum_gauge import SWITCH_VACUUM

LIP_POINT_COUNT = 12  # The ring's least radius is then 97% of the cup's.
LIP_RADIUS = 0.002  # m, of the lip's cross-section
# At each point. A softer lip lifts off on one side well before a rigid cup would tip.
LIP_CONTACT = {"contactStiffness": 3e5, "contactDamping": 150.0}
MIN_SOLVER_ITERATIONS = 80  # With fewer, a peeling load breaks the seal up to 30% early.
CUP_MASS = 0.01  # kg
CAPTURE_GAP = 0.0015  # m from the lip to the object, within which a cup seals
LEAK_GAP = 0.0005  # m, by which a lip at full vacuum can lift before the seal breaks
VACUUM_TIME_CONSTANT_S = 0.03
# Fractions of the full vacuum:
UNSEALED_VACUUM, FULL_VACUUM = 0.1, 0.9
PLAIN_TOOL_DIAMETER = 0.02  # m, of the rod on an arm that has no gripper

_LIP_ANGLES = np.linspace(0, 2 * math.pi, LIP_POINT_COUNT, endpoint=False)
_UNIT_RING = np.column_stack([np.cos(_LIP_ANGLES), np.sin(_LIP_ANGLES), np.zeros(LIP_POINT_COUNT)])


def build_cups(config: GripperConfig) -> list[SceneItem]:
    """Build each cup of `config` with its stem, in the tool frame. With no gripper it is a rod."""
    diameter, length = config.cup_diameter or PLAIN_TOOL_DIAMETER, config.finger_length
    return [
        SceneItem(
            "cup" if config.kind == "vacuum" else "tool",
            "cylinder",
            np.array([diameter, diameter, length]),
            np.array([x, y, -length / 2, *poses.IDENTITY_QUATERNION]),
        )
        for x, y in config.cup_positions
    ]


class SuctionCups:
    """Cups on one vacuum line, which holds a vacuum only if every cup is sealed.

    A command under half of `max_width` turns the vacuum on. The reported width is that of
    `vacuum_gauge`. With no gripper, the vacuum never turns on.
    """

    causes = FailureCauses(
        miss="the cup sealed on nothing",
        drop="the seal broke",
        early_release="the cup let go",
        slip="the object moved on the cup",
    )

    def __init__(
        self,
        bullet: BulletClient,
        config: GripperConfig,
        pose: np.ndarray,
        parameters: SceneParameters,
        target: SceneItem,
    ) -> None:
        """Add the gripper `config` to `bullet` at `pose`, to lift `target` under `parameters`."""
        self._bullet, self._config, self._target = bullet, config, target
        self._suction_force = parameters.grip_force
        cups = build_cups(config)
        centres = np.array([[*cup.pose[:2], 0.0] for cup in cups])
        self._centroid = centres.mean(axis=0)
        self._lip_points = (centres[:, None] + cups[0].size[0] / 2 * _UNIT_RING).reshape(-1, 3)
        self.link_names = ("palm", *(cup.name for cup in cups))
        self.body = create_gripper_body(
            bullet,
            config,
            pose,
            linkMasses=[CUP_MASS] * len(cups),
            linkCollisionShapeIndices=[_create_cup_shape(bullet, cups[0])] * len(cups),
            linkPositions=centres.tolist(),
            linkJointTypes=[bullet.JOINT_FIXED] * len(cups),
            linkJointAxis=[(0, 0, 1)] * len(cups),
        )
        for link_index in range(len(cups)):
            bullet.changeDynamics(
                self.body,
                link_index,
                lateralFriction=parameters.friction,
                frictionAnchor=1,
                **LIP_CONTACT,
            )
        self.commanded_width = config.max_width
        self._vacuum = self._vacuum_rate = 0.0  # as a fraction of the full vacuum, and per second
        self._is_sealed = self._is_leaking = False
        self._min_gap = math.inf  # m, since the seal formed

    def apply_command(self, commanded_width: float, object_body: int) -> None:
        """Switch the vacuum by `commanded_width` (m), and apply the suction to `object_body`."""
        self.commanded_width, bullet = commanded_width, self._bullet
        is_on = self.is_closing()
        target_vacuum = 0.0
        if is_on or self._vacuum > UNSEALED_VACUUM:
            position, orientation = bullet.getBasePositionAndOrientation(self.body)
            rotation = np.reshape(bullet.getMatrixFromQuaternion(orientation), (3, 3))
            self._update_seal(
                self._compute_gap(self._lip_points @ rotation.T + position, object_body)
            )
            if self._is_sealed:
                force = self._suction_force * self._vacuum * rotation[:, 2]
                point = (rotation @ self._centroid + position).tolist()
                bullet.applyExternalForce(self.body, -1, force.tolist(), point, bullet.WORLD_FRAME)
                bullet.applyExternalForce(
                    object_body, -1, (-force).tolist(), point, bullet.WORLD_FRAME
                )
            if is_on:
                target_vacuum = 1.0 if self._is_sealed else UNSEALED_VACUUM
        else:
            self._is_sealed = self._is_leaking = False
        change = (self._vacuum - target_vacuum) * math.expm1(
            -bullet.time_step / VACUUM_TIME_CONSTANT_S
        )
        self._vacuum, self._vacuum_rate = self._vacuum + change, change / bullet.time_step

    def read_width(self) -> tuple[float, float]:
        """Return the gauge (m) and its rate (m/s)."""
        max_width = self._config.max_width
        return max_width * (1 - self._vacuum), -max_width * self._vacuum_rate

    def is_closing(self) -> bool:
        """Return whether the vacuum is on."""
        return self._config.kind == "vacuum" and self.commanded_width < self._config.max_width / 2

    def is_gripping(self, contact_forces: ContactForces) -> bool:
        """Return whether the cups hold a vacuum. `contact_forces` is not needed."""
        return self._is_sealed and self._vacuum > SWITCH_VACUUM

    def _compute_gap(self, lip_points: np.ndarray, object_body: int) -> float:
        """Return the greatest distance (m) from the object to `lip_points`, in the base frame."""
        bullet, target = self._bullet, self._target
        centre_of_mass, orientation = bullet.getBasePositionAndOrientation(object_body)
        rotation = np.reshape(bullet.getMatrixFromQuaternion(orientation), (3, 3))
        local = (lip_points - centre_of_mass) @ rotation
        local[:, 0] += target.com
        if target.shape == "cylinder":
            local[:, 0], local[:, 1] = np.hypot(local[:, 0], local[:, 1]), 0.0
        offsets = np.maximum(np.abs(local) - target.size / 2, 0.0)
        return math.sqrt((offsets * offsets).sum(axis=1).max())

    def _update_seal(self, gap: float) -> None:
        """A seal that has broken under load forms again only after the object has left the lip."""
        if gap > CAPTURE_GAP:
            self._is_sealed = self._is_leaking = False
        elif not self._is_sealed:
            self._is_sealed, self._min_gap = not self._is_leaking, gap
        elif self._vacuum > FULL_VACUUM and gap > self._min_gap + LEAK_GAP:
            self._is_sealed, self._is_leaking = False, True
        else:
            self._min_gap = min(gap, self._min_gap) if self._vacuum > FULL_VACUUM else gap


def _create_cup_shape(bullet: BulletClient, cup: SceneItem) -> int:
    """Create a ring of spheres that touch the plane z = 0, and the stem behind it."""
    radius, length = cup.size[0] / 2, cup.size[2]
    lip_centres = radius * _UNIT_RING - [0, 0, LIP_RADIUS]
    return bullet.createCollisionShapeArray(
        [bullet.GEOM_SPHERE] * LIP_POINT_COUNT + [bullet.GEOM_CYLINDER],
        radii=[LIP_RADIUS] * LIP_POINT_COUNT + [radius],
        lengths=[0.0] * LIP_POINT_COUNT + [length],
        collisionFramePositions=[*lip_centres.tolist(), (0, 0, -length / 2 - 2 * LIP_RADIUS)],
    )
