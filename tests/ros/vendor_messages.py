"""Builds substitutes for the vendors' interface packages, which no wheel provides.

They have only the fields that the project reads, in the same order as the real packages.
"""

import os
import subprocess
import sys
import sysconfig
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

POINT_TYPE = "trajectory_msgs/JointTrajectoryPoint"
PACKAGES = {
    "ur_dashboard_msgs": {"msg/SafetyMode.msg": ["uint8 mode"]},
    "control_msgs": {
        "msg/JointTrajectoryControllerState.msg": [
            "std_msgs/Header header",
            "string[] joint_names",
            *(f"{POINT_TYPE} {name}" for name in ("reference", "feedback", "error", "output")),
        ],
        "msg/GripperCommand.msg": ["float64 position", "float64 max_effort"],
        "action/GripperCommand.action": [
            *("GripperCommand command", "---", "float64 position", "float64 effort"),
            *("bool stalled", "bool reached_goal", "---"),
        ],
        "action/ParallelGripperCommand.action": [
            *("sensor_msgs/JointState command", "---", "sensor_msgs/JointState state"),
            *("bool stalled", "bool reached_goal", "---"),
        ],
        "action/FollowJointTrajectory.action": [
            *("trajectory_msgs/JointTrajectory trajectory", "---"),
            *("int32 error_code", "string error_string", "---"),
        ],
    },
}
MANIFEST_TEMPLATE = """<package format="3"><name>{name}</name><version>0.0.0</version>
<description>For tests</description><maintainer email="a@example.org">Tests</maintainer>
<license>MIT</license><member_of_group>rosidl_interface_packages</member_of_group></package>
"""
# The wheels' Python generator targets name include directories that they do not ship.
CMAKE_TEMPLATE = """cmake_minimum_required(VERSION 3.20)
project({name})
foreach(dependency ament_cmake rosidl_default_generators action_msgs sensor_msgs trajectory_msgs)
  find_package(${{dependency}} REQUIRED)
endforeach()
rosidl_generate_interfaces({name} {files} DEPENDENCIES sensor_msgs std_msgs trajectory_msgs)
get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "rosidl_generator_py$")
set_target_properties(${{imported}} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
ament_package()
"""


def compute_fingerprint() -> str:
    """Return a hash of every input that invalidates a cached build."""
    inputs = f"{PACKAGES}{CMAKE_TEMPLATE}{find_spec('rclpy').origin}"
    return sha256(inputs.encode()).hexdigest()[:12]


def build_packages(directory: Path) -> dict[str, str]:
    """Build into `directory` unless cached, and return the environment variables to load it."""
    prefix = directory / "install"
    prefix_path = os.pathsep.join(filter(None, [os.environ.get("AMENT_PREFIX_PATH"), sys.prefix]))
    for name, files in PACKAGES.items():
        if (prefix / "share" / name / "package.xml").exists():
            continue
        source, build_directory = directory / name, directory / f"build_{name}"
        for path, lines in files.items():
            (source / path).parent.mkdir(parents=True, exist_ok=True)
            (source / path).write_text("\n".join(lines) + "\n")
        (source / "package.xml").write_text(MANIFEST_TEMPLATE.format(name=name))
        (source / "CMakeLists.txt").write_text(
            CMAKE_TEMPLATE.format(name=name, files=" ".join(files))
        )
        settings = {
            "CMAKE_INSTALL_PREFIX": prefix,
            "CMAKE_PREFIX_PATH": prefix_path.replace(os.pathsep, ";"),
            "Python3_EXECUTABLE": sys.executable,
            "BUILD_TESTING": "OFF",
        }
        for arguments in (
            [
                "-S",
                source,
                "-B",
                build_directory,
                *(f"-D{key}={value}" for key, value in settings.items()),
            ],
            ["--build", build_directory, "--parallel", "2", "--target", "install"],
        ):
            environment = os.environ | {"AMENT_PREFIX_PATH": prefix_path}
            process = subprocess.run(
                ["cmake", *arguments], env=environment, capture_output=True, text=True
            )
            assert process.returncode == 0, process.stdout[-3000:] + process.stderr[-3000:]
    site_packages = prefix / "lib" / f"python{sysconfig.get_python_version()}" / "site-packages"
    return {
        name: os.pathsep.join(filter(None, [str(path), os.environ.get(name)]))
        for name, path in (("PYTHONPATH", site_packages), ("LD_LIBRARY_PATH", prefix / "lib"))
    }
