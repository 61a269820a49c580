"""Decompression that returns the readable prefix of truncated or corrupt data."""

import bz2
import io
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MAX_CHUNK_BYTES = 1 << 30  # A larger length field is treated as corruption.
# The output of a call that raises is lost, so each call returns at most one zstd block.
_BLOCK_BYTES = 1 << 17


def decompress_chunk(data: bytes, compression: str, max_bytes: int) -> bytes:
    """Decompress as much of a chunk as possible. The caller detects a short result.

    Args:
        data: The compressed bytes.
        compression: "zstd", "lz4" or "bz2". With "" or "none", `data` is returned unchanged.
        max_bytes: The declared uncompressed size, beyond which nothing is decompressed.

    Returns:
        The decompressed prefix, which is empty for an unknown `compression`.
    """
    if compression in ("", "none"):
        return data
    blocks, remaining_bytes = [], min(max_bytes, MAX_CHUNK_BYTES)
    if compression == "zstd":  # Fast path: one intact frame is decompressed in one call.
        decompressor = zstd.ZstdDecompressor()
        try:
            content = decompressor.decompress(data, remaining_bytes)
            if decompressor.eof and not decompressor.unused_data:
                return content
        except zstd.ZstdError:
            pass
    try:
        for block in _iterate_blocks(data, compression):
            blocks.append(block[:remaining_bytes])
            if (remaining_bytes := remaining_bytes - len(block)) <= 0:
                break
    except (EOFError, OSError, RuntimeError, zstd.ZstdError):
        pass
    return b"".join(blocks)


def decompress_zstd_file(source: Path, destination: Path) -> bool:
    """Decompress as much of a file as possible.

    Args:
        source: The zstd file.
        destination: The file to create.

    Returns:
        False if `source` is corrupt. Truncation is left to the reader of `destination` to report.
    """
    with zstd.open(source) as compressed, destination.open("wb") as output, suppress(EOFError):
        try:
            while block := compressed.read1(_BLOCK_BYTES):
                output.write(block)
        except zstd.ZstdError:
            return False
    return True


def _iterate_blocks(data: bytes, compression: str) -> Iterator[bytes]:
    if compression == "zstd":
        while data:
            decompressor = zstd.ZstdDecompressor()
            yield decompressor.decompress(data, _BLOCK_BYTES)
            while not decompressor.eof and not decompressor.needs_input:
                yield decompressor.decompress(b"", _BLOCK_BYTES)
            data = decompressor.unused_data  # the next frame, if any
    elif compression in ("lz4", "bz2"):
        file_class = lz4.frame.LZ4FrameFile if compression == "lz4" else bz2.BZ2File
        with file_class(io.BytesIO(data)) as file:
            while block := file.read1(_BLOCK_BYTES):
                yield block
