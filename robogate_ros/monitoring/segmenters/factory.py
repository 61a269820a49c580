"""Selects the cycle segmenter of a spec."""

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.spec import Spec
from robogate_ros.monitoring.segmenters.motion import MotionSegmenter
from robogate_ros.monitoring.segmenters.protocol import CycleSegmenter
from robogate_ros.monitoring.segmenters.topic import TopicSegmenter


def create_cycle_segmenter(spec: Spec, profile: Profile) -> CycleSegmenter:
    """Return the segmenter of `cycle` in `spec`, or else that of the motion of `profile`."""
    return TopicSegmenter(spec) if spec.cycle else MotionSegmenter(spec, profile)
