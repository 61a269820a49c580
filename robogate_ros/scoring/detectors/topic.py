"""The success detector that reads a Boolean signal, such as a PLC's "part seated"."""

import math

from robogate_ros.domain.cell_sections import TopicDetectorSection
from robogate_ros.scoring.detectors.detector import DetectedOutcome, Episode


class TopicDetector:
    """Decides from `Signals.outcome`. A stuck, stale or silent signal gives no success.

    Args:
        section: The topic, the mode, and the seconds after an episode in which a result counts.
    """

    def __init__(self, section: TopicDetectorSection) -> None:
        self._section = section

    def detect_outcome(self, episode: Episode) -> DetectedOutcome:
        """Return the result for `episode`, taking it that no further sample arrives.

        Args:
            episode: Its `signals.outcome` has the samples from the previous result on. Those with
                t < 0 precede the episode, and those with t >= `duration` follow it. One at minus
                infinity is the level that was held at the previous result.
        """
        stream = episode.signals.outcome.between(
            -math.inf, math.nextafter(episode.duration + self._section.timeout, math.inf)
        )
        times, levels = stream.t.tolist(), stream.values.ravel().tolist()
        start_index = sum(t < 0 for t in times)
        if self._section.mode == "event":
            return self._classify_events(levels[start_index:])
        if not any(map(math.isfinite, times)):
            return self._build_abstention("has sent nothing since the previous result")
        # A level from before the episode counts only if it lasted until the episode started.
        first_index = max(start_index - 1, 0)
        end_index = sum(t < episode.duration for t in times)
        return self._classify_levels(levels[first_index:end_index], levels[end_index:])

    def _classify_levels(self, levels: list[float], late_levels: list[float]) -> DetectedOutcome:
        topic = self._section.topic
        has_been_false = 0 in levels
        final_levels = levels[-1:] + late_levels
        for level in final_levels:
            has_been_false |= level == 0
            if level == 1 and has_been_false:
                return DetectedOutcome(True, f"{topic} turned true")
        if 1 in final_levels:
            return self._build_abstention(
                "was true, but had not been false since the cycle started"
            )
        if any(map(math.isnan, final_levels)):
            return self._build_abstention("has fallen silent, or cannot be read")
        return DetectedOutcome(False, f"{topic} was false at the end of the cycle")

    def _classify_events(self, levels: list[float]) -> DetectedOutcome:
        if len(levels) != 1:
            return self._build_abstention(
                f"sent {'several messages' if levels else 'no message'}, not one"
            )
        if math.isnan(levels[0]):
            return self._build_abstention("sent a message that cannot be read")
        success = bool(levels[0])
        return DetectedOutcome(success, f"{self._section.topic} sent {str(success).lower()}")

    def _build_abstention(self, reason: str) -> DetectedOutcome:
        return DetectedOutcome(None, f"{self._section.topic} {reason}")
