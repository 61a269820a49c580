"""The downsampled series of a trial, for the report's timeline."""

import math
from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np

from robogate_ros.scoring.grippers.grasp import Grasp
from robogate_ros.scoring.signals.resampler import STEP_PERIOD_S
from robogate_ros.scoring.signals.tool_state import ToolState

MAX_TRACE_POINTS = 80
MAX_TRACE_DURATION_S = 240.0  # of a longer trial, only the end is kept


class TraceRecorder:
    """Keeps the time, the force and the load margin of each step."""

    def __init__(self) -> None:
        capacity = round(MAX_TRACE_DURATION_S / STEP_PERIOD_S)
        self._samples: deque[tuple[float, float, float]] = deque(maxlen=capacity)

    def add_states(self, states: Sequence[ToolState]) -> None:
        """Record the next steps `states`."""
        self._samples.extend([(s.t, math.hypot(s.fx, s.fy, s.fz), s.load_margin) for s in states])

    def build_trace(self, grasps: Iterable[Grasp]) -> dict[str, list[float | None]]:
        """Return `t` (s), `force` (N) and `load_margin`, with the worst value of each time bin.

        Args:
            grasps: The load margin is None outside these.
        """
        times, forces, margins = np.array(self._samples).reshape(-1, 3).T
        is_holding = np.zeros(len(times), bool)
        for grasp in grasps:
            if grasp.ending != "missed":
                end = grasp.end_state.t if grasp.end_state else math.inf
                is_holding |= (grasp.start_state.t <= times) & (times < end)
        offsets = np.arange(0, len(times), len(times) // MAX_TRACE_POINTS + 1)
        series = {
            "t": times[offsets],
            "force": np.fmax.reduceat(forces, offsets),
            "load_margin": np.fmin.reduceat(np.where(is_holding, margins, np.nan), offsets),
        }
        return {
            name: [round(value, 2) if math.isfinite(value) else None for value in values.tolist()]
            for name, values in series.items()
        }
