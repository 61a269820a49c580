import hashlib
import os
from pathlib import Path

import pytest

from robogate_ros import BadInput
from robogate_ros.domain import file_digests
from robogate_ros.domain.policy_files import FileScan, HashRule
from robogate_ros.domain.policy_spec import PolicySpec


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write_file(tmp_path / "ckpt/weights.bin", "1")
    return tmp_path / "ckpt"


@pytest.fixture
def hashed_names(monkeypatch):
    """The name of each file that is read."""
    names, hash_file = [], file_digests._hash_file

    def record_read(path, status):
        names.append(Path(path).name)
        return hash_file(path, status)

    monkeypatch.setattr(file_digests, "_hash_file", record_read)
    return names


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def compute_hash(*paths, rule=HashRule.CONTENT):
    policy = PolicySpec(name="act", files=[p.name for p in paths], folder=str(paths[0].parent))
    return policy.compute_fingerprint(FileScan(rule))


@pytest.mark.parametrize(
    ("name", "is_hashed"),
    [
        (".hydra/config.yaml", True),
        (".env", True),
        (".cache/normalizer.json", True),
        (".git/index", False),
        ("model/__pycache__/net.pyc", False),
        (".cache/huggingface/download/weights.metadata", False),
        ("model/.DS_Store", False),
        (".config.yaml.swp", False),
        ("evaluation/campaign.db", False),
    ],
)
def test_hash_covers_dot_files_but_not_tool_metadata(checkpoint, name, is_hashed):
    initial_hash = compute_hash(checkpoint)
    write_file(checkpoint / name, "2")
    assert (compute_hash(checkpoint) != initial_hash) == is_hashed


def test_hash_depends_on_content_and_not_on_paths(checkpoint, tmp_path):
    initial_hash = compute_hash(checkpoint)
    assert compute_hash(checkpoint.rename(tmp_path / "renamed")) == initial_hash
    paths = [tmp_path / "actor.bin", tmp_path / "critic.bin"]
    hashes = set()
    for texts in ("ab", "ba"):
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        hashes |= {compute_hash(*paths), compute_hash(*reversed(paths))}
    assert len(hashes) == 2


def test_hash_follows_links_and_ends_on_a_loop(checkpoint, tmp_path):
    write_file(tmp_path / "shared/encoder.bin", "1")
    (checkpoint / "encoder").symlink_to("../shared")
    (checkpoint / "loop").symlink_to(".")
    (checkpoint / "broken").symlink_to("broken")
    os.mkfifo(checkpoint / "pipe")
    initial_hash = compute_hash(checkpoint)
    write_file(tmp_path / "shared/encoder.bin", "2")
    assert compute_hash(checkpoint) != initial_hash
    with pytest.raises(BadInput, match="should be a regular file"):
        compute_hash(checkpoint / "pipe")


def test_earlier_rules_give_the_hashes_of_their_releases(checkpoint, tmp_path):
    for name in ("ckpt/a/b", "ckpt/a.txt", "ckpt/.hydra/config.yaml", "shared/encoder.bin"):
        write_file(tmp_path / name, name)
    (checkpoint / "encoder").symlink_to("../shared")
    assert compute_hash(checkpoint, rule=HashRule.NO_HIDDEN_FILES)[:16] == "f819f652c1d521e6"
    assert compute_hash(checkpoint, rule=HashRule.NO_LINKS)[:16] == "322811fc569f4315"


def test_only_modified_files_are_read_again(checkpoint, hashed_names):
    for index in range(4200):
        (checkpoint / str(index)).write_text("")
    os.link(checkpoint / "weights.bin", checkpoint / "link.bin")
    initial_hash = compute_hash(checkpoint)
    assert len(hashed_names) == 4201
    hashed_names.clear()
    (checkpoint / "7").chmod(0o400)
    assert compute_hash(checkpoint) == initial_hash and hashed_names == ["7"]


def test_cache_file_serves_another_process_until_an_overwrite(checkpoint, hashed_names):
    path = checkpoint / "weights.bin"
    for content in (b"a" * 300_000, b"b" * 300_000):
        path.write_bytes(content)
        os.utime(path, (1, 1))
        for _ in range(2):
            file_digests._digests.clear()
            assert FileScan().compute_digest(path) == hashlib.sha256(content).hexdigest()
    assert hashed_names == ["weights.bin"] * 2


@pytest.mark.parametrize("name", ["cache", "cache/robogate_ros/file_digests.db"])
def test_unusable_cache_file_is_ignored(checkpoint, tmp_path, name):
    write_file(tmp_path / name, "not a database" * 100)
    (path := checkpoint / "weights.bin").write_bytes(content := b"a" * 300_000)
    assert FileScan().compute_digest(path) == hashlib.sha256(content).hexdigest()
