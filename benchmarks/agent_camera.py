"""A 640x480 camera at 30 Hz for the `agent` benchmark. It pans over a noisy texture."""

import itertools
import struct
import time
from contextlib import contextmanager

import numpy as np
from scipy.ndimage import gaussian_filter
from sensor_msgs.msg import Image

from benchmarks.agent_rig import PROCESS_CONTEXT
from robogate_ros.ros.runtime import open_node
from tests.recordings.video.camera_messages import serialize_raw_image

CAMERA_TOPIC = "/camera/image_raw"
CAMERA_RATE_HZ = 30
IMAGE_SIZE = HEIGHT, WIDTH = 480, 640
PAN_STEP_PIXELS = 3
PAN_FRAME_COUNT = 30


@contextmanager
def run_camera():
    """Publish raw rgb8 images, which load the middleware most, from another process."""
    process = PROCESS_CONTEXT.Process(target=_publish_images, daemon=True)
    process.start()
    try:
        yield
    finally:
        process.terminate()
        process.join()


def _publish_images():
    rng = np.random.default_rng(0)
    texture_shape = HEIGHT, WIDTH + PAN_STEP_PIXELS * PAN_FRAME_COUNT, 3
    texture = gaussian_filter(rng.normal(128, 500, texture_shape), (4, 4, 0))
    payloads = []
    for offset in range(0, PAN_STEP_PIXELS * PAN_FRAME_COUNT, PAN_STEP_PIXELS):
        image = texture[:, offset : offset + WIDTH] + rng.normal(0, 3, (HEIGHT, WIDTH, 1))
        payloads.append(serialize_raw_image(image.clip(0, 255).astype("u1"), "rgb8", IMAGE_SIZE))
    with open_node("camera") as node:
        publisher, start_time = node.create_publisher(Image, CAMERA_TOPIC, 5), time.monotonic()
        for index, payload in enumerate(itertools.cycle(payloads + payloads[::-1])):
            time.sleep(max(0.0, start_time + index / CAMERA_RATE_HZ - time.monotonic()))
            stamp = struct.pack("<II", *divmod(time.time_ns(), 10**9))
            publisher.publish(payload[:4] + stamp + payload[12:])
