"""Saving trial recordings."""

import os

import pytest
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader
from rosbags.rosbag2.metadata import parse_qos

from robogate_ros.domain.robot import load_profile
from robogate_ros.recordings import archive
from robogate_ros.recordings.archive import save_recording
from robogate_ros.recordings.decoding import layouts
from robogate_ros.recordings.decoding.raw import RawBatch
from tests.recordings.bag_files import read_bag
from tests.recordings.driver_messages import DriverMessageLog, assert_signals_equal

UR = load_profile("ur5e")


@pytest.fixture(scope="module")
def idle_log():
    return DriverMessageLog(UR).add_idle_period(0, 600)


def test_save_recording_is_readable_by_other_libraries(idle_log, tmp_path, monkeypatch):
    definition = tmp_path / "share/control_msgs/msg/JointTrajectoryControllerState.msg"
    definition.parent.mkdir(parents=True)
    text = idle_log.typestore.generate_msgdef(layouts.CONTROLLER_STATE, ros_version=2)[0]
    definition.write_text(text.split("===")[0])
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    archive._get_message_definition.cache_clear()
    path = save_recording(tmp_path / "recordings", "trial", idle_log.build_batches(), 10**6)
    assert_signals_equal(read_bag(path)[0], idle_log.assemble_signals())
    with path.open("rb") as file:
        assert len(list(make_reader(file, validate_crcs=True).iter_messages())) == len(
            idle_log.messages
        )
    with AnyReader([path]) as reader:  # uses only the definitions in the file
        last_messages = {
            connection.topic: reader.deserialize(payload, connection.msgtype)
            for connection, _, payload in reader.messages()
        }
    assert last_messages[UR.topics.command].reference.positions.tolist() == UR.home.tolist()
    assert last_messages[UR.topics.wrench].header.frame_id == "tool0_controller"


def test_save_recording_deletes_the_oldest_files_over_the_quota(idle_log, tmp_path):
    batches = idle_log.build_batches(0, 100)
    size = save_recording(tmp_path, "trial-000001", batches, 10**6).stat().st_size
    for name in ("20260301T140500.000000Z-stop", "trial-000003", "trial-000004"):
        save_recording(tmp_path, name, batches, int(2.5 * size))
    assert save_recording(tmp_path, "huge", idle_log.build_batches(), int(2.5 * size)) is None
    assert sorted(file.stem for file in tmp_path.iterdir()) == ["trial-000003", "trial-000004"]


def test_quota_neither_counts_nor_deletes_the_files_of_a_user(idle_log, tmp_path):
    batches = idle_log.build_batches(0, 100)
    content = save_recording(tmp_path, "trial-000001", batches, 10**6).read_bytes()
    foreign_bag = content.replace(b"robogate_ros", b"libmcap 1.40")
    user_files = {
        "teleop.mcap": foreign_bag,
        "trial-000009.mcap": foreign_bag,
        "kept.mcap": content,
    }
    for name, user_content in user_files.items():
        (tmp_path / name).write_bytes(user_content)
    (tmp_path / "trial-000007.mcap").symlink_to("kept.mcap")
    (tmp_path / "trial-000008.mcap").mkdir()
    save_recording(tmp_path, "trial-000002", batches, 2 * len(content))
    assert (tmp_path / "trial-000001.mcap").exists()
    (tmp_path / "trial-000005.mcap.part").write_bytes(content[:100])
    save_recording(tmp_path, "trial-000003", batches, len(content))
    with pytest.raises(FileExistsError, match="is not a recording that robogate wrote"):
        save_recording(tmp_path, "trial-000009", batches, 10**6)
    expected_names = {*user_files, "trial-000003.mcap", "trial-000007.mcap", "trial-000008.mcap"}
    assert {path.name for path in tmp_path.iterdir()} == expected_names
    assert {name: (tmp_path / name).read_bytes() for name in user_files} == user_files


def test_save_recording_leaves_no_partial_file_on_a_full_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "urandom", bytes)  # makes the temporary name predictable
    (tmp_path / ".a.mcap.00000000.part").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space"):
        save_recording(tmp_path, "a", [RawBatch("/x", layouts.BOOL, [b"\0\1\0\0\1"], [1])], 10**6)
    assert not list(tmp_path.iterdir())


def test_recording_states_the_durability_of_each_topic_as_rosbag2_does(tmp_path):
    batches = [
        RawBatch(topic, layouts.BOOL, [b"\0\1\0\0\1"], [1], is_transient_local=topic == "/latched")
        for topic in ("/latched", "/volatile")
    ]
    with save_recording(tmp_path, "a", batches, 10**6).open("rb") as file:
        channels = make_reader(file).get_summary().channels.values()
    durabilities = {
        channel.topic: parse_qos(channel.metadata["offered_qos_profiles"])[0].durability.name
        for channel in channels
    }
    assert durabilities == {"/latched": "TRANSIENT_LOCAL", "/volatile": "VOLATILE"}
