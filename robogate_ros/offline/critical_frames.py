"""Find a dataset's critical frames from its marks, or with the live scorer's detector."""

import numpy as np

from robogate_ros.domain.errors import BadInput
from robogate_ros.offline.signals.gripper_scale import DEFAULT_OPEN_WIDTH_M
from robogate_ros.offline.signals.layout import GRIPPER_ROLES, SignalLayout
from robogate_ros.recordings.demonstrations.dataset import Dataset, Demonstration
from robogate_ros.scoring.intervals import find_intervals

# A grasp runs from 5 cm before the object to a slight lift; a release from 10 cm before the goal.
CRITICAL_INTERVAL_KINDS = ("grasp", "lift", "contact", "release")


def detect_critical_frames(dataset: Dataset, layout: SignalLayout) -> list[np.ndarray]:
    """Select the marked stages if each episode has some, or else each grasp, contact and release.

    Args:
        dataset: The episodes.
        layout: Their signal layout, with a gripper or a wrench.

    Returns:
        A (T,) Boolean mask for each episode.

    Raises:
        BadInput: If there is neither signal, or no episode has a critical frame.
    """
    if all(episode.marks for episode in dataset.episodes):
        masks = list(map(_build_marked_mask, dataset.episodes))
        if any(mask.any() for mask in masks):
            return masks
    gripper_role = layout.find_available_role(*GRIPPER_ROLES)
    if gripper_role is None and not layout.has_role("wrench"):
        raise BadInput(
            f"episode {dataset.episodes[0].name} has no field for the gripper or a wrench, which "
            f"interval detection needs; its fields are {', '.join(dataset.field_widths)}. Name "
            "one, as in --signal gripper=FIELD[7], or pass --intervals"
        )
    masks = [_build_critical_mask(episode, layout, gripper_role) for episode in dataset.episodes]
    if not any(mask.any() for mask in masks):
        raise BadInput(
            "no episode has a grasp, contact or release, with the gripper read from "
            f"{layout.describe_signals()[gripper_role or 'gripper']}. Correct that with --signal, "
            "or pass --intervals"
        )
    return masks


def _build_marked_mask(episode: Demonstration) -> np.ndarray:
    is_open = np.array([False, *(mark.kind == "mark_begin" for mark in episode.marks)])
    return is_open[np.searchsorted([mark.t for mark in episode.marks], episode.t, side="right")]


def _build_critical_mask(
    episode: Demonstration, layout: SignalLayout, gripper_role: str | None
) -> np.ndarray:
    t = episode.t
    if gripper_role:
        open_width = layout.gripper_scales[gripper_role].open_width
        widths = layout.get_signal(gripper_role, episode)
    else:
        open_width, widths = DEFAULT_OPEN_WIDTH_M, np.full(len(t), DEFAULT_OPEN_WIDTH_M)
    positions, forces = (
        layout.get_signal(role, episode) if layout.has_role(role) else None
        for role in ("tool", "wrench")
    )
    mask = np.zeros(len(t), bool)
    for interval in find_intervals(t, widths, positions, forces, open_width):
        if interval.kind in CRITICAL_INTERVAL_KINDS:
            mask |= (t >= interval.start) & (t <= interval.end)
    return mask
