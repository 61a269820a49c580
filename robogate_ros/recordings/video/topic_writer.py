"""Writes one topic's messages to the spool, and encodes those that are images."""

from robogate_ros.recordings.decoding.wire import MessageDecodeError
from robogate_ros.recordings.video.codec import FrameEncoder, is_keyframe
from robogate_ros.recordings.video.image_messages import decode_image
from robogate_ros.recordings.video.image_types import IMAGE_TYPES
from robogate_ros.recordings.video.spool import SpooledTopic, SpoolWriter
from robogate_ros.recordings.video.window import read_header_stamp


class TopicWriter:
    """The recorder's logic for one topic. Its attributes are the fields of `SpooledTopic`.

    Args:
        writer: The spool.
        topic: The topic's resolved name.
    """

    def __init__(self, writer: SpoolWriter, topic: str) -> None:
        self.type_name, self.latched_count, self.error = "", 0, ""
        self._writer, self._topic, self._encoder = writer, topic, FrameEncoder()

    def append_message(self, payload: bytes, received_ns: int) -> None:
        """Add the serialized message `payload`, received at `received_ns` on the wall clock."""
        self.error = ""
        if self.type_name not in IMAGE_TYPES:
            self._writer.append_message(self._topic, payload, received_ns)
            return
        try:
            packet = self._encoder.encode_frame(decode_image(self.type_name, payload))
        except MessageDecodeError as error:
            self.error = str(error)
            return
        if packet:  # The rate control may drop a frame.
            stamp_ns, is_key = read_header_stamp(payload), is_keyframe(packet)
            self._writer.append_message(self._topic, packet, received_ns, stamp_ns, is_key)

    def commit_messages(self, synced_ns: int) -> None:
        """Let readers see the messages, which are complete up to `synced_ns` on the wall clock."""
        entry = SpooledTopic(self._topic, self.type_name, self.latched_count, self.error)
        self._writer.commit_topic(entry, synced_ns)
