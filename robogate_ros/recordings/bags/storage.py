"""The interface and the types that the three bag formats share."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from robogate_ros.recordings.decoding.raw import RawBatch

MAX_TIME_NS = 1 << 64  # later than any timestamp


@dataclass(frozen=True)
class BagChannel:
    """A topic and its message type, as a bag declares them."""

    topic: str
    type_name: str
    ros1: bool = False  # ROS 1 serialization instead of CDR
    # The type's source text, if the bag stores it. Two publishers' may differ in comments.
    definition: str = field(default="", compare=False)

    @staticmethod
    def from_names(
        topic: str, type_name: str, ros1: bool = False, definition: str = ""
    ) -> "BagChannel":
        """Return a channel of `definition`, with `topic` and `type_name` in ROS 2 form.

        The names are converted also if `ros1` is set.
        """
        if type_name.count("/") == 1:
            type_name = type_name.replace("/", "/msg/")
        return BagChannel("/" + topic.lstrip("/"), type_name, ros1, definition)

    def create_batch(self) -> RawBatch:
        """Return an empty batch of this channel."""
        return RawBatch(self.topic, self.type_name, [], [], self.ros1, self.definition)


@dataclass
class MessageChunk:
    """Consecutive messages of one file."""

    batches: list[RawBatch] = field(default_factory=list)
    watermark_ns: int = MAX_TIME_NS  # No later chunk has a message received before this time.
    read_fraction: float = 1.0  # of the file, including this chunk


class BagStorage(Protocol):
    """One file of a bag."""

    channels: dict[int, BagChannel]  # by id; without those that the file's index shows to be empty
    data_losses: list[str]  # a description of each unreadable section found so far

    def read_chunks(self, topics: Collection[str]) -> Iterator[MessageChunk]:
        """Yield the messages of `topics`, in chunks ordered by their earliest receipt time."""


def create_batches(channels: dict[int, BagChannel], topics: Collection[str]) -> dict[int, RawBatch]:
    """Map the id of each of `channels` on one of `topics` to an empty batch.

    Channels with the same topic and type, such as those of two publishers, share one batch.
    """
    batches = {
        channel: channel.create_batch() for channel in channels.values() if channel.topic in topics
    }
    return {key: batches[channel] for key, channel in channels.items() if channel in batches}


def get_nonempty_batches(batches: dict[int, RawBatch]) -> list[RawBatch]:
    """Return the distinct values of `batches` that hold messages."""
    return list({id(batch): batch for batch in batches.values() if batch.payloads}.values())


def iterate_chunks(
    start_times_ns: Sequence[int],
    channels: dict[int, BagChannel],
    topics: Collection[str],
    fill_batches: Callable[[int, dict[int, RawBatch]], None],
) -> Iterator[MessageChunk]:
    """Yield the chunks of a chunked file.

    Args:
        start_times_ns: The earliest receipt time in each chunk, in ascending order.
        channels: The file's channels by id.
        topics: The topics to read.
        fill_batches: Takes a chunk's index, and appends its messages to the batches by channel id.
    """
    chunk_count = len(start_times_ns)
    watermarks_ns = [*start_times_ns[1:], MAX_TIME_NS]
    for index in range(chunk_count):
        batches = create_batches(channels, topics)
        fill_batches(index, batches)
        read_fraction = (index + 1) / chunk_count
        yield MessageChunk(get_nonempty_batches(batches), watermarks_ns[index], read_fraction)
