"""The defects that an audit cannot detect with a dataset's signals."""

from collections.abc import Iterator

from robogate_ros.offline.checks.outliers import MIN_INLIER_FRACTION
from robogate_ros.offline.signals.layout import SignalLayout


def describe_limitations(
    layout: SignalLayout, unscored_count: int, time_limited_count: int
) -> Iterator[str]:
    """Yield the entries of `cannot_reveal` in audit.json.

    Args:
        layout: The dataset's signal layout.
        unscored_count: The number of episodes in tasks that are too small to score.
        time_limited_count: The number of episodes in tasks that a time limit ended.
    """
    has_width, has_wrench = layout.has_role("gripper"), layout.has_role("wrench")
    has_tool, has_object = layout.has_role("tool"), layout.has_role("object")
    has_load_signal = has_wrench or (has_object and has_tool)
    if unscored_count:
        yield (
            f"Anything in {unscored_count:,} episodes of tasks too small to compare. They are kept."
        )
    if time_limited_count:
        yield (
            f"Which of {time_limited_count:,} episodes are unfinished: "
            "a time limit seems to end them all."
        )
    if not (layout.has_gripper or has_load_signal):
        yield "An early release: that takes the gripper, a wrench or the object's pose."
    if not layout.has_gripper:
        yield "An extra grasp, or an episode that ends before its release: no gripper signal."
    if not has_width:
        yield "Fingers that close on nothing: no measured gripper width."
    if not (has_width or has_load_signal):
        yield "An object that slips out: that takes the measured width, a wrench or its pose."
    if layout.has_gripper and not has_tool:
        yield "A release at rest but in mid-air: no tool position. --robot finds it from joints."
    if has_wrench and not (has_width or has_object):
        yield "The loss of an object whose weight is within the wrench's noise."
    yield "An object set down neatly in the wrong place, and whatever only the images show."
    yield (
        f"A defect in over {1 - MIN_INLIER_FRACTION:.0%} of a task's episodes: "
        "it passes for the usual way."
    )
