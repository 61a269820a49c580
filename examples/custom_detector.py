"""A `SuccessDetector` that decides from the height at which the fingers release a part.

A spec names it as `success_detector: {object: custom_detector.py:SeatedDetector}`. With a camera in
`recording.topics`, `episode.images[TOPIC][-1]` is the last image, as an RGB array.
"""

from contextlib import closing

import numpy as np

from robogate_ros import Spec
from robogate_ros.domain.robot import load_profile
from robogate_ros.monitoring.events import TrialContext, TrialEnded
from robogate_ros.monitoring.segmenters.explicit import ExplicitSegmenter
from robogate_ros.monitoring.stream_monitor import StreamMonitor
from robogate_ros.scoring.detectors.detector import DetectedOutcome, Episode

PROFILE = load_profile("ur5e")
PART_SIZE_M, WIDTH_TOLERANCE_M = 0.044, 0.005
MAX_SEATED_HEIGHT_M = 0.04  # of the tool point, in the base frame


class SeatedDetector:
    """The part is seated if the fingers held it until the tool was down in the fixture."""

    def detect_outcome(self, episode: Episode) -> bool | DetectedOutcome | None:
        joints, gripper = episode.signals.joints, episode.signals.gripper
        if not len(gripper):
            return None  # A person labels the trial.
        widths = gripper.values[:, 0]
        if widths.min() < PART_SIZE_M - WIDTH_TOLERANCE_M:
            return DetectedOutcome(False, "the fingers closed on nothing", "drop")
        holding_times = gripper.t[widths < PART_SIZE_M + WIDTH_TOLERANCE_M]
        if not len(holding_times):
            return DetectedOutcome(False, "the fingers never closed", "miss")
        positions = joints.values[np.abs(joints.t - holding_times[-1]).argmin()]
        return bool(PROFILE.chain.tool_poses(positions)[2, 3] < MAX_SEATED_HEIGHT_M)


def print_outcomes() -> None:
    # Imported here, because the detector's own process imports this file too.
    from sim_bridge.cell import Cell
    from sim_bridge.expert import ScriptedExpert

    conditions = {"mass": 0.3, "size": PART_SIZE_M, "friction": 0.8, "grip_force": 20}
    detector = {"object": f"{__file__}:SeatedDetector"}
    spec = Spec.from_dict({"conditions": conditions, "success_detector": detector})
    segmenter = ExplicitSegmenter()
    monitor = StreamMonitor(spec, PROFILE, segmenter, default_trial=TrialContext(0, conditions))
    with closing(monitor), Cell(PROFILE) as cell:
        for friction in (0.8, 0.05):  # the second part is too slippery
            signals = cell.run(conditions | {"friction": friction}, 0, ScriptedExpert()).signals
            segmenter.start_cycle()
            for event in monitor.process_signals(signals) + monitor.finish_stream():
                if isinstance(event, TrialEnded):
                    assessment = event.assessment
                    print(f"{assessment.detector_outcome}: {assessment.doubt or assessment.cause}")


if __name__ == "__main__":
    print_outcomes()
