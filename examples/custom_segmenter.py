"""A `CycleSegmenter` for a cell that runs on a fixed takt time, used by a stream monitor."""

import math

from robogate_ros import Spec
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import Signals
from robogate_ros.monitoring.events import TrialContext, TrialEnded
from robogate_ros.monitoring.segmenters.protocol import Segment
from robogate_ros.monitoring.stream_monitor import StreamMonitor
from sim_bridge.cell import Cell
from sim_bridge.expert import ScriptedExpert

TAKT_TIME_S = 8.0
CHUNK_DURATION_S = 0.5


class TaktSegmenter:
    """Ends one cycle and starts the next at each multiple of `takt_time_s` on the cell's clock."""

    def __init__(self, takt_time_s: float) -> None:
        self._takt_time_s = takt_time_s
        self._next_boundary = 0.0

    def split_signals(self, signals: Signals) -> list[Segment]:
        segments, starts_cycle = [], False
        while len(signals.joints) and signals.joints.t[-1] >= self._next_boundary:
            before = signals.between(-math.inf, self._next_boundary)
            segments.append(Segment(before, starts_cycle, ends_cycle=True))
            signals, starts_cycle = signals.between(self._next_boundary, math.inf), True
            self._next_boundary += self._takt_time_s
        return [*segments, Segment(signals, starts_cycle)]


def main() -> None:
    conditions = {"mass": 0.3, "friction": 0.8, "grip_force": 20}
    spec, profile = Spec.from_dict({"conditions": conditions}), load_profile("ur5e")
    segmenter = TaktSegmenter(TAKT_TIME_S)
    monitor = StreamMonitor(spec, profile, segmenter, default_trial=TrialContext(0, conditions))
    events = []
    with Cell(profile) as cell:
        for seed, friction in enumerate([0.8, 0.05]):  # the second object is too slippery
            end_time = (seed + 1) * TAKT_TIME_S
            cell.begin(conditions | {"friction": friction}, seed, ScriptedExpert())
            while not cell.finished:
                events += monitor.process_signals(cell.advance(CHUNK_DURATION_S))
            cell.finish()
            events += monitor.process_signals(cell.advance(end_time - cell.time))
    for event in events + monitor.finish_stream():
        if isinstance(event, TrialEnded):
            assessment = event.assessment
            print(f"Cycle at {event.start_time:.0f} s: {assessment.outcome}, {assessment.cause}")


if __name__ == "__main__":
    main()
