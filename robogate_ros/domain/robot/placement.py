"""The pose of one frame in another, as a profile writes it."""

import numpy as np

from robogate_ros.domain.documents import ConfigSection
from robogate_ros.domain.robot.kinematics import build_transform

Vector = tuple[float, float, float]


class FramePlacement(ConfigSection):
    """The pose of a frame in its parent, written as a URDF origin."""

    xyz: Vector = (0.0, 0.0, 0.0)
    rpy: Vector = (0.0, 0.0, 0.0)

    @property
    def pose(self) -> np.ndarray:
        """The 4x4 homogeneous transform."""
        return build_transform(self.xyz, self.rpy)
