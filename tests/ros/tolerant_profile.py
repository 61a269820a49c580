"""Robot profiles with which the results do not depend on how the processes are scheduled."""

import yaml


def write_tolerant_profile(directory, robot="ur5e"):
    """Return the path of a profile for the agent, whose inputs are stale after 2 s, not 0.13 s.

    The timeout is four periods at the declared rate. The simulated driver needs another profile.
    """
    rates = {"joints": 2, "wrench": 2, "gripper": 2}
    return write_profile(directory / "tolerant.yaml", robot, rates=rates)


def write_driver_profile(directory, robot):
    """Return the path of a profile for the simulated driver, with about 350 messages a second.

    Fast DDS drops best-effort messages while a receiving thread is not scheduled, once its shared
    memory queue is full. That takes about 0.3 s at a UR's own rates.
    """
    rates = {"joints": 100, "wrench": 100, "command": 100, "gripper": 25, "speed_scaling": 25}
    return write_profile(directory / "driver.yaml", robot, rates=rates)


def write_profile(path, robot, **overrides):
    path.write_text(yaml.safe_dump({"extends": robot, **overrides}))
    return str(path)
