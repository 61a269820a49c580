import platform
import sys
import sysconfig

import pytest

from scripts.install_environment import check_ros_wheels, check_toolchain


@pytest.fixture
def linux_x86_64(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")


@pytest.mark.usefixtures("linux_x86_64")
def test_interpreter_without_rclpy_wheels_is_refused_with_fix(monkeypatch):
    monkeypatch.setattr(sys, "version_info", (3, 14, 0))
    check_ros_wheels()
    monkeypatch.setattr(sys, "version_info", (3, 15, 0))
    with pytest.raises(SystemExit, match=r"Put python3\.14 on the PATH"):
        check_ros_wheels()


@pytest.mark.usefixtures("linux_x86_64")
def test_platform_without_rclpy_wheels_is_refused(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    with pytest.raises(SystemExit, match="this is Linux aarch64"):
        check_ros_wheels()


def test_missing_compiler_and_header_are_named(monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", "absent-compiler")
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(tmp_path))
    with pytest.raises(
        SystemExit, match=r"absent-compiler and the header .*Python\.h.*apt install"
    ):
        check_toolchain("pybullet")
