"""The recorder process, with real publishers."""

import time

import psutil
import pytest
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
from std_msgs.msg import Bool

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.recording import RecordingSection
from robogate_ros.recordings.video.images import read_spool_images
from robogate_ros.recordings.video.window import RecordingWindow
from robogate_ros.ros.recorder.process import open_spool
from robogate_ros.ros.runtime import RELIABLE_QOS, TRANSIENT_LOCAL_QOS
from tests.recordings.video.camera_messages import draw_frame, read_frame_index, serialize_raw_image
from tests.system.polling import wait_until


def get_window_since(start_ns):
    end_ns = time.time_ns()
    return RecordingWindow(start_ns, end_ns, (end_ns - start_ns) / 1e9)


def record_frames(spool, publishers, index):
    """Publish the frame `index` until it is each camera's last, and return the window."""
    start_ns = time.time_ns()

    def is_recorded():
        for publisher in publishers:
            publisher.publish(serialize_raw_image(draw_frame(index), "rgb8", (64, 128)))
        sequences = read_spool_images(spool, get_window_since(start_ns)).values()
        return [read_frame_index(images[-1]) for images in sequences] == [index] * len(publishers)

    wait_until(is_recorded)
    return get_window_since(start_ns)


def test_recorder_follows_each_qos_and_restarts_after_a_kill(create_node):
    node = create_node("cameras")
    publishers = [
        node.create_publisher(Image, "/cell/front", RELIABLE_QOS),
        node.create_publisher(Image, "/wrist", qos_profile_sensor_data),
    ]
    node.create_publisher(Bool, "/door", TRANSIENT_LOCAL_QOS).publish(Bool(data=True))
    section = RecordingSection(topics=["front", "/wrist", "/door", "/typo"])
    with open_spool(section, ["--ros-args", "-r", "__ns:=/cell"]) as spool:
        window = record_frames(spool, publishers, 7)
        assert set(read_spool_images(spool, window)) == {"/cell/front", "/wrist"}
        wait_until(lambda: spool.read_batches(get_window_since(time.time_ns())))
        (batch,) = spool.read_batches(get_window_since(time.time_ns()))
        assert (batch.topic, batch.payloads[0][4], batch.is_transient_local) == ("/door", 1, True)
        assert spool.list_faults(window) == ["/typo has no publisher: check `recording.topics`"]
        children = psutil.Process().children()
        (recorder,) = (child for child in children if "recorder" in " ".join(child.cmdline()))
        recorder.kill()
        record_frames(spool, publishers, 9)
        assert read_frame_index(read_spool_images(spool, window)["/wrist"][-1]) == 7
    assert not spool.path.parent.exists()


def test_invalid_topic_name_is_refused_at_the_start(ros_domain):
    section = RecordingSection(topics=["/camera 1"])
    with pytest.raises(BadInput, match="'/camera 1' is no ROS name"), open_spool(section):
        pass
