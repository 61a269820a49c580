"""Supplies a Python success detector with the camera images that a bag holds for each trial."""

from collections.abc import Iterator
from functools import partial

from robogate_ros.domain.errors import require_extra
from robogate_ros.domain.spec import Spec
from robogate_ros.monitoring.detection.object_resolver import ImageLoader
from robogate_ros.monitoring.events import TrialEnded
from robogate_ros.recordings.bags.bag import BagReader, split_batch
from robogate_ros.recordings.decoding.raw import RawBatch
from robogate_ros.recordings.file_names import list_clips
from robogate_ros.recordings.preflight.spec_checks import resolve_topic
from robogate_ros.recordings.video.image_types import IMAGE_TYPES


class BagImageReader:
    """Reads the images in step with the trials, so that memory holds one trial's.

    Args:
        bag: The open bag. The clips beside a campaign's recording hold its images.
        spec: Its `recording.topics` name the cameras.
    """

    def __init__(self, bag: BagReader, spec: Spec) -> None:
        self._path = bag.path
        self._has_cameras = bool(spec.recording and spec.recording.topics)
        names = map(resolve_topic, spec.recording.topics if spec.recording else ())
        self._topics = [topic for topic in names if bag.topic_types.get(topic) in IMAGE_TYPES]
        self._unread_batches: Iterator[list[RawBatch]] = bag.read_batches(self._topics)
        self._batches: list[RawBatch] = []

    def get_image_loader(self, trial: TrialEnded) -> ImageLoader:
        """Return a picklable function that gives the images of `trial`, the next one, by topic."""
        has_clips = self._has_cameras and list_clips(self._path.parent, self._path.stem)
        if not has_clips and not (self._topics and trial.window):
            return dict
        with require_extra("video"):
            from robogate_ros.recordings.video.images import collect_images, read_clip_images
        if has_clips or trial.window is None:
            return partial(read_clip_images, self._path)
        start_ns, end_ns = trial.window.start_ns, trial.window.end_ns
        self._batches = _discard_before(self._batches, start_ns)
        while not any(
            batch.received_ns[-1] > end_ns for batch in self._batches[-len(self._topics) :]
        ):
            if (batches := next(self._unread_batches, None)) is None:
                break
            self._batches += _discard_before(batches, start_ns)
        return partial(collect_images, list(self._batches), trial.window)


def _discard_before(batches: list[RawBatch], time_ns: int) -> list[RawBatch]:
    return [later for batch in batches if (later := split_batch(batch, time_ns)[1]).payloads]
