import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/find_python.sh"


@pytest.fixture
def find_python(tmp_path):
    """Run the script with only mock interpreters on the PATH. Each has the given shell body."""

    def run_script(interpreters, **environment):
        for name in ("cat", "dirname", "seq"):
            (tmp_path / name).symlink_to(shutil.which(name))
        for name, body in interpreters.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{body}\necho {name}\n")
            (tmp_path / name).chmod(0o755)
        environment["PATH"] = str(tmp_path)
        process = subprocess.run([SCRIPT], env=environment, capture_output=True, text=True)
        return process.stdout.strip()

    return run_script


@pytest.mark.parametrize(
    ("interpreters", "expected"),
    [
        ({"python3": "", "python3.15": "", "python3.14": "", "python3.12": ""}, "python3.14"),
        (
            {"python3": "", "python3.14": "exit 127", "python3.12": "", "python3.10": ""},
            "python3.12",
        ),
        ({"python3": "", "python3.15": ""}, "python3"),
        ({"python3": "exit 1"}, ""),
    ],
)
def test_newest_interpreter_with_rclpy_wheels_is_selected(find_python, interpreters, expected):
    assert find_python(interpreters) == expected


def test_sourced_ros_selects_interpreter_that_imports_rclpy(find_python):
    lacks_rclpy = 'case "$2" in *rclpy*) exit 1;; esac'
    interpreters = {"python3": lacks_rclpy, "python3.14": lacks_rclpy, "python3.12": ""}
    assert find_python(interpreters, ROS_DISTRO="jazzy") == "python3.12"
