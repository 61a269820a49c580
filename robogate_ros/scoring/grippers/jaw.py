"""The contact mechanics of a parallel-jaw grasp.

Everything is in the tool frame: z points along the fingers, which close along y.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from robogate_ros.scoring.closure import Contacts, epsilon
from robogate_ros.scoring.grippers.model import MAX_LOAD_MARGIN

MEAN_RADIUS = (math.sqrt(2) + math.asinh(1)) / 3  # of a square whose half side is 1
_CORNERS = np.array([[x, y, z] for y in (-1, 1) for x in (-1, 1) for z in (-1, 1)], dtype=float)


@dataclass(frozen=True)
class ParallelJawModel:
    """Two flat square pads, each pressed on the object with `grip_force`."""

    friction: float
    grip_force: float  # N for each finger
    half_pad: float  # m: half the side of the contact patch

    def compute_contacts(self, width: float) -> Contacts:
        """Return the corners of both pads, which are `width` (m) apart."""
        points = _CORNERS * [self.half_pad, width / 2, self.half_pad]
        return Contacts(points, _CORNERS * [0, -1, 0], self.friction)

    def compute_epsilon(self, width: float) -> float:
        """Return the Ferrari-Canny epsilon at `width` (m), about the tool point, in N and N m."""
        if width < 1.8 * self.half_pad or self.friction > 1.2:
            return _compute_hull_epsilon(self, round(width, 4))
        # Here the weakest direction is a torque about the closing axis, which has a closed form.
        return math.sqrt(2) * self.half_pad * self.friction / math.hypot(1.0, self.friction)

    def compute_load_margin(self, load: np.ndarray) -> np.ndarray:
        """Return the factor by which each `load` (..., 6; N, N m) could grow before it slips.

            margin = 2 F min(friction / sqrt(fx^2 + fz^2 + (ty / r)^2), 1 / |fy|)

        F is the grip force and r the pad's mean radius. Each pad is a soft finger under uniform
        pressure, so its shear and torsion lie on one limit ellipsoid. The fingers are geared
        together, so a load along y moves normal force from one pad to the other, and their sum
        is constant until one loses contact.
        """
        squared_shear = np.square(load) @ self._shear_weights
        friction_demand = np.sqrt(squared_shear) / max(self.friction, 1e-9)
        normal_demand = np.abs(load[..., 1])
        required_force = np.maximum(friction_demand, normal_demand)
        utilization = required_force / (2 * self.grip_force)
        return 1 / np.maximum(utilization, 1 / MAX_LOAD_MARGIN)

    @cached_property
    def _shear_weights(self) -> np.ndarray:
        return np.array([1, 0, 1, 0, (MEAN_RADIUS * self.half_pad) ** -2, 0])


@lru_cache(maxsize=64)
def _compute_hull_epsilon(jaw: ParallelJawModel, width: float) -> float:
    return epsilon(jaw.compute_contacts(width), np.zeros(3))
