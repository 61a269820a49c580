"""Force closure of any set of contacts, after Ferrari and Canny (1992)."""

from dataclasses import dataclass

import numpy as np

CONE_EDGE_COUNT = 8


@dataclass(frozen=True)
class Contacts:
    """Point contacts with friction, all in one coordinate frame."""

    points: np.ndarray  # (K, 3), m
    normals: np.ndarray  # (K, 3), pointing into the object
    friction: float  # Coulomb coefficient


def compute_cone_edges(contacts: Contacts, edges: int = CONE_EDGE_COUNT) -> np.ndarray:
    """Return `edges` unit forces on the friction cone of each of `contacts`, as (K, edges, 3)."""
    normals = contacts.normals / np.linalg.norm(contacts.normals, axis=1, keepdims=True)
    minor_axes = np.abs(normals).argmin(axis=1)
    tangents = np.cross(normals, np.eye(3)[minor_axes])
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    bitangents = np.cross(normals, tangents)
    angles = 2 * np.pi * np.arange(edges)[:, None] / edges
    shear = np.cos(angles) * tangents[:, None] + np.sin(angles) * bitangents[:, None]
    return (normals[:, None] + contacts.friction * shear) / np.hypot(1.0, contacts.friction)


def compute_primitive_wrenches(
    contacts: Contacts, centre: np.ndarray, length: float = 1.0, edges: int = CONE_EDGE_COUNT
) -> np.ndarray:
    """Return the wrench [f, (p - centre) x f / length] of each cone edge f, as (K * edges, 6).

    Args:
        contacts: The K contacts, at the points p.
        centre: The point (3,) about which torques are taken, in m in the frame of `contacts`.
        length: The characteristic length that scales torques, m.
        edges: The number of edges of each friction cone.
    """
    forces = compute_cone_edges(contacts, edges)
    torques = np.cross((contacts.points - centre)[:, None], forces) / length
    return np.concatenate([forces, torques], axis=2).reshape(-1, 6)


def compute_inscribed_radius(wrenches: np.ndarray) -> float:
    """Return the distance from the origin to the nearest facet of the hull of `wrenches` (N, D).

    It is 0 unless the origin is strictly inside the hull.
    """
    from scipy.spatial import ConvexHull  # slow to import, and most commands never need it

    if np.linalg.matrix_rank(wrenches - wrenches[0], tol=1e-9) < wrenches.shape[1]:
        return 0.0
    # Symmetric grasps put many points on one facet; joggled input (QJ) keeps Qhull stable.
    radius = -float(ConvexHull(wrenches, qhull_options="QJ Pp").equations[:, -1].max())
    return radius if radius > 1e-7 else 0.0


def epsilon(
    contacts: Contacts, centre: np.ndarray, length: float = 1.0, edges: int = CONE_EDGE_COUNT
) -> float:
    """Return the largest wrench that contact forces summing to 1 N resist in every direction.

    Args:
        contacts: The contacts on the object.
        centre: The point (3,) about which torques are taken, in m in the frame of `contacts`.
        length: The characteristic length by which torques are divided, m.
        edges: The number of edges of each friction cone.

    Returns:
        The Ferrari-Canny epsilon metric. Zero means no force closure.
    """
    return compute_inscribed_radius(compute_primitive_wrenches(contacts, centre, length, edges))
