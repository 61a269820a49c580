"""The readings of a wrist sensor at rest, computed by statics in the base frame."""

import numpy as np

from robogate_ros.recordings.preflight.calibration import WrenchReading

BIAS = np.array([2.0, -1.0, 3.0, 0.1, 0.2, -0.1])
# Offsets in rad of the two joints before the last, and the held mass in kg, in doctor's order.
CALIBRATION_POSES = [
    ((0, 0), 0.0),
    ((0.8, 0), 0.0),
    ((0, 0.8), 0.0),
    ((0, 0.8), 1.0),
    ((0, 0), 1.0),
]


def compute_static_reading(profile, tilts, mass_kg, sign=1, axes="sensor"):
    """Include an uncompensated payload of 0.4 kg, and a bias that rotates with the sensor."""
    q = profile.home.copy()
    q[-3:-1] += tilts
    tool = profile.chain.tool_poses(q)
    sensor = tool @ np.linalg.inv(profile.chain.tool) @ profile.wrench.pose
    wrench = np.zeros((2, 3))
    for mass, centre in ((0.4, [0.01, 0.02, -0.08, 1]), (mass_kg, [0, 0.01, 0.03, 1])):
        force = [0, 0, -9.81 * mass]
        wrench += [force, np.cross((tool @ centre)[:3] - sensor[:3, 3], force)]
    published = sign * wrench @ sensor[:3, :3] + BIAS.reshape(2, 3)
    if axes == "base":
        published = published @ sensor[:3, :3].T
    return WrenchReading(q, published.ravel(), np.full(6, 0.2), mass_kg > 0)
