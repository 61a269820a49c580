"""The version of the built-in simulator's physics, which a simulated campaign freezes."""

from robogate_ros.domain.spec import Spec

# Raise it with each change in sim_bridge that can alter a trial's outcome or signals.
SIMULATOR_VERSION = 2


def get_simulator_version(spec: Spec) -> int | None:
    """Return `SIMULATOR_VERSION`, or None if the built-in simulator cannot be running `spec`."""
    return SIMULATOR_VERSION if spec.evidence == "sim" and spec.policy.kind else None
