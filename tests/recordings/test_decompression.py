import bz2

import lz4.frame
import numpy as np
import pytest

from robogate_ros.recordings.bags.decompression import decompress_chunk, decompress_zstd_file, zstd

CONTENT = np.random.default_rng(0).integers(0, 16, 1_000_000, dtype=np.uint8).tobytes()
COMPRESSORS = {
    "zstd": zstd.compress,
    "lz4": lz4.frame.compress,
    "bz2": lambda data: bz2.compress(data, compresslevel=1),  # blocks of 100 kB
}
INVALID_BYTES = b"\xff" * 300_000


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_decompress_chunk_returns_the_prefix_of_truncated_data(compression):
    compressed = COMPRESSORS[compression](CONTENT)
    assert decompress_chunk(compressed, compression, len(CONTENT)) == CONTENT
    prefix = decompress_chunk(compressed[: len(compressed) * 6 // 10], compression, len(CONTENT))
    assert 0.45 * len(CONTENT) < len(prefix) < len(CONTENT)
    assert CONTENT.startswith(prefix)


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_decompress_chunk_stops_at_max_bytes(compression):
    compressed = COMPRESSORS[compression](CONTENT)
    assert decompress_chunk(compressed, compression, 200_000) == CONTENT[:200_000]


def test_decompress_chunk_reads_zstd_frames_up_to_invalid_data():
    frames = zstd.compress(CONTENT) + zstd.compress(b"second frame") + INVALID_BYTES
    assert decompress_chunk(frames, "zstd", 2 * len(CONTENT)) == CONTENT + b"second frame"


def test_decompress_zstd_file_keeps_the_prefix_of_a_corrupt_file(tmp_path):
    (tmp_path / "a.zstd").write_bytes(zstd.compress(CONTENT) + INVALID_BYTES)
    assert not decompress_zstd_file(tmp_path / "a.zstd", tmp_path / "a")
    assert (tmp_path / "a").read_bytes() == CONTENT
