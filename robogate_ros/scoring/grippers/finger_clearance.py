"""Whether the open fingers stay clear of a released object.

Fingers can push a light object away with less force than the wrist sensor resolves, so the test
is geometric.
"""

import math

from robogate_ros.domain.robot.sections import GripperConfig
from robogate_ros.scoring.signals.tool_state import Point, ToolState

FINGER_THICKNESS = 0.01  # m
PENETRATION_TOLERANCE = 0.003  # m by which a finger may enter the box without moving the object far


class ReleasedObjectBox:
    """The released object, modelled as a box that is as long as it is wide.

    Args:
        release_state: The tool state at the release. The box is at its position and orientation.
        width: The object's width, m.
        config: The gripper's geometry.
    """

    def __init__(self, release_state: ToolState, width: float, config: GripperConfig) -> None:
        self._position, self._axes = release_state.position, release_state.axes
        # The half extents along x and y are inflated by those of a finger.
        self._half_x = (width + config.pad[0]) / 2 - PENETRATION_TOLERANCE
        self._half_y = (width + FINGER_THICKNESS) / 2 - PENETRATION_TOLERANCE
        self._height = min(width, config.finger_length)  # from the tool point towards the palm
        half_diagonal = math.hypot(self._half_x, self._half_y, self._height)
        self._bounding_radius = half_diagonal + config.max_width / 2 + FINGER_THICKNESS

    def contains_finger(self, state: ToolState) -> bool:
        """Return whether either finger is inside the box at `state`."""
        x, y, z = self._position
        offset = state.x - x, state.y - y, state.z - z
        if math.hypot(*offset) > self._bounding_radius:
            return False
        x, y, z = self._rotate_to_box(*offset)
        closing_x, closing_y, closing_z = self._rotate_to_box(state.yx, state.yy, state.yz)
        half_width = 0.5 * (state.gripper_signal + FINGER_THICKNESS)
        for distance in (-half_width, half_width):
            if (
                abs(y + distance * closing_y) < self._half_y
                and abs(x + distance * closing_x) < self._half_x
                and z + distance * closing_z > -self._height
            ):
                return True
        return False

    def _rotate_to_box(self, x: float, y: float, z: float) -> Point:
        (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = self._axes
        return x * xx + y * xy + z * xz, x * yx + y * yy + z * yz, x * zx + y * zy + z * zz
