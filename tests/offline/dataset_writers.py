"""Writers of HDF5 and LeRobot datasets, independent of the code under test."""

import json

import av
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.offline.synthetic_episodes import ACTION_NAMES, RATE_HZ

CAMERA_KEY = "observation.images.front"
V2_VIDEO_PATH = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
V3_VIDEO_PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"


def write_hdf5(path, episodes, **settings):
    with h5py.File(path, "w") as file:
        data = file.create_group("data")
        environment = {"env_name": "Can", "env_kwargs": {"control_freq": RATE_HZ, **settings}}
        data.attrs["env_args"] = json.dumps(environment)
        for index, episode in enumerate(episodes):
            for name, values in episode.fields.items():
                key = "actions" if name == "action" else f"obs/{name}"
                data[f"demo_{index}/{key}"] = values
        file["mask/valid"] = np.array(["demo_0", "demo_2"], dtype="S")
    return path


def write_lerobot(root, episodes, version="v3.0", task_column="task", has_video=False):
    """Write the files and columns of LeRobot 0.3.3 (v2.1) or 0.4.4 (v3.0)."""
    is_v3 = version == "v3.0"
    fields = episodes[0].fields
    keys = {name: name if name == "action" else f"observation.{name}" for name in fields}
    features = {
        keys[name]: {"dtype": "float32", "shape": [values.shape[1]], "names": None}
        for name, values in fields.items()
    }
    features["action"]["names"] = ACTION_NAMES if is_v3 else {"motors": ACTION_NAMES}
    features[CAMERA_KEY] = {"dtype": "video", "shape": [32, 32, 3]}
    tasks = list(dict.fromkeys(episode.task for episode in episodes))
    tables = [
        _build_frame_table(index, episode, keys, tasks.index(episode.task))
        for index, episode in enumerate(episodes)
    ]
    lengths = [len(episode) for episode in episodes]
    if is_v3:
        _write_v3_tables(root, tables, tasks, task_column)
    else:
        _write_v2_tables(root, tables, tasks)
    if has_video:
        _write_videos(root, lengths, is_v3)
    info = {
        "codebase_version": version,
        "fps": RATE_HZ,
        "total_frames": sum(lengths),
        "features": features,
        "chunks_size": 1000,
        "video_path": V3_VIDEO_PATH if is_v3 else V2_VIDEO_PATH,
    }
    (root / "meta/info.json").write_text(json.dumps(info))
    return root


def get_grey_level(episode_index, frame):
    """Return the pixel value that identifies a video frame."""
    return (60 * episode_index + 10 * frame + 20) % 256


def _build_frame_table(index, episode, keys, task_index):
    columns = {
        keys[name]: pa.array(values[:, 0], pa.float32())
        if values.shape[1] == 1
        else pa.array(values.tolist(), pa.list_(pa.float32()))
        for name, values in episode.fields.items()
    }
    index_columns = {
        "frame_index": range(len(episode)),
        "episode_index": [index] * len(episode),
        "task_index": [task_index] * len(episode),
        "timestamp": episode.t.astype("f4"),
    }
    return pa.table(columns | index_columns)


def _write_v2_tables(root, tables, tasks):
    for index, table in enumerate(tables):
        pq.write_table(table, _create_parents(root / f"data/chunk-000/episode_{index:06d}.parquet"))
    records = {
        "episodes": [{"episode_index": i, "length": len(table)} for i, table in enumerate(tables)],
        "tasks": [{"task_index": index, "task": task} for index, task in enumerate(tasks)],
    }
    for name, rows in records.items():
        lines = [json.dumps(row) + "\n" for row in rows]
        _create_parents(root / f"meta/{name}.jsonl").write_text("".join(lines))


def _write_v3_tables(root, tables, tasks, task_column):
    lengths = list(map(len, tables))
    episode_columns = {
        "episode_index": range(len(tables)),
        "length": lengths,
        f"videos/{CAMERA_KEY}/chunk_index": [0] * len(tables),
        f"videos/{CAMERA_KEY}/file_index": [0] * len(tables),
        f"videos/{CAMERA_KEY}/from_timestamp": np.cumsum([0, *lengths[:-1]]) / RATE_HZ,
    }
    files = {
        "data/chunk-000/file-000.parquet": pa.concat_tables(tables[:2]),
        "data/chunk-000/file-001.parquet": pa.concat_tables(tables[2:]),
        "meta/tasks.parquet": pa.table({"task_index": range(len(tasks)), task_column: tasks}),
        "meta/episodes/chunk-000/file-000.parquet": pa.table(episode_columns),
    }
    for name, table in files.items():
        pq.write_table(table, _create_parents(root / name))


def _write_videos(root, lengths, is_v3):
    grey_levels = [
        [get_grey_level(index, frame) for frame in range(length)]
        for index, length in enumerate(lengths)
    ]
    if is_v3:
        path = root / f"videos/{CAMERA_KEY}/chunk-000/file-000.mp4"
        _encode_video(path, np.concatenate(grey_levels))
        return
    for index, levels in enumerate(grey_levels):
        _encode_video(root / f"videos/chunk-000/{CAMERA_KEY}/episode_{index:06d}.mp4", levels)


def _encode_video(path, grey_levels):
    with av.open(str(_create_parents(path)), "w") as file:
        stream = file.add_stream("mpeg4", RATE_HZ, width=32, height=32)
        for level in grey_levels:
            image = av.VideoFrame.from_ndarray(np.full((32, 32, 3), level, np.uint8), "rgb24")
            file.mux(stream.encode(image))
        file.mux(stream.encode())


def _create_parents(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
