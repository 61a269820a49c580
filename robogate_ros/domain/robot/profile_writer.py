"""Writing calibration results into a user's profile file, preserving its comments."""

import os
from collections.abc import Mapping
from io import StringIO
from pathlib import Path

from ruamel.yaml import YAML

from robogate_ros.domain.documents import MAX_YAML_BYTES, read_text
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.robot.files import BUILTIN_PROFILES
from robogate_ros.system.atomic_write import write_atomically


def write_wrench_section(path: Path, robot: str, keys: Mapping[str, object]) -> None:
    """Set keys in the `wrench` section of a profile file, atomically.

    Args:
        path: The profile file. It is created if it does not exist.
        robot: The built-in name or the path of the profile that a new file extends.
        keys: The values to set.

    Raises:
        BadInput: `path` exists and is not a valid profile. It is left unchanged.
    """
    yaml = YAML()
    yaml.default_flow_style = None
    if path.exists():
        load_profile(path)
        document = yaml.load(read_text(path, MAX_YAML_BYTES))
    else:
        parent = robot if robot in BUILTIN_PROFILES else os.path.relpath(robot, path.parent)
        document = {"extends": parent}
    document.setdefault("wrench", {}).update(keys)
    text = StringIO()
    yaml.dump(document, text)
    write_atomically(path.resolve(), text.getvalue())
