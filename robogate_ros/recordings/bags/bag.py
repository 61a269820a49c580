"""Reading a bag of any supported format as one stream of raw batches, in constant memory."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from robogate_ros.domain.documents import read_yaml
from robogate_ros.domain.errors import BadInput
from robogate_ros.recordings.bags import mcap_file, ros1_file, sqlite_file
from robogate_ros.recordings.bags.decompression import (
    MAX_CHUNK_BYTES,
    ZSTD_MAGIC,
    decompress_chunk,
    decompress_zstd_file,
)
from robogate_ros.recordings.bags.storage import MAX_TIME_NS, BagStorage
from robogate_ros.recordings.decoding.raw import RawBatch, merge_batches

_EXTENSION = r"\.(?:mcap|db3|bag)(?:\.zstd|\.active)?"
# Newer rosbag2 writes INDEX_NAME_TIMESTAMP, and all other recorders NAME_INDEX.
_INDEX_FIRST_NAME = re.compile(
    r"(?P<split>\d+)_(?P<stem>.*?)_?\d{4}_\d\d_\d\d-\d\d_\d\d_\d\d" + _EXTENSION
)
_INDEX_LAST_NAME = re.compile(r"(?P<stem>.+?)(?:_(?P<split>\d+))?" + _EXTENSION)
_DATE_SUFFIX = re.compile(r"_?\d{4}(-\d\d){5}$")  # ROS 1 adds the time to each split file's name


class BagReader:
    """A bag of one or more files.

    Args:
        path: The bag's directory, its metadata.yaml, or one file.
        temporary_directory: Receives decompressed and recovered copies. It must outlive the reader.

    Raises:
        BadInput: `path` is not exactly one readable bag.
    """

    def __init__(self, path: Path, temporary_directory: Path) -> None:
        self.path = path
        self.read_fraction = 0.0  # the progress of `read_batches`, from 0 to 1
        self._data_losses: list[str] = []
        self._files: list[BagStorage] = []
        for file_path in self._find_files():
            if file := self._open_file(file_path, temporary_directory):
                self._files.append(file)
        if not self._files:
            raise BadInput(f"{'; '.join(self._data_losses)}. Give an MCAP, sqlite3 or ROS 1 bag")

    @property
    def topic_types(self) -> dict[str, str]:
        """The message type of each topic."""
        channels = [channel for file in self._files for channel in file.channels.values()]
        return {channel.topic: channel.type_name for channel in channels}

    @property
    def data_losses(self) -> list[str]:
        """A description of each missing or unreadable section. Reading messages may add more."""
        return self._data_losses + [loss for file in self._files for loss in file.data_losses]

    def read_batches(self, topics: Collection[str]) -> Iterator[list[RawBatch]]:
        """Yield lists with one batch for each of `topics` that has messages.

        All batches of one list end at the same receipt time.
        """
        for file_index, file in enumerate(self._files):
            pending: list[RawBatch] = []
            for chunk in file.read_chunks(topics):
                self.read_fraction = (file_index + chunk.read_fraction) / len(self._files)
                splits = [
                    split_batch(batch, chunk.watermark_ns)
                    for batch in _merge_by_receipt(pending, chunk.batches)
                ]
                pending = [after for _, after in splits]
                complete = [_decompress_messages(before) for before, _ in splits if before.payloads]
                if complete:
                    yield complete
            if remainder := merge_batches(pending):
                yield [_decompress_messages(batch) for batch in remainder]

    def _find_files(self) -> list[Path]:
        if self.path.name != "metadata.yaml" and self.path.is_file():
            return [self.path]
        directory = self.path.parent if self.path.name == "metadata.yaml" else self.path
        if not directory.is_dir():
            raise BadInput(f"{self.path} does not exist; give a bag's directory or file")
        matches = [
            match
            for file in directory.iterdir()
            if (
                match := _INDEX_FIRST_NAME.fullmatch(file.name)
                or _INDEX_LAST_NAME.fullmatch(file.name)
            )
        ]
        matches.sort(key=lambda match: (int(match["split"] or 0), match[0]))
        # A recorder that is killed while compressing leaves a file in both forms.
        compressed_duplicates = {f"{match[0]}.zstd" for match in matches}
        matches = [match for match in matches if match[0] not in compressed_duplicates]
        names = [match[0] for match in matches]
        listed_names = _read_listed_names(directory / "metadata.yaml")
        if listed_names and set(listed_names) <= set(names):
            return [directory / name for name in listed_names]
        if not names:
            raise BadInput(
                f"{directory} holds no .mcap, .db3 or .bag file; give the bag's own directory"
            )
        indices = [match["split"] for match in matches if match.re is _INDEX_FIRST_NAME]
        stems = {_DATE_SUFFIX.sub("", match["stem"]) for match in matches}
        if len(stems) > 1 or len(set(indices)) < len(indices):
            raise BadInput(f"{directory} holds several bags; give one: {', '.join(names[:10])}")
        splits = {int(match["split"]) for match in matches if match["split"]} or {0}
        if missing := ", ".join(name for name in listed_names if name not in names):
            self._data_losses.append(
                f"metadata.yaml names {missing}, which is absent; read {', '.join(names)}"
            )
        elif missing_count := max(splits) - min(splits) + 1 - len(splits):
            self._data_losses.append(
                f"{missing_count} of the numbered files in {directory.name} are absent"
            )
        return [directory / name for name in names]

    def _open_file(self, path: Path, temporary_directory: Path) -> BagStorage | None:
        with path.open("rb") as file:
            magic = file.read(16)
        if magic.startswith(mcap_file.MAGIC):
            return mcap_file.McapFile(path)
        if magic.startswith(sqlite_file.MAGIC):
            return sqlite_file.SqliteFile(path, temporary_directory)
        if magic.startswith(ros1_file.MAGIC):
            return ros1_file.Ros1File(path)
        if magic.startswith(ZSTD_MAGIC) and path.suffix == ".zstd":
            decompressed_path = Path(mkdtemp(dir=temporary_directory), path.stem)
            if not decompress_zstd_file(path, decompressed_path):
                self._data_losses.append(f"{path.name} is damaged: its last messages are lost")
            return self._open_file(decompressed_path, temporary_directory)
        self._data_losses.append(f"{path.name} is {'not a bag' if magic else 'empty'}")
        return None


@contextmanager
def open_bag(path: str | Path) -> Iterator[BagReader]:
    """Open a bag, without writing anything to its directory.

    Args:
        path: The bag's directory, its metadata.yaml, or one file.

    Raises:
        BadInput: `path` is not exactly one readable bag.
    """
    with TemporaryDirectory(prefix="robogate-") as temporary_directory:
        yield BagReader(Path(path), Path(temporary_directory))


def _read_listed_names(metadata_path: Path) -> list[str]:
    try:
        paths = read_yaml(metadata_path)["rosbag2_bagfile_information"]["relative_file_paths"]
        return [Path(path).name for path in paths]
    except (BadInput, KeyError, TypeError):
        return []  # The metadata is optional, because the data files describe themselves.


def _merge_by_receipt(pending: list[RawBatch], incoming: list[RawBatch]) -> list[RawBatch]:
    """Merge batches by topic, and sort those whose chunks overlap in time by receipt."""
    start_times_ns = {batch.topic: batch.received_ns[0] for batch in incoming}
    overlapping_topics = {
        batch.topic
        for batch in pending
        if batch.payloads and batch.received_ns[-1] > start_times_ns.get(batch.topic, MAX_TIME_NS)
    }
    merged = merge_batches(pending + incoming)
    for batch in merged:
        if batch.topic in overlapping_topics:
            order = sorted(range(len(batch.payloads)), key=batch.received_ns.__getitem__)
            batch.payloads[:] = [batch.payloads[row] for row in order]
            batch.received_ns.sort()
    return merged


def split_batch(batch: RawBatch, time_ns: int) -> tuple[RawBatch, RawBatch]:
    """Return the messages of `batch` that were received before `time_ns`, and the others."""
    index = bisect_left(batch.received_ns, time_ns)
    return (
        replace(batch, payloads=batch.payloads[:index], received_ns=batch.received_ns[:index]),
        replace(batch, payloads=batch.payloads[index:], received_ns=batch.received_ns[index:]),
    )


def _decompress_messages(batch: RawBatch) -> RawBatch:
    """Undo rosbag2's per-message compression, if the batch has it."""
    if batch.ros1 or not batch.payloads[0].startswith(ZSTD_MAGIC):
        return batch
    payloads = [decompress_chunk(payload, "zstd", MAX_CHUNK_BYTES) for payload in batch.payloads]
    return replace(batch, payloads=payloads)
