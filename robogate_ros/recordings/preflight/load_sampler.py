"""A bounded sample of the load on the tool, with the gripper's width at the same times."""

from typing import NamedTuple

import numpy as np

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import Signals, Stream

SAMPLE_PERIOD_S = 0.1
MAX_SAMPLE_COUNT = 1800  # the first three minutes
TARE_SAMPLE_COUNT = 3


class ToolLoads(NamedTuple):
    """N samples, tared at the first ones."""

    joints: np.ndarray  # (N, dof) rad
    tool_wrenches: np.ndarray  # (N, 6) N and N m, about the tool point in the tool frame
    weights: np.ndarray  # (N,) N: the downward force
    widths: np.ndarray  # (N,) m, or NaN


class LoadSampler:
    """Keeps the first sample in each SAMPLE_PERIOD_S of the joints, the wrench and the width."""

    def __init__(self) -> None:
        self._chunks: dict[str, list[Stream]] = {"joints": [], "wrench": [], "gripper": []}

    def add_signals(self, signals: Signals) -> None:
        """Sample the next `signals`."""
        for name, chunks in self._chunks.items():
            stream = getattr(signals, name)
            if not len(stream) or stream.t[0] > MAX_SAMPLE_COUNT * SAMPLE_PERIOD_S:
                continue
            previous_bin = chunks[-1].t[-1] // SAMPLE_PERIOD_S if chunks else -np.inf
            is_first_in_bin = np.diff(stream.t // SAMPLE_PERIOD_S, prepend=previous_bin) > 0
            if is_first_in_bin.any():
                chunks.append(Stream(stream.t[is_first_in_bin], stream.values[is_first_in_bin]))

    def compute_loads(self, profile: Profile) -> ToolLoads:
        """Return the load on the tool of `profile` at each wrench. Empty if either stream is."""
        joints, wrench, gripper = map(Stream.concatenate, self._chunks.values())
        if not len(joints) or not len(wrench):
            return ToolLoads(np.empty((0, profile.chain.dof)), np.empty((0, 6)), *np.empty((2, 0)))
        positions = np.stack([np.interp(wrench.t, joints.t, q) for q in joints.values.T], axis=1)
        poses = profile.chain.tool_poses(positions)
        wrenches = profile.transform_wrench_to_tool(wrench.values, poses)
        wrenches = wrenches - profile.compute_unloaded_wrench(poses)
        wrenches -= np.median(wrenches[:TARE_SAMPLE_COUNT], axis=0)
        widths = np.full(len(wrench), np.nan)
        if len(gripper):
            widths = np.interp(wrench.t, gripper.t, gripper.values[:, 0])
        weights = -(poses[:, 2, :3] * wrenches[:, :3]).sum(axis=1)
        return ToolLoads(positions, wrenches, weights, widths)
