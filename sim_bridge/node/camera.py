"""Publishes the simulator's cameras on the image topics that a spec records."""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from robogate_ros.domain.errors import require_extra
from robogate_ros.ros.messages import to_time_message
from robogate_ros.ros.runtime import resolve_name
from sim_bridge.cell import Cell

IMAGE_QUEUE_DEPTH = 30
JPEG_QUANTIZER = 4  # from 2, the finest, to 31


@dataclass(frozen=True)
class CameraConfig:
    """The frame size in pixels, and the frames per second of simulated time."""

    width: int = 320
    height: int = 240
    rate: float = 10.0


class CameraPublisher:
    """Renders frames. It leaves a topic to any other node that publishes it."""

    def __init__(
        self, node: Node, cell: Cell, recorded_topics: Sequence[str], config: CameraConfig
    ) -> None:
        """Publish `cell` on `node`, on each of `recorded_topics` that names a colour image.

        A topic with `wrist` in its name has that camera, and any other the front camera.

        Raises:
            BadInput: A topic ends in `/compressed`, and PyAV is not installed.
        """
        self._node, self._cell, self._config = node, cell, config
        topics = [resolve_name(node, topic) for topic in recorded_topics]
        self._publishers = [
            node.create_publisher(
                CompressedImage if topic.endswith("/compressed") else Image,
                topic,
                IMAGE_QUEUE_DEPTH,
            )
            for topic in topics
            if "image" in topic
            and "depth" not in topic.lower()
            and not node.count_publishers(topic)
        ]
        if any(publisher.msg_type is CompressedImage for publisher in self._publishers):
            self._encode_jpeg = _create_jpeg_encoder(config)
        self._next_frame_time = 0.0
        self._images: dict[str, np.ndarray] = {}  # by camera, of the scene in `_scene_key`
        self._scene_key = b""

    @property
    def frame_period_s(self) -> float:
        """Simulated seconds between two frames. Infinite if it has no topic."""
        return 1 / self._config.rate if self._publishers else np.inf

    def publish_frames(self, stamp_ns: int) -> None:
        """Publish the cell's current scene with `stamp_ns`, if a frame is due."""
        cell_time = self._cell.time
        if not self._publishers or cell_time < self._next_frame_time - 1e-6:
            return
        period = self.frame_period_s
        self._next_frame_time = max(self._next_frame_time + period, cell_time + period / 2)
        for publisher in list(self._publishers):
            if self._node.count_publishers(publisher.topic_name) > 1:
                self._publishers.remove(publisher)
                self._node.destroy_publisher(publisher)
            elif publisher.get_subscription_count():
                camera = "wrist" if "wrist" in publisher.topic_name else "front"
                header = Header(stamp=to_time_message(stamp_ns), frame_id=f"{camera}_camera")
                publisher.publish(self._build_message(publisher.msg_type, header, camera))

    def _build_message(self, message_class: Any, header: Header, camera: str) -> object:
        pixels, config = self._render_image(camera), self._config
        if message_class is CompressedImage:
            data = array("B", self._encode_jpeg(pixels))
            return CompressedImage(header=header, format="jpeg", data=data)
        return Image(
            header=header,
            height=config.height,
            width=config.width,
            encoding="rgb8",
            step=3 * config.width,
            data=array("B", pixels.tobytes()),
        )

    def _render_image(self, camera: str) -> np.ndarray:
        """Render only if the scene has changed, so that an idle cell uses little CPU."""
        cell, config = self._cell, self._config
        scene_key = np.concatenate([np.r_[item.pose, item.size] for item in cell.scene()]).tobytes()
        if scene_key != self._scene_key:
            self._images, self._scene_key = {}, scene_key
        if camera not in self._images:
            self._images |= cell.render_images({camera: (config.height, config.width)})
        return self._images[camera]


def _create_jpeg_encoder(config: CameraConfig) -> Callable[[np.ndarray], bytes]:
    with require_extra("video"):
        import av

    codec = av.CodecContext.create("mjpeg", "w")
    codec.width, codec.height, codec.pix_fmt = config.width, config.height, "yuvj420p"
    codec.qmin = codec.qmax = JPEG_QUANTIZER
    codec.thread_count = 1  # More threads would delay each frame.
    return lambda pixels: bytes(codec.encode(av.VideoFrame.from_ndarray(pixels, "rgb24"))[0])
