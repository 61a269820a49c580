"""Reading intact and damaged bags that other libraries wrote."""

import shutil
import sqlite3
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.writer import CompressionType

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import load_profile
from robogate_ros.recordings.bags.bag import open_bag
from robogate_ros.recordings.bags.decompression import zstd
from robogate_ros.recordings.decoding import layouts
from tests.recordings.bag_files import read_bag, write_mcap
from tests.recordings.driver_messages import DriverMessageLog, assert_signals_equal

UR = load_profile("ur5e")


@pytest.fixture(scope="module")
def idle_log():
    return DriverMessageLog(UR).add_idle_period(0, 600)


@pytest.fixture(scope="module")
def bag_files(idle_log, tmp_path_factory):
    directory = tmp_path_factory.mktemp("bags")
    ros1 = DriverMessageLog(UR, "ros1").add_idle_period(0, 600)
    return {
        "zstd": write_mcap(directory / "zstd.mcap", idle_log.get_sorted_messages()),
        "lz4": write_mcap(
            directory / "lz4.mcap", idle_log.get_sorted_messages(), compression=CompressionType.LZ4
        ),
        "unchunked": write_mcap(
            directory / "plain.mcap", idle_log.get_sorted_messages(), use_chunking=False
        ),
        "sqlite3": idle_log.write_bag(directory / "rows", "sqlite3") / "rows.db3",
        "ros1": ros1.write_bag(directory / "plain.bag"),
        "ros1 bz2": ros1.write_bag(directory / "bz2.bag", compression="BZ2"),
        "ros1 lz4": ros1.write_bag(directory / "lz4.bag", compression="LZ4"),
    }


BAG_FORMATS = ["zstd", "lz4", "unchunked", "sqlite3", "ros1", "ros1 bz2", "ros1 lz4"]


@pytest.mark.parametrize("bag_format", BAG_FORMATS)
def test_bag_yields_the_same_signals_as_live_topics(idle_log, bag_files, bag_format):
    signals, losses = read_bag(bag_files[bag_format])
    assert_signals_equal(signals, idle_log.assemble_signals())
    assert not losses


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
@pytest.mark.parametrize("compression", [None, "FILE", "MESSAGE"])
def test_rosbag2_directory_is_read_without_modification(idle_log, tmp_path, storage, compression):
    directory = idle_log.write_bag(tmp_path / "bag", storage, compression)
    before = {file: file.stat().st_mtime_ns for file in [directory, *directory.iterdir()]}
    assert_signals_equal(read_bag(directory)[0], idle_log.assemble_signals())
    assert before == {file: file.stat().st_mtime_ns for file in [directory, *directory.iterdir()]}


def test_bag_sorted_by_topic_is_read_in_time_order(idle_log, tmp_path):
    path = write_mcap(
        tmp_path / "a.mcap", sorted(idle_log.get_sorted_messages(), key=lambda message: message[1])
    )
    assert_signals_equal(read_bag(path)[0], idle_log.assemble_signals())


@pytest.mark.parametrize("name", ["run_{0}.mcap", "{0}_run_2_2026_10_25-02_{1:02}_07.mcap"])
def test_split_files_are_read_in_numeric_order_and_missing_ones_reported(idle_log, tmp_path, name):
    names = [name.format(index, (55 + index) % 60) for index in range(12)]
    messages = idle_log.get_sorted_messages()
    for split_index in range(12):
        write_mcap(
            tmp_path / names[split_index],
            messages[split_index * 93 : (split_index + 1) * 93],
        )
    assert_signals_equal(read_bag(tmp_path)[0], idle_log.assemble_signals())
    (tmp_path / names[4]).unlink()
    (tmp_path / names[11]).write_bytes(b"")
    missing_loss, empty_loss = read_bag(tmp_path)[1]
    assert "1 of the numbered files" in missing_loss
    assert empty_loss == f"{names[11]} is empty"


def test_two_recordings_with_index_first_names_are_refused(idle_log, tmp_path):
    for hour in (10, 11):
        write_mcap(tmp_path / f"0_run_2026_10_25-{hour}_00_00.mcap", idle_log.get_sorted_messages())
    with pytest.raises(BadInput, match="several bags"):
        read_bag(tmp_path)


@pytest.mark.parametrize("bag_format", ["mcap", "sqlite3", "ros1"])
def test_batches_carry_their_type_definition(tmp_path, bag_format):
    message_log = DriverMessageLog(UR, "ros1" if bag_format == "ros1" else "jazzy")
    path = message_log.add_idle_period(0, 10).write_bag(tmp_path / "run.bag", bag_format)
    with open_bag(path) as bag:
        (batch,) = next(bag.read_batches([UR.topics.wrench]))
    assert "Vector3 torque" in batch.definition


