"""The contact mechanics of suction cups on a flat, airtight face.

Everything is in the tool frame: the lips lie in the plane z = 0, and +z points out of the cups.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robogate_ros.scoring.grippers.model import MAX_LOAD_MARGIN

_ANGLES = np.linspace(0, 2 * np.pi, 360, endpoint=False)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)


@dataclass(frozen=True)
class SuctionCupModel:
    """Equal, rigid, circular cups on one vacuum line."""

    suction_force: float  # N: the pressure below ambient times the area of all cups
    radius: float  # m, of one cup's lip
    friction: float  # coefficient between the lip and the object
    cup_positions: tuple[tuple[float, float], ...] = ((0.0, 0.0),)  # m, along x and y

    def compute_load_margin(self, load: np.ndarray) -> np.ndarray:
        """Return the factor by which each `load` (..., 6; N, N m) could grow before it detaches.

        The suction F presses the object on the lips, and the pull fz relieves them, so their
        normal force is N = F - fz. For one cup of radius r, let

            m = (tx, ty) / r,   a = (fx, fy) / friction,   t = tz / (friction r)

        Static equilibrium requires

            pull-off:  N >= 0
            peel:      N >= |m|
            shear:     (N^2 - |m|^2) (N^2 - |a|^2) >= (t N - m . a)^2

        Peel is the condition for a unilateral contact not to tip: its centre of pressure, at
        r |m| / N from the axis, lies inside the lip. Shear is Coulomb friction on a limit ellipsoid
        (Howe and Cutkosky, "Practical force-motion models for sliding manipulation", 1996) about
        that point, where the lip's pressure has the radius of gyration r sqrt(1 - |m|^2 / N^2).
        The least such N is the largest root of that quartic, and

            margin = F / (fz + N_min)

        For a force on the cup's axis, N_min = max(|m|, |a|). With several cups, torques are about
        their centroid, |m| is measured against the convex hull of all lips, and the torsion's r is
        the lips' mean distance from the centroid, which approximates combined loads.
        """
        fx, fy, fz, tx, ty, tz = np.moveaxis(load, -1, 0)
        x, y = self._centroid
        tx, ty, tz = tx - y * fz, ty + x * fz, tz - x * fy + y * fx
        peel = np.stack([tx, ty], axis=-1) / self.radius
        if len(self.cup_positions) > 1:  # The centre of pressure is at (ty, -tx) / N.
            hull_peel = (np.stack([ty, -tx], axis=-1) @ self._hull_normals.T).max(axis=-1)
            peel *= (hull_peel * self.radius / np.maximum(np.hypot(tx, ty), 1e-12))[..., None]
        friction = max(self.friction, 1e-9)
        # The quartic is the characteristic polynomial of the symmetric matrix with this triangle.
        matrix = np.zeros((*fz.shape, 4, 4))
        matrix[..., 2, :2], matrix[..., 3, :2] = peel, load[..., :2] / friction
        matrix[..., 3, 2] = -tz / (friction * self._mean_radius)
        min_normal_force = np.linalg.eigvalsh(np.nan_to_num(matrix))[..., -1]
        is_known = np.isfinite(load).all(axis=-1)
        utilization = np.where(is_known, fz + min_normal_force, np.nan) / self.suction_force
        return 1 / np.maximum(utilization, 1 / MAX_LOAD_MARGIN)

    @cached_property
    def _centroid(self) -> np.ndarray:
        return np.mean(self.cup_positions, axis=0)

    @cached_property
    def _mean_radius(self) -> float:
        offsets = np.subtract(self.cup_positions, self._centroid)
        return float(np.linalg.norm(offsets[:, None] + self.radius * _DIRECTIONS, axis=-1).mean())

    @cached_property
    def _hull_normals(self) -> np.ndarray:
        """The vectors n for which the hull of the lips is {p: p . n <= 1}."""
        offsets = np.subtract(self.cup_positions, self._centroid)
        return _DIRECTIONS / ((_DIRECTIONS @ offsets.T).max(axis=1, keepdims=True) + self.radius)
