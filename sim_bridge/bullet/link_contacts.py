"""Contacts between the arm's links and the fixed bodies of a scene.

Bullet simulates only the hand. Each link is a capsule from one joint to the next, approximated by
a row of spheres, and presses on a fixed box with the arm's stiffness times its penetration.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robogate_ros.domain.robot import Profile
from sim_bridge import poses
from sim_bridge.bullet.layout import SceneItem

LINK_NAME_PREFIX = "arm link "
LINK_STIFFNESS = 2e4  # N/m
# Between two spheres, the surface then lies within 1% of the radius of the capsule's.
SPHERE_SPACING_FRACTION = 0.25  # of the link radius


@dataclass(frozen=True)
class LinkContact:
    """The deepest contact of the arm's links at one step."""

    pair: tuple[str, str]  # the names of the link and the body
    force: float  # N
    joint_torques: np.ndarray  # (dof,) N m that the force exerts on the joints


class LinkContactDetector:
    """Finds where the links of the arm in `profile` penetrate the fixed boxes among `items`."""

    def __init__(self, profile: Profile, items: Sequence[SceneItem]) -> None:
        self._items = [item for item in items if not item.mass]
        self._radius = profile.link_radius
        if not self._items:
            return
        self._link_indices, self._sphere_centres = _build_link_spheres(profile)
        box_poses = np.array([item.pose for item in self._items])
        self._box_centres = box_poses[:, :3]
        self._box_rotations = poses.convert_to_matrices(box_poses[:, 3:])
        self._half_sizes = np.array([item.size / 2 for item in self._items])
        extents = np.einsum("bij,bj->bi", np.abs(self._box_rotations), self._half_sizes)
        self._lower_bound = (self._box_centres - extents).min(axis=0) - self._radius
        self._upper_bound = (self._box_centres + extents).max(axis=0) + self._radius

    def find_contacts(self, link_poses: np.ndarray) -> dict[int, LinkContact]:
        """Return the contact at each step that has one, by the step's index.

        Args:
            link_poses: (N, dof, 4, 4) in the base frame, one row for each step.
        """
        if not self._items:
            return {}
        heights = link_poses[:, :, 2].reshape(len(link_poses), -1) @ self._sphere_centres
        low_spheres = np.flatnonzero(heights.min(axis=0) < self._upper_bound[2])
        if not len(low_spheres):
            return {}
        rows = link_poses[:, :, :3].swapaxes(1, 2).reshape(len(link_poses), 3, -1)
        centres = (rows @ self._sphere_centres[:, low_spheres]).swapaxes(1, 2)
        is_near = ((centres > self._lower_bound) & (centres < self._upper_bound)).all(axis=2)
        contacts = {}
        for step_index in np.flatnonzero(is_near.any(axis=1)).tolist():
            mask = is_near[step_index]
            contact = self._find_deepest_contact(
                link_poses[step_index],
                centres[step_index, mask],
                self._link_indices[low_spheres[mask]],
            )
            if contact:
                contacts[step_index] = contact
        return contacts

    def _find_deepest_contact(
        self, links: np.ndarray, centres: np.ndarray, link_indices: np.ndarray
    ) -> LinkContact | None:
        local = np.einsum("sbi,bij->sbj", centres[:, None] - self._box_centres, self._box_rotations)
        offsets = local - np.clip(local, -self._half_sizes, self._half_sizes)
        distances = np.linalg.norm(offsets, axis=2)
        sphere, box = np.unravel_index(distances.argmin(), distances.shape)
        distance = float(distances[sphere, box])
        if distance >= self._radius:
            return None
        force = LINK_STIFFNESS * (self._radius - distance)
        normal = self._box_rotations[box] @ offsets[sphere, box] / max(distance, 1e-9)
        moments = np.cross(centres[sphere] - links[:, :3, 3], force * normal)
        joint_torques = (links[:, :3, 2] * moments).sum(axis=1)
        joint_torques[link_indices[sphere] + 1 :] = 0.0  # these joints lie beyond the contact
        pair = f"{LINK_NAME_PREFIX}{link_indices[sphere] + 1}", self._items[box].name
        return LinkContact(pair, force, joint_torques)


def _build_link_spheres(profile: Profile) -> tuple[np.ndarray, np.ndarray]:
    """Return each sphere's link index (S,), and a (4 dof, S) matrix of homogeneous centres.

    A sphere's column has its centre in its own link's four rows, and is zero in the others.
    """
    chain, radius = profile.chain, profile.link_radius
    flange = chain.flange[:3, 3]
    flange_distance = float(np.linalg.norm(flange))
    ends = [*chain.origins[1:, :3, 3], flange]
    # The last capsule's cap ends at the flange. The hand, which Bullet simulates, begins there.
    starts = [np.zeros(3)] * chain.dof
    ends[-1] = flange - radius * chain.flange[:3, 2]
    if flange_distance < radius:
        starts[-1] = ends[-1]
        previous_length = float(np.linalg.norm(ends[-2])) if chain.dof > 1 else 0.0
        if previous_length > radius:
            ends[-2] = ends[-2] * (1 - radius / previous_length)
    link_indices, centres = [], []
    for index, (start, end) in enumerate(zip(starts, ends, strict=True)):
        count = 1 + math.ceil(math.dist(start, end) / (SPHERE_SPACING_FRACTION * radius))
        link_indices += [index] * count
        centres.append(np.linspace([*start, 1.0], [*end, 1.0], count))
    matrix = np.zeros((len(link_indices), chain.dof, 4))
    matrix[np.arange(len(link_indices)), link_indices] = np.concatenate(centres)
    return np.array(link_indices), matrix.reshape(len(link_indices), -1).T
