"""Read bags as demonstrations: one bag per episode, resampled at a uniform rate.

A frame's action is the commanded joint position at the next frame. Drivers do not publish the
gripper command, so the next measured gripper width is used instead. A vacuum gripper is given the
width of fingers that close halfway while it holds an object.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.robot.driver_topics import resolve_driver_topics
from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.recordings.bags.bag import open_bag
from robogate_ros.recordings.decoding.assembler import SignalAssembler
from robogate_ros.recordings.decoding.routes import select_topics
from robogate_ros.recordings.demonstrations.dataset import (
    ACTION_FIELD,
    Dataset,
    Demonstration,
    ReadOptions,
)
from robogate_ros.recordings.demonstrations.episode_names import (
    EpisodeNameIndex,
    get_natural_sort_key,
)
from robogate_ros.recordings.preflight.wrench_convention import detect_bag_convention

DEFAULT_RATE_HZ = 20.0
MAX_GAP_S = 0.5  # between samples of a measured stream
ACTION_STREAMS = ("command", "joints")
TOPIC_ROLES = {"joints", "wrench", "command", "gripper", "marks"}
BAG_SUFFIXES = (".mcap", ".db3", ".bag", ".zstd")


def read_bags(path: Path, options: ReadOptions) -> Dataset:
    """Read a bag, or a directory with one bag per episode.

    Args:
        path: The bag or directory.
        options: Must have a `profile`. Its `action` is one of `ACTION_STREAMS`.

    Returns:
        Episodes with `joints` (rad), `tool_position` (m, base frame) and, where recorded,
        `gripper_width` (m), `rail_position` (m) and `force` (N, base frame).

    Raises:
        BadInput: If there is no bag, or a bag has a fault, a gap or a missing stream.
    """
    bag_paths = _find_bags(path)
    if not bag_paths:
        raise BadInput(
            f"{path} is not a LeRobot directory (with meta/ and data/), an HDF5 file "
            "(.hdf5, .h5), a bag or a directory of bags"
        )
    if options.profile is None:
        raise BadInput(f"{path} holds bags: specify the robot that they recorded with --robot")
    action_stream = options.action or "command"
    if action_stream not in ACTION_STREAMS:
        raise build_unknown_name_error("action field of a bag", action_stream, ACTION_STREAMS)
    name_index = EpisodeNameIndex(sorted(bag_paths, key=get_natural_sort_key))
    names, unselected_names = name_index.partition_names(options.episodes)
    rate_hz = options.rate or DEFAULT_RATE_HZ
    episodes, data_losses = [], []
    for name in names:
        signals, profile, bag_losses = _read_signals(bag_paths[name], options.profile)
        _validate_signals(name, signals, profile, action_stream)
        episodes.append(_resample_episode(name, signals, profile, action_stream, rate_hz))
        data_losses += [f"episode {name}: {loss}" for loss in bag_losses]
        options.on_progress(len(episodes), len(names))
    gripper_columns = ["gripper_width"] if "gripper_width" in episodes[0].fields else []
    return Dataset(
        episodes,
        format="bags",
        source=str(path),
        columns={ACTION_FIELD: [*options.profile.joint_names, *gripper_columns]},
        delta_actions=False,
        unselected_names=unselected_names,
        data_losses=data_losses,
    )


def _find_bags(path: Path) -> dict[str, Path]:
    """Map episode names to bags. Names omit the file suffix unless that makes two equal."""
    if path.is_file() or (path / "metadata.yaml").exists():
        candidates = [path]
    else:
        candidates = [entry for entry in path.iterdir() if not entry.name.startswith(".")]
    bag_paths = list(filter(_is_bag, candidates))
    by_stem = {bag.stem if bag.is_file() else bag.name: bag for bag in bag_paths}
    return by_stem if len(by_stem) == len(bag_paths) else {bag.name: bag for bag in bag_paths}


def _is_bag(path: Path) -> bool:
    if path.is_file():
        return path.suffix in BAG_SUFFIXES
    return any(entry.suffix in BAG_SUFFIXES for entry in path.iterdir())


def _read_signals(path: Path, profile: Profile) -> tuple[Signals, Profile, list[str]]:
    """Return the signals, `profile` as the bag's driver needs it, and the bag's data losses."""
    with open_bag(path) as bag:
        profile = detect_bag_convention(bag, resolve_driver_topics(profile, bag.topic_types))
        topics = [
            subscription.topic
            for subscription in select_topics(profile, bag.topic_types)
            if TOPIC_ROLES.intersection(subscription.roles)
        ]
        assembler = SignalAssembler(profile)
        topics += assembler.signal_topics
        batches = [assembler.assemble_signals(batch) for batch in bag.read_batches(topics)]
        return Signals.concatenate(batches), profile, bag.data_losses


def _validate_signals(name: str, signals: Signals, profile: Profile, action_stream: str) -> None:
    for event in signals.events:
        if event.kind == "fault":
            raise BadInput(f"episode {name}: {event.text}. Exclude it with --episodes")
    if len(signals.joints) < 2:
        raise BadInput(
            f"episode {name} has no field joints: {profile.topics.joints} has "
            f"{len(signals.joints)} samples, expected 2 or more"
        )
    if action_stream == "command" and not len(signals.command):
        raise BadInput(
            f"episode {name} has no field command, in joint positions: "
            "pass --action joints to use the measured joints as the actions"
        )
    for field in ("joints",) if profile.gripper.grasp_signal else ("joints", "gripper"):
        gaps_s = np.diff(getattr(signals, field).t)
        if (gaps_s > MAX_GAP_S).any():
            raise BadInput(
                f"episode {name}: field {field} has a gap of {gaps_s.max():.3g} s, over the "
                f"limit of {MAX_GAP_S} s. Exclude it with --episodes"
            )


def _resample_episode(
    name: str, signals: Signals, profile: Profile, action_stream: str, rate_hz: float
) -> Demonstration:
    t = np.arange(signals.joints.t[0], signals.joints.t[-1], 1 / rate_hz)
    next_t = t + 1 / rate_hz
    joints = _interpolate_stream(signals.joints, t)
    poses = profile.chain.tool_poses(joints)
    fields = {"joints": joints, "tool_position": poses[:, :3, 3]}
    if len(signals.base):
        translations = fields["rail_position"] = _interpolate_stream(signals.base, t)
        origin = translations[0] if profile.is_base_frame_moving else 0.0
        fields["tool_position"] = fields["tool_position"] + translations - origin
    actions = [_interpolate_commands(getattr(signals, action_stream), signals.joints, next_t)]
    if len(signals.gripper):
        fields["gripper_width"] = _sample_width(signals.gripper, profile, t)
        actions.append(_sample_width(signals.gripper, profile, next_t))
    if len(signals.wrench):
        sensor_wrench = _average_over_frames(signals.wrench, t, rate_hz)
        tool_wrench = profile.transform_wrench_to_tool(sensor_wrench, poses)
        force = (tool_wrench - profile.compute_unloaded_wrench(poses))[:, :3]
        # The sensor bias is constant in the tool frame: subtract it before rotating to the base.
        fields["force"] = np.einsum("tij,tj->ti", poses[:, :3, :3], force - force[:3].mean(axis=0))
    marks = tuple(replace(e, t=e.t - t[0]) for e in signals.events if e.kind.startswith("mark"))
    return Demonstration(name, "", t - t[0], fields | {ACTION_FIELD: np.hstack(actions)}, marks)


def _sample_width(gripper: Stream, profile: Profile, t: np.ndarray) -> np.ndarray:
    if not profile.gripper.grasp_signal:
        return _interpolate_stream(gripper, t)
    # The signal may be published only when it changes.
    levels = np.r_[0.0, gripper.values[:, 0]][gripper.t.searchsorted(t, side="right")]
    return profile.gripper.max_width * (1 - 0.5 * (levels[:, None] > 0.5))


def _interpolate_stream(stream: Stream, t: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(t, stream.t, column) for column in stream.values.T])


def _interpolate_commands(commands: Stream, joints: Stream, t: np.ndarray) -> np.ndarray:
    """Before the first command, the target is the measured position."""
    return np.where(
        t[:, None] < commands.t[0],
        _interpolate_stream(joints, t),
        _interpolate_stream(commands, t),
    )


def _average_over_frames(stream: Stream, t: np.ndarray, rate_hz: float) -> np.ndarray:
    """Average the samples of each frame period, which reduces a high-rate sensor's noise."""
    edge_times = np.r_[t, t[-1] + 1 / rate_hz] - 0.5 / rate_hz
    edges = np.searchsorted(stream.t, edge_times)
    cumulative_sums = np.pad(stream.values.cumsum(axis=0), ((1, 0), (0, 0)))[edges]
    sample_counts = np.diff(edges)[:, None]
    means = np.diff(cumulative_sums, axis=0) / np.maximum(sample_counts, 1)
    return np.where(sample_counts, means, _interpolate_stream(stream, t))
