"""The stages of machine tending, marked as a cell's program would on the `mark` topic."""

from robogate_ros.domain.signals import Event

TENDING_STAGES = ("pick", "load", "retreat")
NOT_SEATED = "not_seated"


class StageMarker:
    """Derives the stage from the gripper's state, so that any policy's trial is marked."""

    def __init__(self, events: list[Event]) -> None:
        """Append the marks to `events`, starting with the first stage at 0 s."""
        self._events, self._stage = events, ""
        self._open_stage(0.0, "pick")

    def update_stage(self, t: float, is_closing: bool, is_gripping: bool) -> None:
        """Mark `load` once the part is gripped, and `retreat` once it is released.

        Args:
            t: Seconds since the trial began.
            is_closing: Whether the gripper is commanded to grasp.
            is_gripping: Whether it grips the part.
        """
        if self._stage in ("pick", "retreat") and is_closing and is_gripping:
            self._open_stage(t, "load")
        elif self._stage == "load" and not is_closing and not is_gripping:
            self._open_stage(t, "retreat")

    def close_stage(self, t: float) -> None:
        """End the current stage at `t` (s). No stage follows."""
        if self._stage:
            self._events.append(Event(t, "mark_end"))
        self._stage = ""

    def _open_stage(self, t: float, stage: str) -> None:
        self.close_stage(t)
        self._events.append(Event(t, "mark_begin", stage))
        self._stage = stage
