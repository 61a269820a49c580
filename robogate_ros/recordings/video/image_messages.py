"""Decodes sensor_msgs/Image and sensor_msgs/CompressedImage to video frames."""

from typing import cast

import numpy as np

from robogate_ros.domain.errors import require_extra
from robogate_ros.recordings.decoding.wire import MessageDecodeError, MessageLayout
from robogate_ros.recordings.video.image_types import COMPRESSED_IMAGE

with require_extra("video"):
    import av

MAX_IMAGE_PIXELS = 1 << 26
MAX_DEPTH_M = 4.0  # A depth image is black at 0 m, and white from this distance on.

# For each encoding in sensor_msgs/image_encodings.hpp: FFmpeg's pixel format, and the bytes that a
# pixel has in the first plane. A format of 16-bit values is completed by the byte order.
_BAYER_PATTERNS = ("rggb", "bggr", "gbrg", "grbg")
_PIXEL_FORMATS = {
    **dict.fromkeys(("mono8", "8uc1"), ("gray", 1)),
    **dict.fromkeys(("bgr8", "8uc3"), ("bgr24", 3)),
    **dict.fromkeys(("bgra8", "8uc4"), ("bgra", 4)),
    **dict.fromkeys(("yuv422", "uyvy"), ("uyvy422", 2)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("yuyv422", 2)),
    **{f"bayer_{pattern}8": (f"bayer_{pattern}8", 1) for pattern in _BAYER_PATTERNS},
    **{f"bayer_{pattern}16": (f"bayer_{pattern}16{{}}", 2) for pattern in _BAYER_PATTERNS},
    "rgb8": ("rgb24", 3),
    "rgba8": ("rgba", 4),
    "mono16": ("gray16{}", 2),
    "rgb16": ("rgb48{}", 6),
    "bgr16": ("bgr48{}", 6),
    "rgba16": ("rgba64{}", 8),
    "bgra16": ("bgra64{}", 8),
    "nv12": ("nv12", 1),
    "nv21": ("nv21", 1),
}
_DEPTH_ENCODINGS = {"16uc1": ("u2", 0.001), "32fc1": ("f4", 1.0)}  # the type, and its unit in m
_CODECS_BY_SIGNATURE = {b"\xff\xd8": "mjpeg", b"\x89PNG": "png", b"RIFF": "webp"}


def decode_image(type_name: str, payload: bytes, ros1: bool = False) -> av.VideoFrame:
    """Return the image in one message.

    Args:
        type_name: One of IMAGE_TYPES.
        payload: The serialized message.
        ros1: Whether it has ROS 1 serialization instead of CDR.

    Raises:
        MessageDecodeError: The message is invalid, or its encoding is not supported.
    """
    layout = MessageLayout(payload, ros1)
    layout.read_header()
    try:
        if type_name == COMPRESSED_IMAGE:
            return _decode_compressed(layout.read_string(), _read_bytes(layout, payload))
        height, width = (_read_integer(layout, payload, "u4") for _ in range(2))
        encoding = layout.read_string()
        is_big_endian, step = (_read_integer(layout, payload, code) for code in ("u1", "u4"))
        pixels = _read_bytes(layout, payload)
        return _decode_raw(pixels, height, width, step, encoding, bool(is_big_endian))
    except av.FFmpegError as error:
        raise MessageDecodeError(f"the image is invalid: {error.strerror}") from None


def _read_integer(layout: MessageLayout, payload: bytes, type_code: str) -> int:
    layout.skip_values(type_code, 1, "integer")
    offset, _, dtype = layout.fields["integer"][-1]
    return int(np.frombuffer(payload, dtype, 1, offset)[0])


def _read_bytes(layout: MessageLayout, payload: bytes) -> np.ndarray:
    layout.skip_values("u1", layout.read_length(), "data")
    offset, count, dtype = layout.fields["data"][0]
    return np.frombuffer(payload, dtype, count, offset)


def _decode_compressed(format_name: str, data: np.ndarray) -> av.VideoFrame:
    """The content selects the codec, since publishers spell `format_name` in many ways."""
    content = data.tobytes()
    for signature, codec_name in _CODECS_BY_SIGNATURE.items():
        if content.startswith(signature):
            decoder = cast("av.VideoCodecContext", av.CodecContext.create(codec_name, "r"))
            decoder.options, decoder.thread_count = {"max_pixels": str(MAX_IMAGE_PIXELS)}, 1
            for frame in decoder.decode(av.Packet(content)):
                return frame
    raise MessageDecodeError(f"expected a JPEG, PNG or WebP image, got format {format_name[:60]!r}")


def _decode_raw(
    pixels: np.ndarray, height: int, width: int, step: int, encoding: str, is_big_endian: bool
) -> av.VideoFrame:
    if not 0 < height * width <= MAX_IMAGE_PIXELS:
        raise MessageDecodeError(f"expected 1 to {MAX_IMAGE_PIXELS} pixels, got {width}x{height}")
    if encoding.lower() in _DEPTH_ENCODINGS:
        type_code, unit_m = _DEPTH_ENCODINGS[encoding.lower()]
        dtype = np.dtype((">" if is_big_endian else "<") + type_code)
        depths = _split_rows(pixels, height, step, width * dtype.itemsize).copy().view(dtype)
        levels = np.nan_to_num(np.clip(depths * (unit_m / MAX_DEPTH_M), 0, 1)) * 255
        return av.VideoFrame.from_ndarray(levels.round().astype(np.uint8), format="gray")
    if encoding.lower() not in _PIXEL_FORMATS:
        names = ", ".join([*_PIXEL_FORMATS, *_DEPTH_ENCODINGS])
        raise MessageDecodeError(f"got encoding {encoding[:60]!r}, expected one of: {names}")
    pixel_format, pixel_bytes = _PIXEL_FORMATS[encoding.lower()]
    is_bayer = pixel_format.startswith("bayer")
    if is_bayer and (height % 2 or width % 2):
        raise MessageDecodeError(f"expected a Bayer image of even size, got {width}x{height}")
    row_bytes = width * pixel_bytes
    frame = av.VideoFrame(width, height, pixel_format.format("be" if is_big_endian else "le"))
    for plane in frame.planes:
        rows = _split_rows(pixels, plane.height, step, row_bytes)
        padded_rows = np.zeros((plane.height, plane.line_size), np.uint8)
        padded_rows[:, :row_bytes] = rows
        plane.update(padded_rows)
        pixels = pixels[plane.height * step :]
    # FFmpeg's direct conversion from Bayer to YUV gives wrong colours.
    return frame.reformat(format="rgb24") if is_bayer else frame


def _split_rows(pixels: np.ndarray, row_count: int, step: int, row_bytes: int) -> np.ndarray:
    """Return (row_count, row_bytes) bytes. Some publishers leave `step` at 0."""
    step = step or row_bytes
    if step < row_bytes or len(pixels) < row_count * step:
        raise MessageDecodeError(
            f"expected {row_count} rows of at least {row_bytes} bytes, "
            f"got {len(pixels)} bytes with step {step}"
        )
    return pixels[: row_count * step].reshape(row_count, step)[:, :row_bytes]
