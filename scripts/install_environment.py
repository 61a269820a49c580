"""Installs one layer of the virtual environment of `make demo` and `make test`.

It runs before any dependency exists, so it uses only the standard library.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
MAX_ROS_WHEEL_PYTHON = (3, 14)
# Built from source where they have no wheel: PyBullet after Python 3.11, and lz4 after 3.14.
COMPILED_PACKAGES = ("lz4", "pybullet")
PROGRESS_PERIOD_S = 15
PIP_INSTALL = ("install", "--quiet", "--constraint", str(ROOT / "requirements.lock"))
# empy is pure Python, and is published only as a source archive.
WHEELS_ONLY = ("--only-binary", ":all:", "--no-binary", "empy")


def check_ros_wheels() -> None:
    """Exit with the cause and the fix unless this interpreter has rclpy wheels."""
    system = f"{platform.system()} {platform.machine()}"
    if system != "Linux x86_64":
        sys.exit(
            f"The rclpy wheels need Linux x86_64, and this is {system}. "
            "Install ROS 2 and source its setup.bash (docs/install.md)."
        )
    if sys.version_info[:2] > MAX_ROS_WHEEL_PYTHON:
        expected = ".".join(map(str, MAX_ROS_WHEEL_PYTHON))
        sys.exit(
            f"The rclpy wheels need Python 3.10 to {expected}, and {sys.executable} is "
            f"{platform.python_version()}. Put python{expected} on the PATH (for example with "
            f"`uv python install {expected}`), pass PYTHON=/path/to/python{expected} to make, or "
            "source a ROS 2 distribution."
        )


def check_toolchain(package_name: str) -> None:
    """Exit with the fix unless the compilers and headers that `package_name` needs exist."""
    compilers = [
        (os.environ.get(variable) or sysconfig.get_config_var(variable)).split()[0]
        for variable in ("CC", "CXX")
    ]
    missing = [f"the compiler {name}" for name in compilers if not shutil.which(name)]
    header_path = Path(sysconfig.get_path("include"), "Python.h")
    if not header_path.exists():
        missing.append(f"the header {header_path}")
    if missing:
        version = sysconfig.get_python_version()
        sys.exit(
            f"{package_name} has no wheel for Python {version} and must be compiled, but this "
            f"machine lacks {' and '.join(missing)}. "
            f"On Debian or Ubuntu: sudo apt install g++ python{version}-dev"
        )


def build_pip_command(python: Path, *arguments: str) -> list[str]:
    """The command that makes the interpreter `python` install `arguments` at locked versions."""
    return [str(python), "-m", "pip", *PIP_INSTALL, *arguments]


def compile_package(python: Path, package_name: str) -> None:
    """Install `package_name` from source for `python`, and print the progress of its build."""
    print(f"Compiling {package_name}, which has no wheel for this Python. pip caches the result.")
    start_time, object_count = time.monotonic(), 0
    with tempfile.TemporaryDirectory() as build_directory:
        # Debug information only slows the build. CFLAGS would replace -O3, not extend it.
        flags = f"{os.environ.get('CPPFLAGS', '')} -g0"
        environment = os.environ | {"TMPDIR": build_directory, "CPPFLAGS": flags}
        with subprocess.Popen(build_pip_command(python, package_name), env=environment) as build:
            while True:
                try:
                    build.wait(PROGRESS_PERIOD_S)
                    break
                except subprocess.TimeoutExpired:
                    names = [name for _, _, files in os.walk(build_directory) for name in files]
                    object_count = max(object_count, sum(name.endswith(".o") for name in names))
                    elapsed_s = time.monotonic() - start_time
                    print(f"  {object_count} files compiled after {elapsed_s:.0f} s")
    if build.returncode:
        raise subprocess.CalledProcessError(build.returncode, build.args)


def create_environment(directory: Path, has_sourced_ros: bool) -> None:
    """Create the environment in `directory`, with the project and none of its extras.

    With `has_sourced_ros`, it also sees the system's packages, which rclpy imports.
    """
    print(f"Setting up {directory} with Python {platform.python_version()}.")
    python = directory / "bin/python"
    options = ["--system-site-packages"] if has_sourced_ros else []
    subprocess.run([sys.executable, "-m", "venv", "--clear", *options, directory], check=True)
    subprocess.run(build_pip_command(python, "--upgrade", "pip"), check=True)
    for package_name in COMPILED_PACKAGES:
        wheel_command = build_pip_command(python, *WHEELS_ONLY, package_name)
        if subprocess.run(wheel_command, capture_output=True).returncode:
            check_toolchain(package_name)
            compile_package(python, package_name)
    install_project(python, "")


def install_project(python: Path, extras: str) -> None:
    """Install the project for `python` from wheels, with the comma-separated `extras`."""
    print(f"Installing the libraries{f' of the extras {extras}' if extras else ''}.")
    requirement = f"{ROOT}[{extras}]" if extras else str(ROOT)
    command = build_pip_command(python, *WHEELS_ONLY, "--editable", requirement)
    # setuptools prints this notice for each editable install.
    environment = os.environ | {"PYTHONWARNINGS": "ignore:Editable installation"}
    subprocess.run(command, env=environment, check=True)


def run_command() -> None:
    """Install the layer that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layer", choices=("check-ros", "core", "extras"))
    parser.add_argument("directory", type=Path)
    parser.add_argument("extras", nargs="?", default="")
    arguments = parser.parse_args()
    if arguments.layer == "check-ros":
        check_ros_wheels()
    elif arguments.layer == "core":
        create_environment(arguments.directory, bool(os.environ.get("ROS_DISTRO")))
    else:
        install_project(arguments.directory / "bin/python", arguments.extras)


if __name__ == "__main__":
    try:
        run_command()
    except subprocess.CalledProcessError as error:
        sys.exit(f"The set-up stopped, because this failed: {' '.join(map(str, error.cmd))}")
