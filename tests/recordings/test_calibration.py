"""Calibration of the wrench sensor with a known mass."""

from dataclasses import replace

import numpy as np
import pytest

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.robot.profile_writer import write_wrench_section
from robogate_ros.recordings.preflight.calibration import calibrate_wrench
from tests.recordings.static_wrench import CALIBRATION_POSES, compute_static_reading

UR = load_profile("ur5e")


@pytest.mark.parametrize("axes", ["sensor", "base"])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("name", ["ur5e", "fr3"])
def test_calibration_recovers_sign_axes_bias_and_payload(tmp_path, name, sign, axes):
    profile, path = load_profile(name), tmp_path / "cell.yaml"
    readings = [
        compute_static_reading(profile, tilts, mass_kg, sign, axes)
        for tilts, mass_kg in CALIBRATION_POSES
    ]
    path.write_text(f"# the left cell\nextends: {name}\nwrench:\n  frame: mine  # as labelled\n")
    write_wrench_section(
        path, str(path), calibrate_wrench(profile, readings, 1.0).to_profile_keys()
    )
    measured = load_profile(path)
    assert (measured.wrench.sign, measured.wrench.axes) == (sign, axes)
    assert measured.wrench.payload == pytest.approx(0.4, abs=1e-4)
    assert "# the left cell" in path.read_text()
    assert "# as labelled" in path.read_text()
    held_out = compute_static_reading(profile, (-0.9, 0.4), 0.0, sign, axes)
    pose = measured.chain.tool_poses(held_out.joints)
    expected = measured.compute_unloaded_wrench(pose) + measured.bias_at_tool
    np.testing.assert_allclose(
        measured.transform_wrench_to_tool(held_out.wrench, pose), expected, atol=1e-3
    )


def test_calibration_rejects_inconsistent_readings():
    readings = [compute_static_reading(UR, tilts, mass_kg) for tilts, mass_kg in CALIBRATION_POSES]
    with pytest.raises(BadInput, match=r"read 1\.00 kg for a weight of 2"):
        calibrate_wrench(UR, readings, 2.0)
    with pytest.raises(BadInput, match="3 poses with an empty gripper"):
        calibrate_wrench(UR, [readings[0], *readings[:2], *readings[3:]], 1.0)
    misaligned = replace(UR, wrench=UR.wrench.model_copy(update={"rpy": (0, 1.57, 0)}))
    with pytest.raises(BadInput, match=r"wrench\.rpy"):
        calibrate_wrench(misaligned, readings, 1.0)
