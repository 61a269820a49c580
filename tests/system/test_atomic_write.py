import os

import pytest

from robogate_ros.system.atomic_write import replace_atomically, write_atomically


def test_write_atomically_replaces_content_and_leaves_no_temporary_file(tmp_path):
    path = tmp_path / "state.json"
    write_atomically(path, "old")
    write_atomically(path, "new µ")
    assert path.read_bytes() == "new µ".encode()
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("error_type", [OSError, KeyboardInterrupt])
def test_replace_atomically_keeps_old_content_when_block_raises(tmp_path, error_type):
    path = tmp_path / "state.json"
    path.write_text("old")
    with pytest.raises(error_type), replace_atomically(path) as temporary_path:
        temporary_path.write_text("partial")
        raise error_type
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_replace_atomically_isolates_concurrent_writers(tmp_path):
    path = tmp_path / "report.html"
    with replace_atomically(path) as temporary_path:
        temporary_path.write_text("outer")
        write_atomically(path, "inner")
        assert path.read_text() == "inner"
    assert path.read_text() == "outer"


def test_write_atomically_removes_temporary_file_when_rename_fails(tmp_path):
    (tmp_path / "directory").mkdir()
    with pytest.raises(IsADirectoryError):
        write_atomically(tmp_path / "directory", "text")
    assert [path.name for path in tmp_path.iterdir()] == ["directory"]


def test_write_atomically_flushes_file_before_rename_only_if_durable(tmp_path, monkeypatch):
    path, flushes = tmp_path / "state.json", []
    monkeypatch.setattr(
        os, "fsync", lambda descriptor: flushes.append((os.fstat(descriptor).st_ino, path.exists()))
    )
    write_atomically(tmp_path / "cache.json", "text")
    write_atomically(path, "text", durable=True)
    assert flushes == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]
