"""Each dataset format round-trips its episodes, and errors name the episode and the field."""

import importlib
import json
import sys
from dataclasses import replace
from functools import partial

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import load_profile
from robogate_ros.offline.signals.layout_inference import infer_layout
from robogate_ros.recordings import demonstrations
from robogate_ros.recordings.demonstrations.cameras import read_camera_frames
from robogate_ros.recordings.demonstrations.dataset import Dataset, ReadOptions
from robogate_ros.recordings.demonstrations.formats import read_dataset
from tests.offline.dataset_writers import get_grey_level, write_hdf5, write_lerobot
from tests.offline.synthetic_episodes import RATE_HZ, generate_episodes, replace_fields
from tests.recordings.driver_messages import DriverMessageLog

WRITERS = {
    "v2.1": partial(write_lerobot, version="v2.1"),
    "v3.0": write_lerobot,
    "early v3": partial(write_lerobot, task_column="__index_level_0__"),
    "hdf5": lambda directory, episodes: write_hdf5(directory / "demos.hdf5", episodes),
}


def generate_short_episodes():
    return [episode.truncate_to(5) for episode in generate_episodes(3)]


@pytest.mark.parametrize("file_format", WRITERS)
def test_read_dataset_returns_written_episodes_in_order(file_format, tmp_path):
    episodes = generate_episodes(11) + generate_episodes(1, task="push")
    dataset = read_dataset(WRITERS[file_format](tmp_path, episodes))
    layout = infer_layout(dataset)
    for actual, expected in zip(dataset.episodes, episodes, strict=True):
        assert actual.task == ("Can" if file_format == "hdf5" else expected.task)
        np.testing.assert_allclose(actual.t, expected.t, atol=1e-6)
        np.testing.assert_allclose(actual.actions, expected.actions, atol=1e-6)
        for role, field in (("tool", "eef_pos"), ("wrench", "force"), ("object", "object_pos")):
            signal = layout.get_signal(role, actual)
            np.testing.assert_allclose(signal, expected.fields[field], atol=1e-6)
        assert layout.get_signal("gripper", actual)[[0, 90]] == pytest.approx([0.08, 0.04])
        assert layout.get_signal("gripper_action", actual)[[0, 90]] == pytest.approx([0.085, 0])
    assert (layout.arm_columns, layout.has_delta_actions) == ((0, 1, 2), False)


@pytest.mark.parametrize("file_format", WRITERS)
def test_read_dataset_rejects_nan_only_in_selected_episodes(file_format, tmp_path):
    episodes = generate_episodes(4)
    episodes[2].fields["force"][17, 1] = np.nan
    path = WRITERS[file_format](tmp_path, episodes)
    with pytest.raises(BadInput, match=r"episode (demo_)?2: field .*force is nan at frame 17"):
        read_dataset(path)
    assert len(read_dataset(path, ReadOptions(episodes=["0", "episode_000003"])).episodes) == 2


@pytest.mark.parametrize("file_format", ["v2.1", "hdf5"])
def test_read_dataset_rejects_missing_field(file_format, tmp_path):
    episodes = generate_episodes(4)
    episodes[1] = replace_fields(episodes[1], force=None)
    with pytest.raises(BadInput, match=r"episode (demo_)?1 has no field .*force"):
        read_dataset(WRITERS[file_format](tmp_path, episodes))


@pytest.mark.parametrize("file_format", ["v2.1", "hdf5"])
def test_read_dataset_rejects_wrong_field_width(file_format, tmp_path):
    episodes = generate_episodes(4)
    episodes[3] = replace_fields(episodes[3], action=episodes[3].actions[:, :3])
    with pytest.raises(BadInput, match=r"episode (demo_)?3: field action has"):
        read_dataset(WRITERS[file_format](tmp_path, episodes))


def test_dataset_error_names_outlier_episode_even_if_it_is_first():
    episodes = generate_episodes(3)
    episodes[0] = replace_fields(episodes[0], force=episodes[0].fields["force"][:, :2])
    with pytest.raises(BadInput, match="episode 0: field force has shape"):
        Dataset(episodes)


def test_dataset_rejects_non_increasing_timestamps():
    (episode,) = generate_episodes(1)
    with pytest.raises(BadInput, match="episode 0: field timestamp does not advance at frame 1"):
        Dataset([replace(episode, t=0 * episode.t)])


