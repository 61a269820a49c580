"""Saving raw messages as MCAP files for rosbag2 and Foxglove, and camera images as clips."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
from mcap.writer import Writer
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from robogate_ros.recordings.decoding.raw import RawBatch, merge_batches
from robogate_ros.recordings.file_names import format_clip_name
from robogate_ros.recordings.retention import enforce_quota
from robogate_ros.recordings.video.spool import Spool
from robogate_ros.recordings.video.window import RecordingWindow, measure_window
from robogate_ros.system.file_types import CLIP, RECORDING
from robogate_ros.system.owned_files import write_own_file

# A channel's QoS in rosbag2's form. A file without metadata.yaml is read as the oldest bag version,
# whose policies are integers: keep last, reliable (which suits any subscriber), and the durability.
_QOS_TEMPLATE = """\
- history: 1
  depth: 10
  reliability: 1
  durability: {durability}
  deadline: {{sec: 9223372036, nsec: 854775807}}
  lifespan: {{sec: 9223372036, nsec: 854775807}}
  liveliness: 1
  liveliness_lease_duration: {{sec: 9223372036, nsec: 854775807}}
  avoid_ros_namespace_conventions: false
"""
_TRANSIENT_LOCAL, _VOLATILE = 1, 2


def save_recording(
    directory: Path,
    name: str,
    batches: Sequence[RawBatch],
    max_bytes: int,
    spool: Spool | None = None,
    window: RecordingWindow | None = None,
) -> Path | None:
    """Write one recording, then delete the oldest recordings that exceed the quota.

    Args:
        directory: The directory of all recordings. It is created if necessary.
        name: The file stem, to which `.mcap` is appended.
        batches: The messages to save.
        max_bytes: The quota for our recordings in `directory`. Other files are neither counted
            nor deleted.
        spool: The source of the clips and of further topics, if any.
        window: The span to take from `spool`. The default is that of `batches`.

    Returns:
        The new MCAP file, or None if the recording alone exceeds `max_bytes`. No other recording
        is deleted to make room for it.

    Raises:
        OSError: A file cannot be written, or its name is taken by a file that we did not write.
    """
    window = window or measure_window(batches)
    content = _encode_mcap(_add_spooled_batches(batches, spool, window))
    if len(content) > max_bytes:
        return None
    path = directory / f"{name}.mcap"
    write_own_file(path, content, RECORDING)
    if spool and window:
        write_clips(directory, name, spool, window)
    enforce_quota(directory, max_bytes)
    return path if path.exists() else None


def write_messages(
    directory: Path,
    name: str,
    batches: Sequence[RawBatch],
    spool: Spool | None,
    window: RecordingWindow | None,
) -> None:
    """Write the MCAP file of a recording atomically, whatever its size.

    Args:
        directory: The directory of all recordings. It is created if necessary.
        name: The file stem, to which `.mcap` is appended.
        batches: The messages to save.
        spool: The source of further topics, if any.
        window: The span to take from `spool`.

    Raises:
        OSError: The file cannot be written, or its name is taken by a file that we did not write.
    """
    content = _encode_mcap(_add_spooled_batches(batches, spool, window))
    write_own_file(directory / f"{name}.mcap", content, RECORDING)


def write_clips(directory: Path, name: str, spool: Spool, window: RecordingWindow) -> None:
    """Write a clip atomically for each camera that delivered an image.

    Args:
        directory: The directory of all recordings. It is created if necessary.
        name: The recording's name, with which each file name starts.
        spool: The source of the frames.
        window: The span of the clips.

    Raises:
        OSError: A file cannot be written, or its name is taken by a file that we did not write.
    """
    # Imported lazily, so that a spec without `recording` does not need PyAV.
    from robogate_ros.recordings.video.codec import build_clip

    for topic, frames in spool.read_frames(window).items():
        write_own_file(directory / format_clip_name(name, topic), build_clip(frames), CLIP)


def _add_spooled_batches(
    batches: Sequence[RawBatch], spool: Spool | None, window: RecordingWindow | None
) -> list[RawBatch]:
    """A topic that is in both sources is taken from `batches`."""
    topics = {batch.topic for batch in batches}
    spooled_batches: list[RawBatch] = []
    if spool and window:
        with suppress(OSError):  # `write_clips` reports it, and `batches` are still saved
            spooled_batches = spool.read_batches(window)
    return [*batches, *(batch for batch in spooled_batches if batch.topic not in topics)]


def _encode_mcap(batches: Sequence[RawBatch]) -> bytes:
    """Return an indexed MCAP file with zstd chunks, with all messages in order of receipt."""
    buffer = BytesIO()
    writer = Writer(buffer)
    writer.start(profile="ros2", library="robogate_ros")
    messages: list[tuple[int, int, bytes]] = []
    sort_keys = [np.zeros(0, np.int64)]
    latched_topics = {batch.topic for batch in batches if batch.is_transient_local}
    for batch in merge_batches(batches):
        definition = batch.definition.encode() or _get_message_definition(batch.type_name)
        schema = writer.register_schema(batch.type_name, "ros2msg", definition)
        durability = _TRANSIENT_LOCAL if batch.topic in latched_topics else _VOLATILE
        metadata = {"offered_qos_profiles": _QOS_TEMPLATE.format(durability=durability)}
        channel = writer.register_channel(batch.topic, "cdr", schema, metadata)
        messages += [
            (channel, *message) for message in zip(batch.received_ns, batch.payloads, strict=True)
        ]
        # The running maximum preserves a topic's order if the wall clock steps back.
        sort_keys.append(np.maximum.accumulate(batch.received_ns))
    for index in np.concatenate(sort_keys).argsort(kind="stable").tolist():
        channel, received_ns, payload = messages[index]
        writer.add_message(channel, received_ns, payload, received_ns)
    writer.finish()
    return buffer.getvalue()


@cache
def _get_message_definition(type_name: str) -> bytes:
    """Return the type's .msg text with its dependencies. It is empty if unknown, as in rosbag2."""
    typestore = _get_standard_typestore()
    _register_installed_type(typestore, type_name)
    try:
        return typestore.generate_msgdef(type_name, ros_version=2)[0].encode()
    except (KeyError, TypesysError):
        return b""


@cache
def _get_standard_typestore() -> Typestore:
    return get_typestore(Stores.ROS2_JAZZY)


def _register_installed_type(typestore: Typestore, type_name: str) -> None:
    """Driver and controller types differ by distribution, so read them from the sourced one."""
    if type_name in typestore.fielddefs:
        return
    package = type_name.split("/")[0]
    for prefix in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep):
        path = Path(prefix, "share", f"{type_name}.msg")
        if prefix and path.is_file():
            text = path.read_text(encoding="utf-8")
            typestore.register(get_types_from_msg(text, type_name))
            for field_package, name in re.findall(r"^\s*(?:(\w+)/)?([A-Z]\w*)", text, re.MULTILINE):
                _register_installed_type(typestore, f"{field_package or package}/msg/{name}")
            return
