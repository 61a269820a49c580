"""The options with which `doctor` and `score` select the robot and its topics."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import click

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import Profile, load_profile
from robogate_ros.domain.robot.files import BUILTIN_PROFILES
from robogate_ros.domain.spec import Spec
from robogate_ros.recordings.bags.bag import BagReader
from robogate_ros.recordings.preflight.bag_checks import detect_profile

CommandT = TypeVar("CommandT", bound=Callable[..., None])


def add_cell_options(command: CommandT) -> CommandT:
    """Add the parameters `robot` and `topics` to `command`."""
    robot_option = click.option(
        "--robot", help=f"{', '.join(BUILTIN_PROFILES)} or a profile; overrides the spec."
    )
    topic_option = click.option(
        "--topic",
        "topics",
        multiple=True,
        metavar="ROLE=NAME",
        callback=lambda context, option, values: parse_assignments(values),
        help="Read a signal from another topic, as in wrench=/ft/data.",
    )
    return robot_option(topic_option(command))


def parse_assignments(assignments: Sequence[str]) -> dict[str, str]:
    """Parse `assignments` of the form NAME=VALUE. Raises `BadInput` for any other form."""
    values = {}
    for assignment in assignments:
        name, separator, value = assignment.partition("=")
        if not separator:
            raise BadInput(f"write {assignment!r} as NAME=VALUE")
        values[name.strip()] = value.strip()
    return values


def select_profile(
    spec: Spec | None, robot: str | None, topics: dict[str, str], bag: BagReader | None = None
) -> Profile:
    """Load the profile that the options select.

    Args:
        spec: Gives the default robot and topics.
        robot: The value of `--robot`.
        topics: The values of `--topic`, by role.
        bag: Without `spec`, the robot is detected from this. Without either, it is a UR5e.
    """
    if spec:
        return load_profile(robot or spec.robot, {**spec.topics, **topics})
    return detect_profile(bag, robot, topics) if bag else load_profile(robot or "ur5e", topics)
