"""The names of a recording's files: one MCAP file, and one clip for each camera."""

import re
from pathlib import Path

RECORDINGS_DIRECTORY = "recordings"
CLIP_SUFFIX = ".webm"
# A file of a trial's or an alarm's recording, or the temporary file of one that a killed process
# left behind. A file that a user has renamed, or copied to another name, is theirs.
RECORDING_FILE_PATTERN = re.compile(
    r"\.?(?P<name>trial-(?P<trial_id>\d+)|\d{8}T\d{6}\.\d{6}Z-\w*)"
    r"(\.mcap|\.(?P<camera>[\w-]+)\.webm)(?P<temporary>(\.[0-9a-f]{8})?\.part)?"
)


def format_trial_name(trial_id: int) -> str:
    """Return the name of the recording of `trial_id`, such as "trial-000001"."""
    return f"trial-{trial_id:06d}"


def is_trial_recording(path: Path) -> bool:
    """Return whether `path` is the agent's recording of one trial, which is scored whole."""
    return path.match(f"{RECORDINGS_DIRECTORY}/trial-*.mcap")


def format_clip_name(name: str, topic: str) -> str:
    """Return the file name of the clip of `topic` in the recording `name`."""
    return f"{name}.{topic.strip('/').replace('/', '-')}{CLIP_SUFFIX}"  # no ROS name has a hyphen


def list_clips(directory: Path, name: str) -> dict[str, Path]:
    """Return the clips of the recording `name` in `directory`, by topic."""
    paths = sorted(directory.glob(f"{name}.*{CLIP_SUFFIX}"))
    return {"/" + path.stem.removeprefix(f"{name}.").replace("-", "/"): path for path in paths}
