"""The content of a profile that a campaign freezes."""

from pathlib import Path
from typing import Any

from robogate_ros.domain.documents import validate_document
from robogate_ros.domain.policy_files import FileScan
from robogate_ros.domain.robot.files import read_profile
from robogate_ros.domain.robot.sections import ProfileDocument

# These keys label the profile or locate its topics, and describe no hardware.
_UNFROZEN_KEYS: dict[str, Any] = {
    **dict.fromkeys(("name", "namespace", "topics", "best_effort"), True),
    "gripper": {"name": True, "grasp_signal": {"topic"}},
}


def read_profile_content(name_or_path: str, scan: FileScan) -> dict[str, Any]:
    """Return a profile as JSON data, with `extends` resolved and its URDF's SHA-256 as `urdf`.

    Keys at their defaults are omitted, so that a release may add keys without changing the result.

    Args:
        name_or_path: One of `BUILTIN_PROFILES`, or the path of a YAML file.
        scan: Records the files that are read.

    Raises:
        BadInput: The profile is invalid, or one of its files cannot be read.
    """
    data = read_profile(name_or_path, on_read=scan.observe_settled_path)
    document = validate_document(ProfileDocument, data, name_or_path)
    content = document.model_dump(mode="json", exclude=_UNFROZEN_KEYS, exclude_defaults=True)
    if document.urdf:
        content["urdf"] = scan.compute_digest(Path(document.urdf))
    return content
