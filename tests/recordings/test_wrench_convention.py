"""UR's three wrench conventions, against the transforms that each driver applies."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import load_profile
from robogate_ros.recordings.bags.bag import open_bag
from robogate_ros.recordings.preflight.calibration import WrenchReading
from robogate_ros.recordings.preflight.wrench_convention import (
    CONVENTIONS,
    calibrate_with_convention,
    check_convention,
    detect_bag_convention,
    set_convention,
)
from tests.recordings.driver_messages import DriverMessageLog
from tests.recordings.static_wrench import BIAS, CALIBRATION_POSES

UR = load_profile("ur5e")
TURNED_UR = replace(
    UR, wrench=UR.wrench.model_copy(update={"xyz": (0.02, 0, 0.15), "rpy": (0.2, 0, 1.2)})
)


def publish_wrench(profile, convention, force, point):
    """Return what a driver publishes for `force` at `point`, both in the flange frame."""
    rotation, offset = Rotation.from_euler("xyz", profile.wrench.rpy), profile.wrench.xyz
    torque = np.cross(point, force)
    if convention == "inverted":
        force = rotation.apply(force)
        return np.r_[force, rotation.apply(torque) + np.cross(offset, force)]
    if convention == "tcp":
        torque = torque - np.cross(offset, force)
    return rotation.inv().apply([force, torque]).ravel()


def weigh_mass(profile, convention, centre):
    readings = []
    for tilts, mass_kg in CALIBRATION_POSES:
        q = UR.home + np.r_[0, 0, 0, tilts, 0]
        flange = UR.chain.tool_poses(q) @ np.linalg.inv(UR.chain.tool)
        wrench = publish_wrench(profile, convention, -9.81 * mass_kg * flange[2, :3], centre)
        readings.append(WrenchReading(q, wrench + BIAS, np.full(6, 0.2), mass_kg > 0))
    return calibrate_with_convention(profile, readings, 1.0)


@pytest.mark.parametrize("profile", [UR, TURNED_UR], ids=["straight", "turned"])
@pytest.mark.parametrize("convention", CONVENTIONS)
def test_declared_convention_gives_the_wrench_at_the_tool_point(profile, convention):
    force, point, tool = np.array([20.0, -5, 3]), np.array([0.01, 0.03, 0.1]), UR.chain.tool
    published = publish_wrench(profile, convention, force, point)
    actual = set_convention(profile, convention).transform_wrench_to_tool(published, np.eye(4))
    expected = np.array([force, np.cross(point - tool[:3, 3], force)]) @ tool[:3, :3]
    np.testing.assert_allclose(actual, expected.ravel(), atol=1e-9)


@pytest.mark.parametrize("profile", [UR, TURNED_UR], ids=["straight", "turned"])
@pytest.mark.parametrize("convention", CONVENTIONS)
def test_weighing_finds_the_convention_whatever_was_declared(profile, convention):
    calibration, actual = weigh_mass(set_convention(profile, "flange"), convention, [0, 0.01, 0.18])
    assert actual == convention and calibration.weighed == pytest.approx(1.0)


def test_weighing_refuses_a_weight_that_is_halfway_between_two_conventions():
    with pytest.raises(BadInput, match="grip the weight at its centre"):
        weigh_mass(UR, "tcp", [0, 0, 0.23])


@pytest.mark.parametrize(
    ("convention", "label", "force", "point", "expected"),
    [
        *(
            (convention, "tool0", [9, 6, 20], [0, 0, 0.17], convention)
            for convention in CONVENTIONS
        ),
        ("flange", "tool0", [0, 0, 20], [0.05, 0, 0.155], None),  # the same under all three
        ("flange", "tool0", [20, 0, 0], [0, 0, 0.08], None),
        ("tcp", "tool0_controller", [20, 0, 0], [0, 0, 0.31], None),  # on a long held object
    ],
)
def test_bag_of_an_older_driver_shows_its_convention_only_by_a_lateral_load(
    convention, label, force, point, expected, tmp_path
):
    message_log, rng = DriverMessageLog(UR), np.random.default_rng(0)
    load = publish_wrench(UR, convention, np.array(force, dtype=float), point)
    for index in range(100):
        noise = rng.normal(0, np.repeat(UR.wrench.noise, 3))
        message_log.add_wrench(2 * index, BIAS + noise + (index >= 60) * load, frame=label)
    with open_bag(message_log.write_bag(tmp_path / "bag")) as bag:
        assert detect_bag_convention(bag, UR).wrench.convention == expected


@pytest.mark.parametrize(
    ("convention", "label", "expected_levels"),
    [
        (None, "tool0", ["fault"]),
        ("inverted", "tool0", ["ok"]),
        ("inverted", "tool0_controller", ["fault"]),  # The driver has been upgraded since.
        (None, "tool0_controller", []),
    ],
)
def test_preflight_requires_a_convention_that_fits_the_label(convention, label, expected_levels):
    findings = check_convention(set_convention(UR, convention), {label})
    assert [finding.level for finding in findings] == expected_levels
