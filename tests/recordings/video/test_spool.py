"""Cutting clips, images and further topics from a spool."""

import pickle
from contextlib import closing

import av
import numpy as np
import pytest
from mcap.reader import make_reader

from robogate_ros.recordings.archive import save_recording, write_clips
from robogate_ros.recordings.decoding import layouts
from robogate_ros.recordings.decoding.raw import RawBatch
from robogate_ros.recordings.video.image_types import RAW_IMAGE
from robogate_ros.recordings.video.images import (
    collect_images,
    read_clip_images,
    read_spool_images,
)
from robogate_ros.recordings.video.spool import Spool, SpooledTopic, SpoolWriter
from robogate_ros.recordings.video.window import RecordingWindow
from tests.recordings.video.camera_messages import (
    CAMERA_TOPIC,
    EPOCH_NS,
    FRAME_PERIOD_NS,
    draw_frame,
    fill_spool,
    read_frame_index,
    serialize_raw_image,
)

CLIP_NAME = "trial-000001.camera-image_raw.webm"


def build_window(first_index, last_index):
    start_ns, end_ns = (EPOCH_NS + round(i * FRAME_PERIOD_NS) for i in (first_index, last_index))
    return RecordingWindow(start_ns, end_ns, (end_ns - start_ns) / 1e9, start_ns)


def cut_clip(spool, window):
    """Return the time and the index of each frame, as FFmpeg plays the clip."""
    write_clips(spool.path.parent, "trial-000001", spool, window)
    assert b"V_VP8" in (spool.path.parent / CLIP_NAME).read_bytes()
    with av.open(spool.path.parent / CLIP_NAME) as container:
        frames = list(container.decode(video=0))
        assert container.duration / 1e6 == pytest.approx(frames[-1].time, abs=0.05)
    return [(frame.time, read_frame_index(frame.to_ndarray(format="rgb24"))) for frame in frames]


@pytest.mark.parametrize("first_index", [0, 30, 41, 41.5, 59, 95])
def test_clip_starts_at_any_frame_and_is_on_the_time_axis_of_the_trial(tmp_path, first_index):
    frames = cut_clip(fill_spool(tmp_path, range(120)), build_window(first_index, 100))
    indices = range(int(first_index), 101)
    assert frames == [(pytest.approx(max(i - first_index, 0) * 0.04), i) for i in indices]


@pytest.mark.parametrize(
    ("clock_offset_ns", "expected_index"), [(0, 65), (1_500_000_000, 62), (-EPOCH_NS, 62)]
)
def test_stamps_exclude_the_latency_unless_they_are_on_another_clock(
    tmp_path, clock_offset_ns, expected_index
):
    spool = fill_spool(tmp_path, range(120), 3 * FRAME_PERIOD_NS, clock_offset_ns)
    assert dict(cut_clip(spool, build_window(40, 100)))[1.0] == expected_index


def test_late_camera_starts_with_a_black_frame(tmp_path):
    frames = cut_clip(fill_spool(tmp_path, [*range(1, 10), *range(75, 90)]), build_window(50, 100))
    assert frames[:2] == [(0.0, 0), (1.0, 75)]


def test_camera_that_stopped_before_the_trial_gives_no_stale_image(tmp_path):
    spool, window = fill_spool(tmp_path, range(40)), build_window(41, 100)
    assert read_spool_images(spool, window) == {}
    assert spool.list_faults(window) == [
        f"{CAMERA_TOPIC} delivered no image: check the camera's driver"
    ]


def test_spool_keeps_only_the_newest_bytes_of_a_topic(tmp_path):
    spool = fill_spool(tmp_path, range(250), max_topic_bytes=20_000)
    indices = [*map(read_frame_index, read_spool_images(spool, build_window(0, 250))[CAMERA_TOPIC])]
    assert 0 < indices[0] < 220
    assert indices == list(range(indices[0], 250))


def test_spool_clip_and_bag_give_a_detector_the_same_images(tmp_path):
    spool, window = fill_spool(tmp_path, range(100)), build_window(20, 70)
    write_clips(tmp_path, "trial-000001", spool, window)
    stamps_ns = [EPOCH_NS + index * FRAME_PERIOD_NS for index in range(100)]
    payloads = [
        serialize_raw_image(draw_frame(index), "rgb8", (64, 128), stamp_ns)
        for index, stamp_ns in enumerate(stamps_ns)
    ]
    for images_by_topic in (
        read_spool_images(spool, window),
        read_clip_images(tmp_path / "trial-000001.mcap"),
        collect_images([RawBatch(CAMERA_TOPIC, RAW_IMAGE, payloads, stamps_ns)], window),
    ):
        images = pickle.loads(pickle.dumps(images_by_topic[CAMERA_TOPIC]))
        np.testing.assert_allclose(images.t, np.arange(51) * 0.04, atol=1e-9)
        assert [*map(read_frame_index, images)] == list(range(20, 71))
        assert [read_frame_index(images[index]) for index in (0, 17, -1)] == [20, 37, 70]


def test_recording_has_further_topics_and_the_last_message_of_a_latched_one(tmp_path):
    spool, window = Spool(tmp_path / "spool.sqlite"), build_window(10, 20)
    with closing(SpoolWriter(spool)) as writer:
        for topic, latched_count, indices in (
            ("/door", 1, [1, 2, 30]),
            ("/lamp", 0, [5, 15, 25]),
            ("/busy", 0, [15]),
        ):
            for index in indices:
                writer.append_message(topic, bytes([index]), EPOCH_NS + index * FRAME_PERIOD_NS)
            writer.commit_topic(SpooledTopic(topic, layouts.BOOL, latched_count), 2**62)
    batches = [RawBatch("/busy", layouts.BOOL, [b"monitor"], [window.start_ns])]
    path = save_recording(tmp_path, "trial-000001", batches, 10**6, spool, window)
    with path.open("rb") as file:
        messages = {
            channel.topic: (message.data, message.log_time)
            for _, channel, message in make_reader(file).iter_messages()
        }
    assert messages == {
        "/busy": (b"monitor", window.start_ns),
        "/door": (b"\2", window.start_ns),
        "/lamp": (b"\17", EPOCH_NS + 15 * FRAME_PERIOD_NS),
    }
