"""The images of one trial, for a success detector. They are decoded on demand."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from robogate_ros.recordings.decoding.raw import RawBatch, merge_batches
from robogate_ros.recordings.file_names import list_clips
from robogate_ros.recordings.video.codec import EncodedFrame, decode_frames, is_keyframe, read_clip
from robogate_ros.recordings.video.image_messages import decode_image
from robogate_ros.recordings.video.image_types import IMAGE_TYPES
from robogate_ros.recordings.video.spool import Spool
from robogate_ros.recordings.video.window import RecordingWindow, read_header_stamp


@dataclass(frozen=True, eq=False)
class ImageSequence:
    """One camera's images. An index or an iteration gives (height, width, 3) RGB arrays of uint8.

    Attributes:
        t: (N,) times in seconds from the start of the trial.
    """

    t: np.ndarray
    _source: Sequence[EncodedFrame] | RawBatch

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, index: int) -> np.ndarray:
        index, source = range(len(self))[index], self._source
        if isinstance(source, RawBatch):
            picture = decode_image(source.type_name, source.payloads[index], source.ros1)
        else:
            key_index = next(i for i in range(index, -1, -1) if is_keyframe(source[i].data))
            picture = next(islice(decode_frames(source[key_index:]), index - key_index, None))
        return picture.to_ndarray(format="rgb24")

    def __iter__(self) -> Iterator[np.ndarray]:
        if isinstance(self._source, RawBatch):
            return (self[index] for index in range(len(self)))
        return (picture.to_ndarray(format="rgb24") for picture in decode_frames(self._source))


def read_spool_images(spool: Spool, window: RecordingWindow) -> dict[str, ImageSequence]:
    """Return the images that `spool` holds for `window`, by topic. A silent camera is absent.

    Raises:
        OSError: The spool cannot be read.
    """
    return {topic: _wrap_frames(frames) for topic, frames in spool.read_frames(window).items()}


def read_clip_images(recording_path: Path) -> dict[str, ImageSequence]:
    """Return the images in the clips beside the MCAP file `recording_path`, by topic."""
    clips = list_clips(recording_path.parent, recording_path.stem)
    return {topic: _wrap_frames(read_clip(path)) for topic, path in clips.items()}


def collect_images(
    batches: Sequence[RawBatch], window: RecordingWindow
) -> dict[str, ImageSequence]:
    """Return the images in `batches` that were received in `window`, by topic."""
    sequences = {}
    for batch in merge_batches(batch for batch in batches if batch.type_name in IMAGE_TYPES):
        messages = [
            (payload, received_ns)
            for payload, received_ns in zip(batch.payloads, batch.received_ns, strict=True)
            if window.start_ns <= received_ns <= window.end_ns
        ]
        if messages:
            payloads = [payload for payload, _ in messages]
            receipts_ns = [received_ns for _, received_ns in messages]
            stamps_ns = [read_header_stamp(payload, batch.ros1) for payload in payloads]
            source = RawBatch(batch.topic, batch.type_name, payloads, receipts_ns, batch.ros1)
            times = window.compute_times(stamps_ns, receipts_ns)
            sequences[batch.topic] = ImageSequence(times, source)
    return sequences


def _wrap_frames(frames: Sequence[EncodedFrame]) -> ImageSequence:
    return ImageSequence(np.array([frame.t for frame in frames]), frames)
