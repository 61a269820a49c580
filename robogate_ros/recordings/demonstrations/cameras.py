"""Decode a dataset's camera images lazily, one frame at a time."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from robogate_ros.domain.errors import BadInput, build_unknown_name_error, require_extra
from robogate_ros.recordings.demonstrations.dataset import Dataset, Demonstration
from robogate_ros.recordings.demonstrations.lerobot import read_info, translate_read_errors

with require_extra("datasets"):
    import av
    import pyarrow.dataset as arrow

TIMESTAMP_TOLERANCE_S = 1e-3  # by which a video timestamp may precede the episode's start


def read_camera_frames(
    dataset: Dataset, episode: Demonstration, camera: str, size: tuple[int, int]
) -> Iterator[np.ndarray]:
    """Yield one camera's image for each frame of an episode.

    Args:
        dataset: A LeRobot or HDF5 dataset.
        episode: One of its episodes.
        camera: The name of an image field, or a substring of exactly one.
        size: The (height, width) to resize to, in pixels.

    Yields:
        (height, width, 3) RGB arrays of uint8.

    Raises:
        BadInput: If the camera is unknown, cannot be decoded, or has too few frames.
    """
    source = Path(dataset.source)
    if dataset.format.startswith("LeRobot"):
        frames = _read_lerobot_frames(source, episode, camera)
    elif source.is_file() and "HDF5" in dataset.format:
        frames = _read_hdf5_frames(source, episode, camera)
    else:
        raise BadInput(
            f"images are read from LeRobot and HDF5 datasets, not from {dataset.format}: "
            "rank saved predictions instead"
        )
    for index in range(len(episode)):
        try:
            frame = next(frames, None)
        except av.FFmpegError as error:
            raise BadInput(f"episode {episode.name}: camera {camera}: {error}") from error
        if frame is None:
            raise BadInput(
                f"episode {episode.name}: camera {camera} has only {index} frames, "
                f"expected {len(episode)}"
            )
        yield frame.to_ndarray(height=size[0], width=size[1], format="rgb24")


def _select_image_field(camera: str, image_fields: list[str]) -> str:
    if camera in image_fields:
        return camera
    matches = [name for name in image_fields if camera in name]
    if len(matches) != 1:
        choices = image_fields or ["(the dataset has no images)"]
        error = build_unknown_name_error("camera", camera, choices)
        raise BadInput(f"{error}. Name the field with --camera front=FIELD or wrist=FIELD")
    return matches[0]


def _read_hdf5_frames(path: Path, episode: Demonstration, camera: str) -> Iterator[av.VideoFrame]:
    # Imported lazily, so that LeRobot videos do not need h5py.
    from robogate_ros.recordings.demonstrations.robomimic import open_hdf5

    with open_hdf5(path) as file:
        fields = file["data"][episode.name].get("obs", {})
        image_fields = [name for name in fields if getattr(fields[name], "shape", ())[3:] == (3,)]
        for image in fields[_select_image_field(camera, image_fields)]:
            yield av.VideoFrame.from_ndarray(image, format="rgb24")


def _read_lerobot_frames(
    root: Path, episode: Demonstration, camera: str
) -> Iterator[av.VideoFrame]:
    with translate_read_errors(root):
        info = read_info(root)
        dtypes = {name: feature["dtype"] for name, feature in info["features"].items()}
        image_fields = [name for name, dtype in dtypes.items() if dtype in ("video", "image")]
        field = _select_image_field(camera, image_fields)
        episode_index = int(episode.name)
        if dtypes[field] == "image":
            for row in _read_episode_rows(root / "data", episode_index, ["frame_index", field]):
                with av.open(io.BytesIO(row[field]["bytes"]), "r") as image:
                    yield next(image.decode(video=0))
            return
        path, start_s = _locate_video(root, info, field, episode_index)
        with path.open("rb") as file, av.open(file, "r") as video:
            video.seek(int(start_s * av.time_base))
            for frame in video.decode(video=0):
                if frame.time is not None and frame.time > start_s - TIMESTAMP_TOLERANCE_S:
                    yield frame


def _locate_video(
    root: Path, info: dict[str, Any], field: str, episode_index: int
) -> tuple[Path, float]:
    """Return the video file, and the episode's start time within it in seconds."""
    if info["codebase_version"] != "v3.0":
        relative_path = info["video_path"].format(
            episode_chunk=episode_index // info["chunks_size"],
            video_key=field,
            episode_index=episode_index,
        )
        return root / relative_path, 0.0
    columns = [f"videos/{field}/{key}" for key in ("chunk_index", "file_index", "from_timestamp")]
    row = _read_episode_rows(root / "meta/episodes", episode_index, columns)[0]
    chunk_index, file_index, start_s = row.values()
    relative_path = info["video_path"].format(
        video_key=field, chunk_index=chunk_index, file_index=file_index
    )
    return root / relative_path, start_s


def _read_episode_rows(
    directory: Path, episode_index: int, columns: list[str]
) -> list[dict[str, Any]]:
    """Read an episode's rows from a directory of Parquet chunks, sorted by the first column."""
    files = arrow.dataset(sorted(directory.glob("*/*.parquet")))
    table = files.to_table(columns, filter=arrow.field("episode_index") == episode_index)
    return sorted(table.to_pylist(), key=lambda row: row[columns[0]])
