"""Writing MCAP files with the mcap package, and reading any bag into signals."""

from mcap.writer import Writer

from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import Signals
from robogate_ros.recordings.bags.bag import open_bag
from robogate_ros.recordings.decoding.assembler import SignalAssembler


def write_mcap(path, messages, **options):
    with path.open("wb") as file:
        writer, channels = Writer(file, chunk_size=20_000, **options), {}
        writer.start("ros2")
        for received_ns, topic, type_name, payload in messages:
            if topic not in channels:
                schema = writer.register_schema(type_name, "ros2msg", b"")
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            writer.add_message(channels[topic], received_ns, payload, received_ns)
        writer.finish()
    return path


def read_bag(path):
    assembler = SignalAssembler(load_profile("ur5e"))
    with open_bag(path) as bag:
        batches = [*map(assembler.assemble_signals, bag.read_batches(bag.topic_types))]
        return Signals.concatenate(batches), bag.data_losses
