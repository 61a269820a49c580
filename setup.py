import re
from glob import glob
from pathlib import Path

from setuptools import find_packages, setup

PACKAGE = "robogate_ros"
VERSION = re.findall(r"<version>(.+)</version>", Path("package.xml").read_text())[0]
MESSAGE_PACKAGES = [
    "diagnostic-msgs",
    "geometry-msgs",
    "sensor-msgs",
    "std-srvs",
    "trajectory-msgs",
    "visualization-msgs",
]
MESSAGE_BUILD_TOOLS = [
    "ament-cmake",
    "ament-cmake-gmock",
    "ament-cmake-gtest",
    "ament-cmake-include-directories",
    "ament-cmake-pytest",
    "ament-cmake-ros",
    "ament-package",
    "python-cmake-module",
    "rosidl-core-generators",
    "rosidl-default-generators",
]

setup(
    name=PACKAGE,
    version=VERSION,
    description="Go/no-go validation of manipulation policies on UR and Franka arms",
    license="MIT",
    maintainer="The robogate_ros maintainers",
    maintainer_email="maintainers@example.org",
    python_requires=">=3.10",
    packages=find_packages(include=["robogate_ros*", "sim_bridge*"]),
    package_data={"": ["py.typed", "**/*.yaml", "**/*.j2", "**/*.html", "**/*.css", "**/*.js"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        # Where `ros2 run` looks. pip puts its own script in bin/, and colcon replaces this one.
        (f"lib/{PACKAGE}", ["resource/robogate"]),
        (f"share/{PACKAGE}/launch", glob("launch/*.xml")),
        (f"share/{PACKAGE}/config", glob("config/*.*")),
    ],
    install_requires=[
        "backports.zstd>=1; python_version < '3.14'",
        "click>=8.2",
        "contourpy>=1.2",
        "filelock>=3.13",
        "jinja2>=3.1",
        "lz4>=4",
        "mcap>=1.2",
        "numpy>=1.26",
        "pybullet>=3.2.6",
        "pydantic>=2.11",
        "pyyaml>=6",
        "rich>=13",
        "rosbags>=0.11",
        "ruamel.yaml>=0.17",
        "scikit-learn>=1.4",
        "scipy>=1.11",
        "threadpoolctl>=3.1",
        "transforms3d>=0.4.2",
    ],
    extras_require={
        "ros": [
            "ros-jazzy-rclpy==7.1.6",
            "ros-jazzy-rmw-fastrtps-cpp==8.4.3",
            *(f"ros-jazzy-{name}==5.3.6" for name in MESSAGE_PACKAGES),
        ],
        # An extra, because PyAV's wheels also bundle GPL encoders, which we do not use.
        "video": ["av>=17"],
        "servers": ["msgpack>=1", "pyzmq>=25", "websockets>=15"],
        "dask": ["distributed>=2024.1"],
        # h5py has no wheel for Python 3.15.
        "datasets": ["av>=12", "h5py>=3.10; python_version < '3.15'", "pyarrow>=15"],
        "test": [
            "cyclonedds>=11.1",
            "hypothesis",
            "import-linter",
            "msgpack-numpy",
            "mypy",
            "psutil",
            "pytest",
            "pytest-timeout",
            "pytest-xdist",
            "ruff",
            "types-PyYAML",
        ],
        # Builds substitutes for the vendors' message packages, which no registry has.
        "test-ros": [
            "catkin_pkg",
            *(f"ros-jazzy-{name}" for name in MESSAGE_BUILD_TOOLS),
        ],
        "bench": ["dtaidistance", "dtw-python"],
    },
    entry_points={"console_scripts": ["robogate = robogate_ros.cli.main:main"]},
)