@pytest.mark.parametrize("bag_format", BAG_FORMATS)
@pytest.mark.parametrize("padding", [0, 4096])
def test_truncated_file_yields_complete_messages_and_reports_the_loss(
    idle_log, bag_files, tmp_path, bag_format, padding
):
    data, truncated = bag_files[bag_format].read_bytes(), tmp_path / bag_files[bag_format].name
    end = len(data) * 6 // 10
    # After a power loss, a file's last blocks may read as zeros.
    truncated.write_bytes(data[: end - end % 4096] + bytes(padding) if padding else data[:end])
    signals, losses = read_bag(truncated)
    expected = idle_log.assemble_signals().joints.values
    assert 100 < len(signals.joints) < 300
    assert (signals.joints.values[:-1] == expected[: len(signals.joints) - 1]).all()
    assert "lost" in losses[0]


def test_truncated_zstd_file_reports_the_loss(bag_files, tmp_path):
    compressed = zstd.compress(bag_files["unchunked"].read_bytes())
    (tmp_path / "a.mcap.zstd").write_bytes(compressed[:-100])
    signals, losses = read_bag(tmp_path)
    assert 0 < len(signals.joints) < 300
    assert "lost" in losses[0]


@pytest.mark.parametrize("compression", [CompressionType.ZSTD, CompressionType.NONE])
def test_corrupt_chunk_is_skipped_and_reported(idle_log, tmp_path, compression):
    path = write_mcap(tmp_path / "a.mcap", idle_log.get_sorted_messages(), compression=compression)
    with path.open("rb") as file:
        chunk = make_reader(file).get_summary().chunk_indexes[3]
    data = bytearray(path.read_bytes())
    data[chunk.chunk_start_offset + chunk.chunk_length - 200] ^= 0xFF
    path.write_bytes(data)
    signals, losses = read_bag(tmp_path)
    assert len(signals.joints) < 300
    assert signals.joints.t[-1] == 0.598
    assert "damaged chunk" in losses[0]


@settings(max_examples=200)
@given(
    st.sampled_from(BAG_FORMATS),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 255)), max_size=40),
)
def test_corrupt_file_raises_only_bad_input(bag_files, tmp_path_factory, bag_format, corruptions):
    data = bytearray(bag_files[bag_format].read_bytes())
    for number, (position, byte) in enumerate(corruptions):
        max_offset = [len(data) - 1, 5000, -1500][number % 3]  # headers and indexes lie at the ends
        data[int(position * max_offset)] = byte
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(data)
    try:
        assert len(read_bag(path)[0].joints) <= 300
    except BadInput as error:
        assert "not a bag" in str(error)


def test_sqlite_reader_recovers_messages_from_the_write_ahead_log(idle_log, bag_files, tmp_path):
    live, crashed = tmp_path / "live.db3", tmp_path / "crashed"
    shutil.copy(bag_files["sqlite3"], live)
    database = sqlite3.connect(live, isolation_level=None)
    late_rows = database.execute("SELECT * FROM messages WHERE id > 900").fetchall()
    database.executescript("DELETE FROM messages WHERE id > 900; PRAGMA journal_mode = WAL")
    database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", late_rows)
    crashed.mkdir()
    for name in ("live.db3", "live.db3-wal"):
        shutil.copy(tmp_path / name, crashed)
    database.close()
    assert_signals_equal(read_bag(crashed)[0], idle_log.assemble_signals())
    assert len(list(crashed.iterdir())) == 2


def test_open_bag_rejects_a_path_that_is_not_one_bag(bag_files, tmp_path):
    with pytest.raises(BadInput, match="does not exist"):
        read_bag(tmp_path / "absent")
    with pytest.raises(BadInput, match="holds no"):
        read_bag(tmp_path)
    with pytest.raises(BadInput, match="several bags"):
        read_bag(bag_files["zstd"].parent)
    with pytest.raises(BadInput, match="not a bag"):
        read_bag(__file__)


def test_read_batches_uses_constant_memory(tmp_path):
    messages = [(n, "/big", layouts.STRING, bytes(5000)) for n in range(4000)]
    path = write_mcap(tmp_path / "long.mcap", messages)
    tracemalloc.start()
    with open_bag(path) as bag:
        count = sum(len(batches[0].payloads) for batches in bag.read_batches(["/big"]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 4000
    assert peak < 4000 * 5000 / 10
