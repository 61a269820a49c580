"""How each output file is recognized by its content, as this or any earlier release wrote it."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from robogate_ros.system.owned_files import FileType

_HEAD_BYTES = 1 << 16  # holds a page's style sheet and its header
_PAGE_PATTERN = re.compile(
    rb'\s*<!doctype html>\n<html lang="en">\n<head>\n.*<p class="kind"><b>robogate</b> ', re.DOTALL
)
_JUNIT_PATTERN = re.compile(rb'<testsuites>\s*<testsuite name="robogate" tests=')
# The magic number, and a header record with the profile and the library.
_RECORDING_PATTERN = re.compile(rb"\x89MCAP0\r\n\x01.{8}\x04\0{3}ros2\x0c\0{3}robogate_ros", re.S)
_RECORDING_HEADER_BYTES = 64
CLIP_TITLE = "robogate_ros clip"
# The EBML magic number, and the title in the segment information.
_CLIP_PATTERN = re.compile(rb"\x1a\x45\xdf\xa3.*" + CLIP_TITLE.encode(), re.DOTALL)
_CLIP_HEADER_BYTES = 512


def read_head(path: Path, byte_count: int = _HEAD_BYTES) -> bytes:
    """Return at most the first `byte_count` bytes of the file `path`."""
    with path.open("rb") as file:
        return file.read(byte_count)


def _is_junit_file(path: Path) -> bool:
    """A file into which a user has merged other suites is no longer ours."""
    if not _JUNIT_PATTERN.match(read_head(path)):
        return False
    return path.read_bytes().count(b"<testsuite ") == 1


def _read_json_object(path: Path, keys: tuple[str, ...]) -> dict[str, Any]:
    """Return the object in `path` if it starts with `keys[0]` and has all `keys`, or else {}."""
    if not re.match(rb'\{\s*"%b":' % keys[0].encode(), read_head(path)):
        return {}
    document: dict[str, Any] = from_json(path.read_bytes())
    return document if document.keys() >= set(keys) else {}


def _define_json_type(name: str, *keys: str) -> FileType:
    return FileType(name, lambda path: bool(_read_json_object(path, keys)))


_AUDIT_KEYS = ("dataset", "format", "signals", "cannot_reveal", "scorers", "episodes")


def _is_keep_list(path: Path) -> bool:
    """A bare list has no mark of its writer, so it must equal that of the audit beside it."""
    audit = _read_json_object(path.with_name("audit.json"), _AUDIT_KEYS)
    try:
        names = [episode["name"] for episode in audit["episodes"] if episode["keep"]]
        keep_list = list(map(int, names)) if "LeRobot" in audit["format"] else names
    except (LookupError, TypeError):
        return False
    expected = f"{json.dumps(keep_list)}\n".encode()
    return read_head(path, len(expected) + 1) == expected


def _match_head(pattern: re.Pattern[bytes], byte_count: int, path: Path) -> bool:
    return bool(pattern.match(read_head(path, byte_count)))


PAGE = FileType("page", partial(_match_head, _PAGE_PATTERN, _HEAD_BYTES))
JUNIT = FileType("JUnit file", _is_junit_file)
RECORDING = FileType("recording", partial(_match_head, _RECORDING_PATTERN, _RECORDING_HEADER_BYTES))
CLIP = FileType("clip", partial(_match_head, _CLIP_PATTERN, _CLIP_HEADER_BYTES))
MODEL = FileType(
    "risk model", partial(_match_head, re.compile(rb'\{"format": ?"robogate risk model '), 64)
)
KEEP_LIST = FileType("list of episodes", _is_keep_list)
AUDIT_RESULT = _define_json_type("dataset audit", *_AUDIT_KEYS)
FIT_RESULT = _define_json_type("fit", "conditions", "outcome", "left_out", "without_outcome")
RANK_RESULT = _define_json_type("ranking", "checkpoints", "critical_frames", "in_metres")
REFERENCE = FileType(
    "nominal model",
    partial(_match_head, re.compile(rb'\{"sources": \{"format": \d+, "monitor": \{'), 64),
)
SUITE_RESULT = _define_json_type("suite result", "decision", "test_hash", "scorecard", "scenarios")
SWEEP_RESULT = _define_json_type("sweep result", "speeds", "seed", "expert", "policy", "gaps")
