"""VP8 in WebM: royalty-free, and played by Chromium, Firefox and Safari with no system codec.

The encoder emits one packet for each frame, in order, so a stream can be cut at any keyframe and
given new timestamps without decoding it.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from io import BytesIO
from pathlib import Path

import numpy as np

from robogate_ros.domain.errors import BadInput, require_extra
from robogate_ros.system.file_types import CLIP_TITLE

with require_extra("video"):
    import av
    from av.video.reformatter import VideoReformatter

MAX_SIDE_PIXELS = 1280  # A larger image is scaled down.
KEYFRAME_INTERVAL = 30  # frames
MAX_BITS_PER_PIXEL = 0.16  # 1.5 Mbit/s for 640x480 at 30 Hz
MIN_BIT_RATE = 300_000
MAX_START_DELAY_S = 0.25  # A first frame that is later than this is preceded by a black one.
_NOMINAL_RATE_HZ = 30  # The rate control sees this rate, so each frame has the same budget.
_TIME_BASE = Fraction(1, 1000)
_ENCODER_OPTIONS = {"deadline": "realtime", "cpu-used": "-12", "lag-in-frames": "0", "crf": "10"}


@dataclass(frozen=True, slots=True)
class EncodedFrame:
    """One VP8 packet, with its time in seconds from the start of the trial."""

    t: float
    data: bytes


def is_keyframe(data: bytes) -> bool:
    """Return whether the VP8 packet `data` can be decoded alone (RFC 6386, section 9.1)."""
    return not data[0] & 1


class FrameEncoder:
    """Encodes one camera's frames, all at the size of the first."""

    def __init__(self) -> None:
        self._context: av.VideoCodecContext | None = None
        self._reformatter = VideoReformatter()
        self._frame_count = 0

    def encode_frame(self, frame: av.VideoFrame) -> bytes:
        """Return the packet of `frame`, which may have any size and pixel format."""
        context = self._context = self._context or _create_encoder(frame.width, frame.height)
        # JPEG uses the full range of values, and VP8 the limited range.
        frame = self._reformatter.reformat(
            frame, context.width, context.height, "yuv420p", dst_color_range="MPEG"
        )
        frame.pts, frame.time_base = self._frame_count, Fraction(1, _NOMINAL_RATE_HZ)
        frame.pict_type = av.video.frame.PictureType.NONE  # a decoded JPEG would force a keyframe
        self._frame_count += 1
        return b"".join(map(bytes, context.encode(frame)))


def decode_frames(frames: Iterable[EncodedFrame]) -> Iterator[av.VideoFrame]:
    """Yield the picture of each of `frames`, which start with a keyframe."""
    decoder = av.CodecContext.create("vp8", "r")
    decoder.thread_count = 1
    for frame in frames:
        yield from decoder.decode(av.Packet(frame.data))


def trim_frames(frames: Sequence[EncodedFrame]) -> list[EncodedFrame]:
    """Return the frames that are on display from t = 0 on, starting with a keyframe.

    Args:
        frames: Consecutive frames that start with a keyframe. At least one has t >= 0. Those
            between t = 0 and the next keyframe are encoded again.
    """
    start = next(index for index, frame in enumerate(frames) if frame.t >= 0)
    if start and frames[start].t > 0 and frames[start - 1].t > -MAX_START_DELAY_S:
        start -= 1
    keyframe_indices = [index for index, frame in enumerate(frames) if is_keyframe(frame.data)]
    previous_key = max(index for index in keyframe_indices if index <= start)
    next_key = next((index for index in keyframe_indices if index >= start), len(frames))
    encoder, head = FrameEncoder(), []
    if next_key > start:
        for index, picture in enumerate(decode_frames(frames[previous_key:next_key]), previous_key):
            if index >= start:
                head.append(EncodedFrame(frames[index].t, encoder.encode_frame(picture)))
    first_frame, *other_frames = *head, *frames[next_key:]
    return [replace(first_frame, t=max(first_frame.t, 0.0)), *other_frames]


def build_clip(frames: Sequence[EncodedFrame]) -> bytes:
    """Return a seekable WebM file of `frames`, from `trim_frames`, whose time is the trial's."""
    first_picture = next(decode_frames(frames[:1]))
    width, height = first_picture.width, first_picture.height
    # Browsers disagree on the time axis of a file whose first timestamp is not 0.
    if frames[0].t > MAX_START_DELAY_S:
        black = av.VideoFrame.from_ndarray(np.zeros((height, width), np.uint8), format="gray")
        frames = [EncodedFrame(0.0, FrameEncoder().encode_frame(black)), *frames]
    buffer, previous_ms = BytesIO(), -1
    with av.open(buffer, "w", format="webm") as container:
        container.metadata["title"] = CLIP_TITLE
        stream = container.add_stream(
            "libvpx", _NOMINAL_RATE_HZ, time_base=_TIME_BASE, width=width, height=height
        )
        for index, frame in enumerate(frames):
            packet = av.Packet(frame.data)
            packet.stream, packet.time_base = stream, _TIME_BASE
            previous_ms = max(round(frame.t / _TIME_BASE), previous_ms + 1) if index else 0
            packet.pts = packet.dts = previous_ms
            packet.is_keyframe = is_keyframe(frame.data)
            container.mux_one(packet)
    return buffer.getvalue()


def read_clip(path: Path) -> list[EncodedFrame]:
    """Return the frames of the clip at `path`, which `build_clip` wrote.

    Raises:
        BadInput: The file is not a readable WebM file.
    """
    try:
        with path.open("rb") as file, av.open(file, "r", format="webm") as container:
            return [
                EncodedFrame(float(packet.pts * packet.time_base), bytes(packet))
                for packet in container.demux(video=0)
                if packet.pts is not None and packet.size
            ]
    except (av.FFmpegError, IndexError) as error:
        raise BadInput(f"{path} is not a readable clip: {error}") from None


def _create_encoder(width: int, height: int) -> av.VideoCodecContext:
    scale = min(MAX_SIDE_PIXELS / max(width, height), 1.0)
    context = av.CodecContext.create("libvpx", "w")
    # The chroma planes have half the resolution, so both sides are even.
    context.width, context.height = (max(int(side * scale / 2), 1) * 2 for side in (width, height))
    context.pix_fmt, context.time_base = "yuv420p", Fraction(1, _NOMINAL_RATE_HZ)
    bit_rate = context.width * context.height * MAX_BITS_PER_PIXEL * _NOMINAL_RATE_HZ
    context.bit_rate, context.gop_size = max(int(bit_rate), MIN_BIT_RATE), KEYFRAME_INTERVAL
    context.options, context.thread_count = dict(_ENCODER_OPTIONS), 1
    return context