def test_lerobot_reader_rejects_incomplete_or_corrupt_download(tmp_path):
    write_lerobot(tmp_path, generate_episodes(4))
    parquet_path = tmp_path / "data/chunk-000/file-001.parquet"
    parquet_path.write_bytes(b"version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(BadInput, match=r"file-001\.parquet is not as LeRobot writes it"):
        read_dataset(tmp_path)
    parquet_path.unlink()
    with pytest.raises(BadInput, match="episode 2: field action has 0 frames"):
        read_dataset(tmp_path)
    (tmp_path / "meta/info.json").write_text(json.dumps({"codebase_version": "v1.6"}))
    with pytest.raises(BadInput, match="unknown LeRobot version"):
        read_dataset(tmp_path)


@pytest.mark.parametrize("name", ["info.json", "episodes.jsonl"])
def test_lerobot_reader_rejects_deeply_nested_metadata(name, tmp_path):
    write_lerobot(tmp_path, generate_short_episodes(), "v2.1")
    (tmp_path / "meta" / name).write_text("[" * 100_000)
    with pytest.raises(BadInput, match=f"{name}.*nested more than"):
        read_dataset(tmp_path)


@pytest.mark.parametrize("number_type", [float, str])
def test_lerobot_reader_accepts_metadata_integers_as_floats_or_text(number_type, tmp_path):
    write_lerobot(tmp_path, generate_short_episodes(), "v2.1")
    for path in tmp_path.glob("meta/*.jsonl"):
        records = [
            json.loads(line, parse_int=number_type) for line in path.read_text().splitlines()
        ]
        path.write_text("\n".join(map(json.dumps, records)))
    episodes = read_dataset(tmp_path).episodes
    assert [(episode.name, episode.task, len(episode)) for episode in episodes] == [
        (name, "pick", 5) for name in "012"
    ]


def test_lerobot_reader_sorts_shuffled_rows_and_rejects_null(tmp_path):
    episodes = generate_episodes(4)
    path = write_lerobot(tmp_path, episodes) / "data/chunk-000/file-001.parquet"
    table = pq.read_table(path)
    pq.write_table(table.take(np.random.default_rng(0).permutation(len(table))), path)
    actions = read_dataset(tmp_path).episodes[3].actions
    np.testing.assert_allclose(actions, episodes[3].actions, 1e-6)
    column_with_null = pa.array([*table["action"].to_pylist()[:-1], None])
    pq.write_table(table.set_column(0, "action", column_with_null), path)
    with pytest.raises(BadInput, match="episode 3: field action has 0 values"):
        read_dataset(tmp_path)


def test_robomimic_reader_handles_masks_delta_actions_booleans_and_images(tmp_path):
    settings = {"controller_configs": {"body_parts": {"right": {"control_delta": True}}}}
    path = write_hdf5(tmp_path / "can.hdf5", generate_short_episodes(), **settings)
    with h5py.File(path, "a") as file:
        for group in file["data"].values():
            group["obs/agentview_image"] = np.full((5, 8, 8, 3), 7, np.uint8)
            group["obs/touching"] = np.arange(5) > 2
    dataset = read_dataset(path, ReadOptions(mask="valid"))
    assert [episode.name for episode in dataset.episodes] == ["demo_0", "demo_2"]
    assert dataset.delta_actions and "agentview_image" not in dataset.field_widths
    assert dataset.episodes[0].fields["touching"].ravel().tolist() == [0, 0, 0, 1, 1]
    images = np.array(list(read_camera_frames(dataset, dataset.episodes[0], "agentview", (16, 16))))
    assert images.shape == (5, 16, 16, 3) and (abs(images - 7.0) <= 1).all()
    with pytest.raises(BadInput, match="unknown filter key 'val'"):
        read_dataset(path, ReadOptions(mask="val"))


@pytest.mark.parametrize("attribute", ["env_args", "columns"])
def test_robomimic_reader_rejects_attribute_that_is_not_json_object(attribute, tmp_path):
    path = write_hdf5(tmp_path / "demos.h5", generate_short_episodes())
    with h5py.File(path, "a") as file:
        file["data"].attrs[attribute] = "[1]"
    with pytest.raises(BadInput, match=rf"attribute {attribute} is \[1\]: expected a JSON object"):
        read_dataset(path)


def test_robomimic_reader_rejects_millisecond_timestamps_unless_rate_is_set(tmp_path):
    (episode,) = generate_episodes(1)
    path = write_hdf5(tmp_path / "demos.h5", [replace_fields(episode, timestamp=1000 * episode.t)])
    with pytest.raises(BadInput, match="episode demo_0: field timestamp is not in seconds"):
        read_dataset(path)
    assert read_dataset(path, ReadOptions(rate=RATE_HZ)).episodes[0].t == pytest.approx(episode.t)


def test_robomimic_reader_rejects_file_that_decompresses_to_terabytes(tmp_path):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("data/demo_0/actions", (10**11, 7), "f4", chunks=(100, 7))
    with pytest.raises(BadInput, match="holds over"):
        read_dataset(tmp_path / "huge.h5")


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_lerobot_video_frames_align_with_episodes(version, tmp_path):
    write_lerobot(tmp_path, generate_short_episodes(), version, has_video=True)
    dataset = read_dataset(tmp_path)
    for index, episode in enumerate(dataset.episodes):
        levels = [image.mean() for image in read_camera_frames(dataset, episode, "front", (16, 24))]
        assert levels == pytest.approx([get_grey_level(index, frame) for frame in range(5)], abs=4)
    with pytest.raises(BadInput, match="unknown camera 'wrist'"):
        next(read_camera_frames(dataset, episode, "wrist", (16, 16)))


def test_only_hdf5_needs_h5py_and_its_error_names_the_fix(tmp_path, monkeypatch):
    episodes = generate_short_episodes()
    hdf5_path = write_hdf5(tmp_path / "demos.hdf5", episodes)
    write_lerobot(tmp_path, episodes, has_video=True)
    monkeypatch.setitem(sys.modules, "h5py", None)  # makes `import h5py` fail
    for name in ("cameras", "lerobot", "robomimic"):
        monkeypatch.delitem(sys.modules, f"{demonstrations.__name__}.{name}", raising=False)
        monkeypatch.delattr(demonstrations, name, raising=False)

    dataset = read_dataset(tmp_path)
    cameras = importlib.import_module(f"{demonstrations.__name__}.cameras")
    assert len(list(cameras.read_camera_frames(dataset, dataset.episodes[0], "front", (8, 8)))) == 5
    with pytest.raises(BadInput, match=r"need h5py.*pip install.*Python 3\.10 to 3\.14"):
        read_dataset(hdf5_path)


@pytest.mark.parametrize("robot", ["ur5e", "fr3"])
def test_bag_reader_returns_next_commands_and_base_frame_force(robot, tmp_path):
    profile = load_profile(robot)
    for number, storage in ((10, "mcap"), (2, "sqlite3")):
        log = DriverMessageLog(profile)
        for time_ms in range(0, 1000, 10):
            joints = profile.home + 1e-4 * time_ms
            pose = profile.chain.tool_poses(joints[None])
            weight = np.r_[pose[0, :3, :3].T @ [0, 0, -5.0 * (time_ms > 500)], 0, 0, 0]
            log.add_joint_state(time_ms, joints)
            log.add_controller_state(time_ms, joints + 0.01)
            log.add_gripper_state(time_ms, 0.08 if time_ms < 500 else 0.04)
            log.add_wrench(time_ms, profile.transform_wrench_to_sensor(weight[None], pose)[0] + 2)
        log.write_bag(tmp_path / f"take_{number}", storage)
    dataset = read_dataset(tmp_path, ReadOptions(profile=profile))
    assert [episode.name for episode in dataset.episodes] == ["take_2", "take_10"]
    episode = dataset.episodes[0]
    assert episode.actions[4] == pytest.approx([*(profile.home + 0.025 + 0.01), 0.08], abs=1e-3)
    assert episode.fields["force"][15] == pytest.approx([0, 0, -5], abs=0.02)
    expected_roles = {"tool", "joints", "gripper", "gripper_action", "wrench"}
    assert infer_layout(dataset).channels.keys() == expected_roles
    with pytest.raises(BadInput, match="--robot"):
        read_dataset(tmp_path)


def test_bag_reader_reads_real_panda_recording(public_data_directory):
    path = public_data_directory / "robot_bags/panda_exciting_trajectory.db3"
    profile = load_profile("panda", {"joints": "/joint_states"})
    with pytest.raises(BadInput, match="episode panda_exciting_trajectory has no field command"):
        read_dataset(path, ReadOptions(profile=profile))
    (episode,) = read_dataset(path, ReadOptions("joints", profile=profile)).episodes
    np.testing.assert_allclose(episode.actions[:-1], episode.fields["joints"][1:], atol=1e-9)
    assert np.ptp(episode.actions, axis=0).min() > 0.1
