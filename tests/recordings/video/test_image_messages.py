"""Decoding camera messages. Each test checks the colours after the clip's codec too."""

import numpy as np
import pytest

from robogate_ros.recordings.decoding.wire import MessageDecodeError
from robogate_ros.recordings.video.codec import EncodedFrame, FrameEncoder, decode_frames
from robogate_ros.recordings.video.image_messages import decode_image
from robogate_ros.recordings.video.image_types import COMPRESSED_IMAGE, RAW_IMAGE
from tests.recordings.video.camera_messages import (
    compress_image,
    serialize_compressed_image,
    serialize_raw_image,
)

SIZE = (34, 50)
COLOUR = (230, 120, 20)
LUMA, BLUE_CHROMA, RED_CHROMA = 138, 68, 183  # of COLOUR, by ITU-R BT.601


def tile_pixels(values, dtype="u1", row_count=SIZE[0], column_count=SIZE[1]):
    return np.tile(np.array(values, dtype), (row_count, column_count))


def measure_clip_colour(type_name, payload):
    packet = FrameEncoder().encode_frame(decode_image(type_name, payload))
    (picture,) = decode_frames([EncodedFrame(0.0, packet)])
    return picture.to_ndarray(format="rgb24")[4:-4, 4:-4].mean(axis=(0, 1))


RAW_CASES = {
    "rgb8": (tile_pixels(COLOUR), COLOUR),
    "bgr8": (tile_pixels(COLOUR[::-1]), COLOUR),
    "8UC3": (tile_pixels(COLOUR[::-1]), COLOUR),
    "rgba8": (tile_pixels([*COLOUR, 255]), COLOUR),
    "bgra8": (tile_pixels([*COLOUR[::-1], 255]), COLOUR),
    "rgb16": (tile_pixels(np.multiply(COLOUR, 257), "<u2"), COLOUR),
    "mono8": (tile_pixels([240]), 240),
    "mono16": (tile_pixels([20 * 256], ">u2"), 20),
    "16UC1": (tile_pixels([1000], "<u2"), 64),
    "32FC1": (tile_pixels([3.0], ">f4"), 191),
    "yuv422": (tile_pixels([BLUE_CHROMA, LUMA, RED_CHROMA, LUMA], column_count=25), COLOUR),
    "yuv422_yuy2": (tile_pixels([LUMA, BLUE_CHROMA, LUMA, RED_CHROMA], column_count=25), COLOUR),
    "nv21": (
        np.vstack([tile_pixels([LUMA]), tile_pixels([RED_CHROMA, BLUE_CHROMA], "u1", 17, 25)]),
        COLOUR,
    ),
    "bayer_rggb8": (tile_pixels([[230, 120], [120, 20]], "u1", 17, 25), COLOUR),
    "bayer_gbrg8": (tile_pixels([[120, 20], [230, 120]], "u1", 17, 25), COLOUR),
}


@pytest.mark.parametrize("encoding", RAW_CASES)
def test_raw_image_with_padded_rows_keeps_its_colour(encoding):
    rows, expected = RAW_CASES[encoding]
    is_big_endian = rows.dtype.byteorder == ">"
    payload = serialize_raw_image(rows, encoding, SIZE, padding=6, is_big_endian=is_big_endian)
    assert measure_clip_colour(RAW_IMAGE, payload) == pytest.approx(expected, abs=5)


@pytest.mark.parametrize("codec_name", ["mjpeg", "png"])
@pytest.mark.parametrize("colour", [COLOUR, (10, 10, 10), (245, 245, 245)])
def test_compressed_image_of_odd_size_keeps_its_colour(codec_name, colour):
    content = compress_image(np.full((33, 49, 3), colour, np.uint8), codec_name)
    payload = serialize_compressed_image(content, format_name="rgb8; jpeg compressed bgr8")
    assert measure_clip_colour(COMPRESSED_IMAGE, payload) == pytest.approx(colour, abs=5)


@pytest.mark.parametrize(
    ("type_name", "payload", "message"),
    [
        (
            RAW_IMAGE,
            serialize_raw_image(tile_pixels(COLOUR), "rgb8", SIZE)[:-9],
            "expected at least",
        ),
        (
            RAW_IMAGE,
            serialize_raw_image(tile_pixels([1]), "rgb8", SIZE),
            "34 rows of at least 150 bytes",
        ),
        (RAW_IMAGE, serialize_raw_image(tile_pixels([1]), "64FC4", SIZE), "got encoding '64FC4'"),
        (RAW_IMAGE, serialize_raw_image(tile_pixels([1]), "mono8", (0, 0)), "got 0x0"),
        (
            RAW_IMAGE,
            serialize_raw_image(tile_pixels([1]), "mono8", (10**5, 10**5)),
            "got 100000x100000",
        ),
        (COMPRESSED_IMAGE, serialize_compressed_image(b"\0\0\0\1", 0, "h264"), "format 'h264'"),
        (COMPRESSED_IMAGE, serialize_compressed_image(b"\xff\xd8 truncated"), "image is invalid"),
    ],
    ids=["truncated", "step", "encoding", "empty", "huge", "format", "damaged"],
)
def test_invalid_image_is_rejected_with_its_cause(type_name, payload, message):
    with pytest.raises(MessageDecodeError, match=message):
        decode_image(type_name, payload)
