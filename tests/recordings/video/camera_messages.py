"""Serialized camera messages, built by rosbags, and a spool that is filled with them."""

from contextlib import closing

import av
import numpy as np
from rosbags.typesys import Stores, get_typestore

from robogate_ros.recordings.video.image_types import COMPRESSED_IMAGE, RAW_IMAGE
from robogate_ros.recordings.video.spool import Spool, SpoolWriter
from robogate_ros.recordings.video.topic_writer import TopicWriter

CAMERA_TOPIC = "/camera/image_raw"
EPOCH_NS = 1_800_000_000 * 10**9
FRAME_PERIOD_NS = 40_000_000
TYPESTORE = get_typestore(Stores.ROS2_JAZZY)


def _build_header(stamp_ns):
    stamp = TYPESTORE.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
    return TYPESTORE.types["std_msgs/msg/Header"](stamp, "camera")


def serialize_raw_image(rows, encoding, size, stamp_ns=0, padding=0, is_big_endian=False):
    """Serialize `rows`, an array whose first axis is the row, as an image of (height, width)."""
    data = np.pad(rows.reshape(len(rows), -1).view(np.uint8), ((0, 0), (0, padding)))
    message = TYPESTORE.types[RAW_IMAGE](
        _build_header(stamp_ns), *size, encoding, is_big_endian, data.shape[1], data.ravel()
    )
    return bytes(TYPESTORE.serialize_cdr(message, RAW_IMAGE))


def compress_image(rgb, codec_name="mjpeg"):
    encoder = av.CodecContext.create(codec_name, "w")
    encoder.height, encoder.width = rgb.shape[:2]
    encoder.pix_fmt = "yuvj420p" if codec_name == "mjpeg" else "rgb24"
    frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
    return b"".join(map(bytes, encoder.encode(frame) + encoder.encode(None)))


def serialize_compressed_image(content, stamp_ns=0, format_name="jpeg"):
    message = TYPESTORE.types[COMPRESSED_IMAGE](
        _build_header(stamp_ns), format_name, np.frombuffer(content, np.uint8)
    )
    return bytes(TYPESTORE.serialize_cdr(message, COMPRESSED_IMAGE))


def draw_frame(index):
    """Return a 64x128 image that shows the 8 bits of `index` as black and white bars."""
    bits = (index >> np.arange(8) & 1).astype(np.uint8) * 255
    return np.ascontiguousarray(np.broadcast_to(bits.repeat(16)[None, :, None], (64, 128, 3)))


def read_frame_index(rgb):
    return int((rgb[32, 8::16, 1] > 127) @ (1 << np.arange(8)))


def fill_spool(directory, indices, latency_ns=0, clock_offset_ns=0, **writer_options):
    """Return a spool in which frame `i` was exposed at EPOCH_NS + i * FRAME_PERIOD_NS."""
    spool = Spool(directory / "spool.sqlite")
    with closing(SpoolWriter(spool, **writer_options)) as spool_writer:
        writer = TopicWriter(spool_writer, CAMERA_TOPIC)
        writer.type_name = RAW_IMAGE
        for index in indices:
            exposure_ns = EPOCH_NS + index * FRAME_PERIOD_NS
            payload = serialize_raw_image(
                draw_frame(index), "rgb8", (64, 128), exposure_ns + clock_offset_ns
            )
            writer.append_message(payload, exposure_ns + latency_ns)
        writer.commit_messages(2**62)
    return spool
