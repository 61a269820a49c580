"""A threshold check on undecoded wrench messages, which tells when to poll early.

Decoding and scoring cost about the same for 10 ms of signals as for 50 ms. The monitor therefore
polls at the slower rate, and immediately when this check finds that a limit may be exceeded. A
false negative only delays an alarm.
"""

import math
import struct
from collections.abc import Sequence

from robogate_ros.domain.robot import Profile

_WRENCH_LAYOUT = struct.Struct("<6d")  # the last bytes of both Wrench and WrenchStamped
# Of the limit margin. The weight of an uncompensated tool rotates with the arm.
THRESHOLD_FRACTION = 0.8


class WrenchPrefilter:
    """Compares new wrench messages with the last one that was scored.

    Args:
        profile: Supplies the lever arm between the sensor frame and the tool frame.
    """

    def __init__(self, profile: Profile) -> None:
        self._lever_arm_m = math.dist(profile.wrench.pose[:3, 3], profile.chain.tool[:3, 3])
        self._last_scored_payload: bytes | None = None

    def set_last_scored(self, payload: bytes) -> None:
        """Set `payload`, the last serialized wrench message that was scored, as the baseline."""
        self._last_scored_payload = payload

    def may_exceed_limit(
        self, payloads: Sequence[bytes], force_margin: float, torque_margin: float
    ) -> bool:
        """Return whether the wrench may have changed by its margin, or cannot be read.

        Args:
            payloads: Serialized wrench messages that have not been scored.
            force_margin: The distance to the force limit, in N.
            torque_margin: The distance to the torque limit, in N m at the tool frame.
        """
        if self._last_scored_payload is None or not payloads:
            return bool(payloads)
        try:
            baseline = _WRENCH_LAYOUT.unpack(self._last_scored_payload[-_WRENCH_LAYOUT.size :])
            for payload in payloads:
                wrench = _WRENCH_LAYOUT.unpack(payload[-_WRENCH_LAYOUT.size :])
                force_change = math.dist(wrench[:3], baseline[:3])
                torque_change = math.dist(wrench[3:], baseline[3:])
                torque_change += self._lever_arm_m * force_change
                if not (  # negated, so that NaN returns True
                    force_change < THRESHOLD_FRACTION * force_margin
                    and torque_change < THRESHOLD_FRACTION * torque_margin
                ):
                    return True
        except struct.error:
            return True
        return False
