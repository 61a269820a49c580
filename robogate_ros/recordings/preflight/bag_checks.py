"""Preflight checks of a bag, and detection of the robot that it records."""

import re
from collections.abc import Callable, Mapping
from itertools import islice

from robogate_ros.domain.robot import Profile, load_profile
from robogate_ros.domain.robot.driver_topics import resolve_driver_topics
from robogate_ros.domain.spec import Spec
from robogate_ros.recordings.bags.bag import BagReader
from robogate_ros.recordings.decoding import layouts
from robogate_ros.recordings.decoding.assembler import SignalAssembler
from robogate_ros.recordings.decoding.joint_states import match_joint_names
from robogate_ros.recordings.decoding.routes import select_topics
from robogate_ros.recordings.decoding.wire import BatchDecoder
from robogate_ros.recordings.preflight.findings import PreflightFinding
from robogate_ros.recordings.preflight.signal_checks import (
    check_statistics,
    create_statistics,
    find_joint_prefixes,
)
from robogate_ros.recordings.preflight.spec_checks import check_spec_topics
from robogate_ros.recordings.preflight.statistics import PreflightStatistics
from robogate_ros.recordings.preflight.topic_checks import check_topics
from robogate_ros.recordings.preflight.wrench_convention import detect_bag_convention

_CONTROLLER_SUFFIX = re.compile(r"/\w*(controller|broadcaster)$")
_DATA_LOSS_FIX = "all complete messages were read; copy the bag again if the original is intact"
_EMPTY_BAG_FIX = "record again while the driver runs, with the same ROS_DOMAIN_ID"


def check_bag(
    bag: BagReader,
    profile: Profile,
    on_progress: Callable[[float], object],
    spec: Spec | None = None,
) -> list[PreflightFinding]:
    """Read a whole bag, and run all checks on it.

    Args:
        bag: The open bag.
        profile: The robot, and the topic of each role.
        on_progress: Called with the fraction of the bag that has been read.
        spec: The topics that it names are checked too.
    """
    statistics = create_statistics(profile, spec)
    for batches in bag.read_batches(list_decoded_topics(bag, statistics.assembler)):
        statistics.add_batches(batches, statistics.assembler.assemble_signals(batches))
        on_progress(bag.read_fraction)
    return check_bag_statistics(bag, statistics, spec)


def list_decoded_topics(bag: BagReader, assembler: SignalAssembler) -> list[str]:
    """Return the topics of `bag` that `assembler` decodes."""
    subscriptions = select_topics(assembler.profile, bag.topic_types)
    return [*(subscription.topic for subscription in subscriptions), *assembler.signal_topics]


def check_bag_statistics(
    bag: BagReader, statistics: PreflightStatistics, spec: Spec | None
) -> list[PreflightFinding]:
    """Run all checks on the `statistics` of the whole `bag`, and on the topics of `spec`."""
    has_messages = any(messages.count for messages in statistics.topics.values())
    is_empty = not has_messages and not any(bag.read_batches(bag.topic_types))
    findings = [
        PreflightFinding("warning", "file", loss, _DATA_LOSS_FIX) for loss in bag.data_losses
    ]
    if is_empty:
        text = f"the bag is empty: {bag.path.name or bag.path} holds no messages"
        return [*findings, PreflightFinding("fault", "file", text, _EMPTY_BAG_FIX)]
    # A file with no index declares its topics, but not which of them have no messages.
    decoded_topics = list_decoded_topics(bag, statistics.assembler)
    topic_types = {
        topic: type_name
        for topic, type_name in bag.topic_types.items()
        if topic not in decoded_topics or statistics.topics[topic].count
    }
    findings += check_topics(statistics.profile, topic_types)
    if spec:
        findings += check_spec_topics(statistics.profile, spec, topic_types)
    return findings + check_statistics(statistics, spec)


def adapt_profile(bag: BagReader, profile: Profile) -> tuple[Profile, list[PreflightFinding]]:
    """Return `profile` with the topic names and wrench convention of the driver in `bag`.

    A finding names a convention that had to be inferred, since a live cell needs it declared.
    """
    adapted = detect_bag_convention(bag, resolve_driver_topics(profile, bag.topic_types))
    if (convention := adapted.wrench.convention) == profile.wrench.convention:
        return adapted, []
    text = f"an older UR driver recorded the wrench: its torques fit the convention {convention}"
    fix = f"set `wrench.convention: {convention}` in your profile, or run `doctor --weigh`"
    return adapted, [PreflightFinding("warning", "convention", text, fix)]


def detect_profile(bag: BagReader, robot: str | None, topics: Mapping[str, str]) -> Profile:
    """Infer the profile of a bag, with its joint prefix and namespace, from the joint names.

    Args:
        bag: The open bag.
        robot: The profile's name or path, if known. All UR models have the same joint names, so
            the default for a UR is the UR5e.
        topics: Topic names by role, which override those detected.
    """
    names_by_topic = _read_joint_names(bag)
    for topic, names in names_by_topic.items():
        if topic != topics.get("joints", topic):
            continue
        franka_model = "fr3" if any("fr3" in name for name in names) else "panda"
        for candidate in [robot] if robot else ["ur5e", franka_model]:
            profile = load_profile(candidate, topics)
            if len(prefixes := find_joint_prefixes(profile, names)) != 1:
                continue
            overrides = {"joint_prefix": prefixes[0]}
            if namespace := _find_namespace(topic, profile.topics.joints):
                overrides["namespace"] = namespace
            profile = load_profile(candidate, {"joints": topic, **topics}, **overrides)
            detected_topics = {"joints": topic, **_find_gripper_topic(profile, names_by_topic)}
            return load_profile(candidate, {**detected_topics, **topics}, **overrides)
    return load_profile(robot or "ur5e", topics)


def _find_namespace(joints_topic: str, default_topic: str) -> str:
    for suffix in (default_topic, "/joint_states"):
        if joints_topic.endswith(suffix):
            # A controller publishes under its own name, which is not the robot's namespace.
            return _CONTROLLER_SUFFIX.sub("", joints_topic.removesuffix(suffix))
    return ""


def _find_gripper_topic(
    profile: Profile, names_by_topic: Mapping[str, list[str]]
) -> dict[str, str]:
    """Return the role's topic, if the profile's own lacks the fingers and another has them."""
    candidates = [
        topic
        for topic, names in names_by_topic.items()
        if len(match_joint_names(profile, tuple(names), for_gripper=True)[0])
    ]
    if not profile.topics.gripper or profile.topics.gripper in candidates or not candidates:
        return {}
    return {"gripper": min(candidates, key=lambda topic: "gripper" not in topic)}


def _read_joint_names(bag: BagReader) -> dict[str, list[str]]:
    """Return the names in the first messages of each JointState topic, drivers' topics first."""
    topics = [
        topic for topic, type_name in bag.topic_types.items() if type_name == layouts.JOINT_STATE
    ]
    topics.sort(
        key=lambda topic: (
            not topic.endswith("franka/joint_states"),
            not topic.endswith("/joint_states"),
            "desired" in topic,
            len(topic),
        )
    )
    names_by_topic: dict[str, dict[str, None]] = {topic: {} for topic in topics}
    for batches in islice(bag.read_batches(topics), 3):
        for batch in batches:
            decoder = BatchDecoder(layouts.LAYOUT_PARSERS[layouts.JOINT_STATE], batch.ros1)
            for block in decoder.decode_blocks(batch.payloads[:100])[0]:
                names_by_topic[batch.topic] |= dict.fromkeys(block.layout.names)
    return {topic: list(names) for topic, names in names_by_topic.items()}
